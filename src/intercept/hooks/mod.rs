//! One hook for each intercepted function.
//!
//! # Safety
//! Each hook has the contract of the C function whose name it bears.

#![allow(missing_docs, clippy::missing_safety_doc)]

mod connection;
mod futex;
mod pooled;
mod readiness;
mod signal;
mod socket;
mod stream;
mod time;

use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;

use errno::{Errno, errno, set_errno};
use libc::c_int;

pub use self::connection::{accept, accept4, connect};
pub use self::futex::syscall;
pub use self::pooled::{fdatasync, fsync, getaddrinfo};
pub use self::readiness::{epoll_wait, poll};
pub use self::signal::{sigaction, signal};
pub use self::socket::{recv, recvfrom, recvmmsg, recvmsg, send, sendmmsg, sendmsg, sendto};
pub use self::stream::{read, readv, write, writev};
pub use self::time::{clock_nanosleep, nanosleep, sched_yield, usleep};
use crate::sched::{Deadline, Direction, Polled, Reason, intercepted};
pub use crate::sys::interpose::next::look_up;
pub use crate::sys::interpose::types;
use crate::sys::would_block;

/// Makes a call by `parking` where that is allowed, and otherwise by `plain`, which is libc's.
///
/// `errno` changes only if the call fails. An error that is not the system's, such as
/// [`declined`], means that `parking` has done nothing and leaves the call to libc.
#[inline(always)]
fn hook<T: From<i8>>(plain: impl FnOnce() -> T, parking: impl FnOnce() -> io::Result<T>) -> T {
    #[inline(never)]
    fn on_fiber<T: From<i8>>(parking: impl FnOnce() -> io::Result<T>) -> Option<T> {
        let before = errno();
        let result = intercepted::as_libc_call(parking).map_err(|error| error.raw_os_error());
        set_errno(result.as_ref().err().copied().flatten().map_or(before, Errno));
        result.map_or_else(|code| code.map(|_| T::from(-1)), Some)
    }
    if intercepted::may_park()
        && let Some(result) = on_fiber(parking)
    {
        return result;
    }
    plain()
}

fn declined() -> io::Error {
    ErrorKind::Unsupported.into()
}

fn decline_if(condition: bool) -> io::Result<()> {
    if condition { Err(declined()) } else { Ok(()) }
}

fn is_code<T>(result: &io::Result<T>, code: c_int) -> bool {
    result.as_ref().is_err_and(|error| error.raw_os_error() == Some(code))
}

/// The descriptor of a call in progress.
fn borrow<'call>(fd: c_int) -> io::Result<BorrowedFd<'call>> {
    decline_if(fd < 0)?;
    // SAFETY: the caller keeps it open for the call. If it is not open, all that we do with it fails.
    Ok(unsafe { BorrowedFd::borrow_raw(fd) })
}

/// Repeats an `attempt` that has just given `EAGAIN`, each time that `fd` may be ready.
///
/// It gives `EAGAIN` at the deadline, and declines if the reactor cannot watch `fd`. We do not
/// see every `close`, so the registration ends with the call.
fn retry_when_ready<T>(
    fd: BorrowedFd<'_>,
    (direction, reason): (Direction, Reason),
    deadline: Deadline,
    mut attempt: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    // A new registration reports what is ready already, so it is not too late to start counting.
    let polled = Polled::new(fd);
    let attempted = polled.before_attempt(direction);
    let result = polled.resume(attempted, None, (reason, deadline), || unless_blocked(attempt()));
    result.unwrap_or_else(|error| Err(if is_time_out(&error) { error } else { declined() }))
}

/// Wraps each result but `EAGAIN`, to tell the call's errors from the reactor's.
fn unless_blocked<T>(result: io::Result<T>) -> io::Result<io::Result<T>> {
    if is_code(&result, libc::EAGAIN) { Err(would_block()) } else { Ok(result) }
}

fn is_time_out(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EAGAIN)
}
