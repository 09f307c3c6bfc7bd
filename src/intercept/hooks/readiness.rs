//! `poll` and `epoll_wait`.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;
use std::{io, slice};

use libc::{POLLIN, POLLOUT, c_int, epoll_event, nfds_t, pollfd};

use super::time::End;
use super::{borrow, decline_if, declined, hook, is_code, retry_when_ready};
use crate::sched::{Deadline, Direction, Reason};
use crate::sys::descriptor::Kind;
use crate::sys::interpose::{next, watch_all};
use crate::sys::{cvt, would_block};

#[inline]
pub unsafe fn poll(entries: *mut pollfd, count: nfds_t, milliseconds: c_int) -> c_int {
    // SAFETY: these are the caller's arguments.
    let call = |milliseconds| unsafe { next::poll(entries, count, milliseconds) };
    hook(
        || call(milliseconds),
        || {
            let deadline = deadline_after(milliseconds)?;
            if count == 0 {
                return Ok(End::Steady(deadline).sleep());
            }
            if let ready @ 1.. = look(&call)? {
                return Ok(ready);
            }
            // SAFETY: the kernel has just read and written them, and the borrow ends before it does again.
            match *unsafe { slice::from_raw_parts(entries, count as usize) } {
                [pollfd { fd: fd @ 0.., events: events @ (POLLIN | POLLOUT), .. }] => {
                    let direction =
                        if events == POLLIN { Direction::Read } else { Direction::Write };
                    await_events(borrow(fd)?, direction, deadline, call)
                }
                ref entries => {
                    decline_if(entries.iter().any(awaits_change_of_file))?;
                    let epoll = watch_all(entries).map_err(|_| declined())?;
                    await_events(epoll.as_fd(), Direction::Read, deadline, call)
                }
            }
        },
    )
}

/// A file such as `/proc/mounts` reports each change only once, and the reactor would use that up.
fn awaits_change_of_file(entry: &pollfd) -> bool {
    entry.events & POLLIN == 0 && borrow(entry.fd).is_ok_and(|fd| Kind::of(fd) == Kind::Storage)
}

#[inline]
pub unsafe fn epoll_wait(
    fd: c_int,
    events: *mut epoll_event,
    room: c_int,
    milliseconds: c_int,
) -> c_int {
    // SAFETY: these are the caller's arguments.
    let call = |milliseconds| unsafe { next::epoll_wait(fd, events, room, milliseconds) };
    hook(
        || call(milliseconds),
        || {
            let deadline = deadline_after(milliseconds)?;
            match look(&call)? {
                0 => await_events(borrow(fd)?, Direction::Read, deadline, call),
                ready => Ok(ready),
            }
        },
    )
}

/// Declines a call that does not wait.
fn deadline_after(milliseconds: c_int) -> io::Result<Deadline> {
    decline_if(milliseconds == 0)?;
    Ok(Deadline::after_optional(milliseconds.try_into().ok().map(Duration::from_millis)))
}

/// Waits until `call`, given no time to wait, counts some events. `signal` tells when it may.
fn await_events(
    signal: BorrowedFd<'_>,
    direction: Direction,
    deadline: Deadline,
    call: impl Fn(c_int) -> c_int,
) -> io::Result<c_int> {
    let attempt = || match look(&call)? {
        0 => Err(would_block()),
        ready => Ok(ready),
    };
    let result = retry_when_ready(signal, (direction, Reason::Descriptor), deadline, attempt);
    if is_code(&result, libc::EAGAIN) { Ok(0) } else { result }
}

/// Even a `poll` that may not wait fails if a signal is pending, and that is not the caller's signal.
fn look(call: &impl Fn(c_int) -> c_int) -> io::Result<c_int> {
    loop {
        let result = cvt(call(0));
        if !is_code(&result, libc::EINTR) {
            return result;
        }
    }
}
