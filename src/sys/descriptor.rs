//! Questions about an open descriptor. None of them waits or changes it.

use std::io::IsTerminal;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};

use socket2::{SockRef, Type};

use super::cvt;
use super::poll::poll_now;

/// A pipe that polls as writable takes this many bytes without waiting, and all in one piece.
pub(crate) const PIPE_BUF: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

/// Whether a handle loses its shared file lock when it tries for an exclusive one in vain. On macOS
/// and the BSDs, only a call that waits gives it up.
pub(crate) const FAILED_UPGRADE_UNLOCKS: bool = cfg!(target_os = "linux");

/// What a descriptor refers to, as far as that decides how it waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A regular file, directory or block device: it waits only for a disk or a server.
    Storage,
    /// A pipe or FIFO.
    Pipe,
    /// A terminal or socket.
    Line,
    /// Any other device. What it tells `poll` cannot be relied on.
    Device,
}

impl Kind {
    pub(crate) fn of(fd: BorrowedFd<'_>) -> Kind {
        let mut status = MaybeUninit::<libc::stat>::uninit();
        // SAFETY: `status` is writable.
        if unsafe { libc::fstat(fd.as_raw_fd(), status.as_mut_ptr()) } != 0 {
            return Kind::Device;
        }
        // SAFETY: `fstat` has filled it in.
        match unsafe { status.assume_init_ref() }.st_mode & libc::S_IFMT {
            libc::S_IFREG | libc::S_IFDIR | libc::S_IFBLK => Kind::Storage,
            libc::S_IFIFO => Kind::Pipe,
            libc::S_IFSOCK => Kind::Line,
            libc::S_IFCHR if fd.is_terminal() => Kind::Line,
            _ => Kind::Device,
        }
    }
}

/// Whether `poll` says that a read would not wait.
pub(crate) fn is_readable(fd: BorrowedFd<'_>) -> bool {
    polls_as(fd, libc::POLLIN)
}

/// Whether `poll` says that a write would not wait.
pub(crate) fn is_writable(fd: BorrowedFd<'_>) -> bool {
    polls_as(fd, libc::POLLOUT)
}

fn polls_as(fd: BorrowedFd<'_>, events: libc::c_short) -> bool {
    // On an error, the call that follows is left to do the waiting. macOS answers `POLLNVAL` for
    // terminals, which says nothing about them.
    poll_now(fd, events).ok().is_none_or(|events| events & !libc::POLLNVAL != 0)
}

/// Whether this is a socket that drops the part of a message for which a read has no room.
pub(crate) fn carries_messages(fd: BorrowedFd<'_>) -> bool {
    SockRef::from(&fd).r#type().is_ok_and(|kind| kind != Type::STREAM)
}

/// Whether a plain read waits until the descriptor is readable, and for nothing else.
pub(crate) fn read_awaits_input(fd: BorrowedFd<'_>, kind: Kind) -> bool {
    match kind {
        Kind::Pipe => blocks_unless(fd, libc::O_WRONLY),
        Kind::Line => blocks_unless(fd, libc::O_WRONLY) && line_awaits_input(fd),
        Kind::Storage | Kind::Device => false,
    }
}

/// Whether a plain write to this pipe waits until there is room.
pub(crate) fn write_awaits_room(pipe: BorrowedFd<'_>) -> bool {
    blocks_unless(pipe, libc::O_RDONLY)
}

/// Whether `fd` is in blocking mode and was not opened for `wrong_access` alone.
fn blocks_unless(fd: BorrowedFd<'_>, wrong_access: libc::c_int) -> bool {
    // SAFETY: `F_GETFL` takes no argument.
    cvt(unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_GETFL) })
        .is_ok_and(|flags| flags & libc::O_NONBLOCK == 0 && flags & libc::O_ACCMODE != wrong_access)
}

/// Sockets and terminals can be set to give up by themselves, and a listener fails at once.
fn line_awaits_input(fd: BorrowedFd<'_>) -> bool {
    let mut settings = MaybeUninit::<libc::termios>::zeroed();
    // SAFETY: `settings` is writable.
    if unsafe { libc::tcgetattr(fd.as_raw_fd(), settings.as_mut_ptr()) } != 0 {
        let socket = SockRef::from(&fd);
        return matches!(socket.read_timeout(), Ok(None)) && socket.peer_addr().is_ok();
    }
    // SAFETY: it is plain integers, and was zeroed.
    let settings = unsafe { settings.assume_init_ref() };
    // Only Linux can poll every terminal.
    cfg!(target_os = "linux")
        && (settings.c_lflag & libc::ICANON != 0 || settings.c_cc[libc::VMIN] == 1)
        && !is_in_background(fd)
}

/// Whether job control would stop a read from this terminal, or make it fail.
fn is_in_background(terminal: BorrowedFd<'_>) -> bool {
    let terminal = terminal.as_raw_fd();
    // SAFETY: these calls take only integers.
    unsafe {
        libc::tcgetsid(terminal) == libc::getsid(0) && libc::tcgetpgrp(terminal) != libc::getpgrp()
    }
}
