//! `connect` and `accept`, which have no flag that forbids waiting.

use std::io;
use std::os::fd::BorrowedFd;

use libc::{EAGAIN, EALREADY, EINPROGRESS, EISCONN, c_int, sockaddr, socklen_t};
use socket2::{SockRef, Type};

use super::socket::patience;
use super::{borrow, decline_if, hook, is_code, retry_when_ready};
use crate::net::socket::retry_with_backoff;
use crate::sched::{Deadline, Direction, Reason};
use crate::sys::descriptor::is_writable;
use crate::sys::interpose::{disconnect, has_failed, next};
use crate::sys::socket::{can_accept, is_nonblocking, write_timeout};
use crate::sys::{cvt, would_block};

#[inline]
pub unsafe fn connect(fd: c_int, peer: *const sockaddr, size: socklen_t) -> c_int {
    // SAFETY: these are the caller's arguments.
    let call = || unsafe { next::connect(fd, peer, size) };
    hook(call, || {
        let socket = borrow(fd)?;
        // A datagram socket connects at once, and others may be using it meanwhile.
        let is_connectionless = |kind| kind == Type::DGRAM || kind == Type::RAW;
        decline_if(is_nonblocking(socket)? || is_connectionless(SockRef::from(&socket).r#type()?))?;
        let deadline = Deadline::after_optional(write_timeout(socket)?);
        let begin = || without_waiting(socket, || cvt(call()));
        let mut begun = begin();
        if is_code(&begun, EAGAIN) && SockRef::from(&socket).domain()? == socket2::Domain::UNIX {
            // The listener's backlog is full, and no event tells when it has room.
            begun = retry_with_backoff(Reason::Connect, || Ok(deadline), begin);
        }
        if !is_code(&begun, EINPROGRESS) && !is_code(&begun, EALREADY) {
            return begun;
        }
        let finish = || {
            if !is_writable(socket) {
                return Err(would_block());
            }
            // Calling again after a `shutdown` would begin another handshake.
            if has_failed(socket)
                && let Some(error) = SockRef::from(&socket).take_error()?
            {
                disconnect(socket);
                return Err(error);
            }
            // A second call leaves the socket as a blocking one does.
            cvt(call())
        };
        match retry_when_ready(socket, (Direction::Write, Reason::Connect), deadline, finish) {
            timed_out if is_code(&timed_out, EAGAIN) => begun,
            connected if is_code(&connected, EISCONN) => Ok(0),
            result => result,
        }
    })
}

/// Sets `O_NONBLOCK` for one call. A socket that has yet to connect has nobody else using it.
fn without_waiting<T>(socket: BorrowedFd<'_>, call: impl Fn() -> io::Result<T>) -> io::Result<T> {
    SockRef::from(&socket).set_nonblocking(true)?;
    let result = call();
    SockRef::from(&socket).set_nonblocking(false)?;
    result
}

#[inline]
pub unsafe fn accept(fd: c_int, peer: *mut sockaddr, size: *mut socklen_t) -> c_int {
    // SAFETY: these are the caller's arguments.
    accept_with(fd, || unsafe { next::accept(fd, peer, size) })
}

#[inline]
pub unsafe fn accept4(fd: c_int, peer: *mut sockaddr, size: *mut socklen_t, flags: c_int) -> c_int {
    // SAFETY: these are the caller's arguments.
    let call = || unsafe { next::accept4(fd, peer, size, flags) };
    let is_refused = flags & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK) != 0;
    if is_refused { call() } else { accept_with(fd, call) }
}

/// Others may share the listener, so its mode stays as it is. If one of them takes the connection
/// that we have just seen, `call` blocks until the next, and the carrier is replaced.
#[inline]
fn accept_with(fd: c_int, call: impl Fn() -> c_int) -> c_int {
    hook(&call, || {
        let listener = borrow(fd)?;
        decline_if(can_accept(listener)? || !SockRef::from(&listener).is_listener()?)?;
        let deadline = patience(listener, Direction::Read)?;
        let attempt = || if can_accept(listener)? { cvt(call()) } else { Err(would_block()) };
        retry_when_ready(listener, (Direction::Read, Reason::Accept), deadline, attempt)
    })
}
