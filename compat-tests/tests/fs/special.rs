//! FIFOs, terminals and devices, opened as files.

use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::null_mut;

use super::check;
use super::lib::fs::{self, File};
use super::lib::io::{ErrorKind, IsTerminal, Read, Write};
use super::lib::os::unix::fs::OpenOptionsExt;
use super::lib::thread;
use crate::support::{make_fifo, pattern, scratch};

#[test]
fn hundreds_wait_to_open_and_read_fifos() {
    check(|| {
        let (directory, _) = scratch();
        let paths: Vec<_> = (0..600).map(|index| directory.path().join(index.to_string())).collect();
        paths.iter().for_each(|path| make_fifo(path));
        thread::scope(|scope| {
            for (index, path) in paths.iter().enumerate() {
                scope.spawn(move || assert_eq!(fs::read(path).unwrap(), index.to_ne_bytes()));
            }
            for (index, path) in paths.iter().enumerate().rev() {
                fs::write(path, index.to_ne_bytes()).unwrap();
            }
        });
    });
}

#[test]
fn one_write_to_a_fifo_sends_everything() {
    check(|| {
        let ((_directory, path), bytes) = (scratch(), pattern(2 << 20));
        make_fifo(&path);
        thread::scope(|scope| {
            scope.spawn(|| assert!(fs::read(&path).unwrap() == bytes));
            let mut fifo = File::options().write(true).open(&path).unwrap();
            assert_eq!(fifo.write(&bytes).unwrap(), bytes.len());
        });
    });
}

#[test]
fn a_fifo_that_is_not_to_be_waited_for_answers_at_once() {
    check(|| {
        let (_directory, path) = scratch();
        make_fifo(&path);
        let mut reader = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path).unwrap();
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
        let mut writer = File::create(&path).unwrap();
        assert_eq!(reader.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        assert_eq!(writer.read(&mut [0]).unwrap_err().raw_os_error(), Some(libc::EBADF));
        assert_eq!(reader.write(&[0]).unwrap_err().raw_os_error(), Some(libc::EBADF));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_fifo_that_has_never_had_a_writer_is_at_its_end() {
    check(|| {
        let (_directory, path) = scratch();
        make_fifo(&path);
        let mut reader = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path).unwrap();
        // SAFETY: `F_SETFL` takes an integer.
        assert_eq!(unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, 0) }, 0);
        assert_eq!([(); 2].map(|()| reader.read(&mut [0]).unwrap()), [0; 2]);

        let mut writer = File::create(&path).unwrap();
        thread::scope(|scope| {
            scope.spawn(move || writer.write_all(b"late").unwrap());
            assert_eq!(std::io::read_to_string(reader).unwrap(), "late");
        });
    });
}

#[cfg(target_os = "linux")]
#[test]
fn devices_and_generated_files_behave() {
    check(|| {
        let mut full = File::options().write(true).open("/dev/full").unwrap();
        assert_eq!(full.write(b"lost").unwrap_err().kind(), ErrorKind::StorageFull);
        assert_eq!(fs::read("/dev/null").unwrap(), b"");
        let mut buffer = vec![1; 100_000];
        assert_eq!(File::open("/dev/zero").unwrap().read(&mut buffer).unwrap(), 100_000);
        assert!(buffer.iter().all(|byte| *byte == 0));
        assert!(fs::read_to_string("/proc/self/status").unwrap().contains("Threads:"));
    });
}

/// The keyboard's side of a new terminal, and the program's.
fn terminal() -> (File, File) {
    let (mut keyboard, mut program) = (0, 0);
    // SAFETY: the two numbers are writable, and become descriptors that we own.
    unsafe {
        assert_eq!(libc::openpty(&mut keyboard, &mut program, null_mut(), null_mut(), null_mut()), 0);
        (File::from_raw_fd(keyboard), File::from_raw_fd(program))
    }
}

#[test]
fn a_terminal_gives_a_line_at_a_time() {
    check(|| {
        let (keyboard, mut program) = terminal();
        assert!(program.is_terminal() && !File::open("/dev/null").unwrap().is_terminal());
        thread::scope(|scope| {
            scope.spawn(|| (&keyboard).write_all(b"one\nthree\n").unwrap());
            let lengths = [(); 2].map(|()| program.read(&mut [0; 64]).unwrap());
            assert_eq!(lengths, [4, 6]);
        });
    });
}

#[test]
fn a_terminal_with_a_time_out_gives_up() {
    check(|| {
        let (_keyboard, mut program) = terminal();
        // SAFETY: `termios` is plain integers, and the calls get a valid one.
        unsafe {
            let mut settings: libc::termios = std::mem::zeroed();
            assert_eq!(libc::tcgetattr(program.as_raw_fd(), &mut settings), 0);
            settings.c_lflag &= !libc::ICANON;
            (settings.c_cc[libc::VMIN], settings.c_cc[libc::VTIME]) = (0, 1);
            assert_eq!(libc::tcsetattr(program.as_raw_fd(), libc::TCSANOW, &settings), 0);
        }
        assert_eq!(program.read(&mut [0]).unwrap(), 0);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_refuses_a_reader_in_the_background_at_once() {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    harness::in_child(&[], || {
        // Closing it would hang up on this process.
        let (_keyboard, program) = Box::leak(Box::new(terminal()));
        // SAFETY: these calls take only integers.
        unsafe {
            assert_ne!(libc::setsid(), -1);
            assert_eq!(libc::ioctl(program.as_raw_fd(), libc::TIOCSCTTY, 0), 0);
        }
        let mut job = Command::new("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
        // SAFETY: as above.
        assert_eq!(unsafe { libc::tcsetpgrp(program.as_raw_fd(), job.id() as _) }, 0);

        let program = &*program;
        check(move || {
            assert_eq!({ program }.read(&mut [0]).unwrap_err().raw_os_error(), Some(libc::EIO));
        });
        job.wait().unwrap();
    });
}
