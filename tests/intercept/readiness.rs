//! `poll` and `epoll_wait`.

use std::ffi::{c_int, c_short};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use harness::{assert_parks, off_and_on_fiber};
use libc::{POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLPRI};
use socket2::SockRef;

use crate::support::{MOMENT, outcome, shared, takes_a_moment, tcp_pair, while_later};

const FOREVER: c_int = -1;
const BRIEFLY: c_int = MOMENT.as_millis() as c_int;

/// The events that `poll` reports for each entry.
pub fn poll(entries: &[(&dyn AsRawFd, c_short)], milliseconds: c_int) -> Vec<c_short> {
    let entry = |&(fd, events): &(&dyn AsRawFd, _)| libc::pollfd {
        fd: fd.as_raw_fd(),
        events,
        revents: -1,
    };
    let mut entries: Vec<_> = entries.iter().map(entry).collect();
    // SAFETY: there are that many entries.
    let ready =
        outcome(unsafe { libc::poll(entries.as_mut_ptr(), entries.len() as _, milliseconds) });
    assert_eq!(ready, Ok(entries.iter().filter(|entry| entry.revents != 0).count()));
    entries.iter().map(|entry| entry.revents).collect()
}

fn epoll_for(reader: &impl AsRawFd, token: u64) -> OwnedFd {
    let mut event = libc::epoll_event { events: libc::EPOLLIN as u32, u64: token };
    // SAFETY: the descriptor is new, and the event outlives the call.
    unsafe {
        let epoll = OwnedFd::from_raw_fd(libc::epoll_create1(libc::EPOLL_CLOEXEC));
        assert_eq!(
            libc::epoll_ctl(epoll.as_raw_fd(), libc::EPOLL_CTL_ADD, reader.as_raw_fd(), &mut event),
            0
        );
        epoll
    }
}

fn epoll_wait(epoll: &impl AsRawFd, milliseconds: c_int) -> Result<Option<u64>, c_int> {
    let mut event = libc::epoll_event { events: 0, u64: 0 };
    // SAFETY: there is room for one event.
    let ready =
        outcome(unsafe { libc::epoll_wait(epoll.as_raw_fd(), &mut event, 1, milliseconds) })?;
    Ok((ready == 1).then_some(event.u64))
}

#[test]
fn every_form_parks() {
    assert_parks(300, || {
        let ((reader, mut writer), (idle, _)) = (io::pipe().unwrap(), shared(io::pipe().unwrap()));
        let wait = move |index| match index % 3 {
            0 => assert_eq!(poll(&[(&reader, POLLIN)], FOREVER)[0] & POLLIN, POLLIN),
            1 => assert_eq!(poll(&[(idle, POLLIN), (&reader, POLLIN)], FOREVER)[0], 0),
            _ => assert_eq!(epoll_wait(&epoll_for(&reader, 7), FOREVER), Ok(Some(7))),
        };
        (wait, move || writer.write_all(b"x").unwrap())
    });
}

#[test]
fn every_form_times_out() {
    off_and_on_fiber(|| {
        let (reader, _writer) = io::pipe().unwrap();
        assert_eq!(takes_a_moment(|| poll(&[], BRIEFLY)), []);
        assert_eq!(takes_a_moment(|| poll(&[(&reader, POLLIN)], BRIEFLY)), [0]);
        assert_eq!(takes_a_moment(|| poll(&[(&reader, POLLIN), (&-1, POLLIN)], BRIEFLY)), [0, 0]);
        assert_eq!(takes_a_moment(|| epoll_wait(&epoll_for(&reader, 7), BRIEFLY)), Ok(None));
        assert_eq!(epoll_wait(&reader, FOREVER), Err(libc::EINVAL));
    });
}

#[test]
fn poll_takes_repeats_files_and_closed_descriptors() {
    off_and_on_fiber(|| {
        let ((near, far), file) =
            (tcp_pair(), std::fs::File::open(std::env::current_exe().unwrap()).unwrap());
        let urge = || _ = SockRef::from(&far).send_out_of_band(b"!").unwrap();
        let null = std::fs::File::open("/dev/null").unwrap();
        let wait = || poll(&[(&near, POLLPRI), (&null, 0), (&near, 0)], FOREVER);
        assert_eq!(while_later(urge, wait), [POLLPRI, 0, 0]);
        assert_eq!(poll(&[(&c_int::MAX, POLLIN), (&file, POLLOUT)], FOREVER), [POLLNVAL, POLLOUT]);

        let (reader, writer) = io::pipe().unwrap();
        assert_eq!(while_later(|| drop(writer), || poll(&[(&reader, 0)], FOREVER)), [POLLHUP]);
    });
}

/// Names the host in a new namespace, which changes nothing here but is announced everywhere.
fn name_a_private_host() -> io::Result<()> {
    let mut command = Command::new("true");
    // SAFETY: the hook makes only system calls, and the name is one byte long.
    unsafe {
        command.pre_exec(|| {
            outcome(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWUTS))
                .and_then(|_| outcome(libc::sethostname(c"x".as_ptr(), 1)))
                .map(drop)
                .map_err(io::Error::from_raw_os_error)
        });
    }
    command.status().map(drop)
}

#[test]
fn poll_gets_a_change_that_a_file_reports_only_once() {
    if let Err(error) = name_a_private_host() {
        return eprintln!("skipped, for want of user namespaces: {error}");
    }
    off_and_on_fiber(|| {
        let name = std::fs::File::open("/proc/sys/kernel/hostname").unwrap();
        let wait = || poll(&[(&name, POLLPRI)], FOREVER);
        assert_eq!(while_later(|| name_a_private_host().unwrap(), wait), [POLLPRI | libc::POLLERR]);
    });
}
