//! The `recv` and `send` families. Each call is tried with `MSG_DONTWAIT`, so no mode changes.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::{io, mem, slice};

use libc::{
    EAGAIN, MSG_DONTWAIT, MSG_PEEK, MSG_WAITALL, c_int, c_uint, c_void, iovec, mmsghdr, msghdr,
    sockaddr, socklen_t, timespec,
};
use socket2::{Domain, Protocol, SockRef, Type};

use super::{borrow, decline_if, declined, hook, is_code, is_time_out, unless_blocked};
use crate::net::socket::{Rechecks, retry_with_backoff};
use crate::sched::{self, Deadline, Direction, Polled, Reason};
use crate::sys::interpose::{has_failed, has_unread_bytes, identity_of, is_at_urgent_mark, next};
use crate::sys::{cvt, socket as sys, would_block};

/// Receives with these never wait.
const RECEIVES_AT_ONCE: c_int = MSG_DONTWAIT | libc::MSG_OOB | libc::MSG_ERRQUEUE;
/// Sends with the first never wait. With the others they would mean something else if split.
const SENDS_IN_ONE: c_int = MSG_DONTWAIT | libc::MSG_OOB | libc::MSG_FASTOPEN | libc::MSG_ZEROCOPY;

#[inline]
pub unsafe fn recv(fd: c_int, buffer: *mut c_void, length: usize, flags: c_int) -> isize {
    // SAFETY: these are the caller's arguments.
    unsafe {
        let call = |flags| next::recv(fd, buffer, length, flags);
        hook(|| call(flags), || receiving(fd, &[part(buffer, length)], flags, call))
    }
}

#[inline]
pub unsafe fn recvfrom(
    fd: c_int,
    buffer: *mut c_void,
    length: usize,
    flags: c_int,
    peer: *mut sockaddr,
    size: *mut socklen_t,
) -> isize {
    // SAFETY: these are the caller's arguments.
    unsafe {
        let call = |flags| next::recvfrom(fd, buffer, length, flags, peer, size);
        hook(|| call(flags), || receiving(fd, &[part(buffer, length)], flags, call))
    }
}

#[inline]
pub unsafe fn recvmsg(fd: c_int, message: *mut msghdr, flags: c_int) -> isize {
    // SAFETY: these are the caller's arguments.
    unsafe {
        let call = |flags| next::recvmsg(fd, message, flags);
        let parking = || {
            let header = *message.as_ref().ok_or_else(declined)?;
            if flags & MSG_WAITALL != 0 && header.msg_controllen != 0 {
                return in_one_piece(fd, flags, call);
            }
            receiving(fd, parts(header.msg_iov, header.msg_iovlen)?, flags, call)
        };
        hook(|| call(flags), parking)
    }
}

#[inline]
pub unsafe fn recvmmsg(
    fd: c_int,
    messages: *mut mmsghdr,
    count: c_uint,
    flags: c_int,
    timeout: *mut timespec,
) -> c_int {
    // SAFETY: these are the caller's arguments.
    let call = |flags| unsafe { next::recvmmsg(fd, messages, count, flags, timeout) };
    let parking = || {
        let needs_one = count == 1 || flags & libc::MSG_WAITFORONE != 0;
        if !needs_one || !timeout.is_null() || flags & MSG_WAITALL != 0 {
            return in_one_piece(fd, flags, call);
        }
        decline_if(flags & RECEIVES_AT_ONCE != 0)?;
        when_ready(borrow(fd)?, Direction::Read, |now| cvt(call(flags | now)))
    };
    hook(|| call(flags), parking)
}

#[inline]
pub unsafe fn send(fd: c_int, buffer: *const c_void, length: usize, flags: c_int) -> isize {
    // SAFETY: these are the caller's arguments.
    unsafe {
        let call = |flags| next::send(fd, buffer, length, flags);
        hook(|| call(flags), || sending(fd, &[part(buffer, length)], flags, false, call))
    }
}

#[inline]
pub unsafe fn sendto(
    fd: c_int,
    buffer: *const c_void,
    length: usize,
    flags: c_int,
    peer: *const sockaddr,
    size: socklen_t,
) -> isize {
    // SAFETY: these are the caller's arguments.
    unsafe {
        let call = |flags| next::sendto(fd, buffer, length, flags, peer, size);
        hook(|| call(flags), || sending(fd, &[part(buffer, length)], flags, !peer.is_null(), call))
    }
}

#[inline]
pub unsafe fn sendmsg(fd: c_int, message: *const msghdr, flags: c_int) -> isize {
    // SAFETY: these are the caller's arguments.
    unsafe { hook(|| next::sendmsg(fd, message, flags), || send_message(fd, message, flags)) }
}

unsafe fn send_message(fd: c_int, message: *const msghdr, flags: c_int) -> io::Result<isize> {
    // SAFETY: these are the arguments of `sendmsg`.
    unsafe {
        let header = message.as_ref().ok_or_else(declined)?;
        let (buffers, is_addressed) =
            (parts(header.msg_iov, header.msg_iovlen)?, !header.msg_name.is_null());
        sending(fd, buffers, flags, is_addressed, |flags| next::sendmsg(fd, message, flags))
    }
}

#[inline]
pub unsafe fn sendmmsg(fd: c_int, messages: *mut mmsghdr, count: c_uint, flags: c_int) -> c_int {
    // SAFETY: these are the caller's arguments, less the messages that have gone.
    let call = |sent: c_uint, flags| unsafe {
        let count = count.min(libc::UIO_MAXIOV as c_uint);
        next::sendmmsg(fd, messages.add(sent as usize), count - sent, flags)
    };
    let parking = || {
        decline_if(flags & SENDS_IN_ONE != 0)?;
        let socket = borrow(fd)?;
        // A stream may take part of a message.
        if SockRef::from(&socket).r#type()? == Type::STREAM {
            return in_one_piece(fd, flags, |flags| call(0, flags));
        }
        let (mut sent, count) = (0, count.min(libc::UIO_MAXIOV as c_uint));
        let result = when_there_is_room(socket, true, |now| {
            while sent < count {
                sent += cvt(call(sent, flags | now))? as c_uint;
            }
            Ok(())
        });
        if sent > 0 { Ok(sent as c_int) } else { result.map(|()| 0) }
    };
    hook(|| call(0, flags), parking)
}

/// Makes `call`, which takes the flags and fills `buffers`, block.
pub(super) unsafe fn receiving(
    fd: c_int,
    buffers: &[iovec],
    flags: c_int,
    call: impl Fn(c_int) -> isize,
) -> io::Result<isize> {
    decline_if(flags & RECEIVES_AT_ONCE != 0)?;
    let socket = borrow(fd)?;
    if flags & MSG_WAITALL == 0 || SockRef::from(&socket).r#type()? != Type::STREAM {
        let result = when_ready(socket, Direction::Read, |now| cvt(call(flags | now)));
        // TCP waits for data even with no room for it, but then a time-out is not a failure.
        let is_done = is_code(&result, EAGAIN)
            && buffers.iter().all(|buffer| buffer.iov_len == 0)
            && SockRef::from(&socket).protocol()? == Some(Protocol::TCP)
            && !sys::is_nonblocking(socket)?;
        return if is_done { Ok(0) } else { result };
    }
    if flags & MSG_PEEK != 0 {
        return in_one_piece(fd, flags, call);
    }
    let mut progress = Progress { buffers, moved: 0 };
    let result = when_ready(socket, Direction::Read, |now| {
        let may_go_on =
            || !is_at_urgent_mark(socket) && (has_unread_bytes(socket) || !has_failed(socket));
        // SAFETY: the rest is within the caller's buffers.
        let more =
            |rest: iovec| unsafe { next::recv(fd, rest.iov_base, rest.iov_len, flags | now) };
        progress.advance(|| call(flags | now), may_go_on, more)
    });
    progress.conclude(result)
}

/// Makes `call`, which takes the flags and sends `buffers`, block.
pub(super) unsafe fn sending(
    fd: c_int,
    buffers: &[iovec],
    flags: c_int,
    is_addressed: bool,
    call: impl Fn(c_int) -> isize,
) -> io::Result<isize> {
    decline_if(flags & SENDS_IN_ONE != 0)?;
    let socket = borrow(fd)?;
    let mut progress = Progress { buffers, moved: 0 };
    let result = when_there_is_room(socket, is_addressed, |now| {
        // SAFETY: the rest is within the caller's buffers.
        let more = |rest: iovec| unsafe {
            next::send(
                socket.as_raw_fd(),
                rest.iov_base,
                rest.iov_len,
                flags | now | libc::MSG_NOSIGNAL,
            )
        };
        progress.advance(|| call(flags | now), || !has_failed(socket), more)
    });
    // With `TCP_FASTOPEN_CONNECT` the first send starts the handshake, which a blocking one awaits.
    decline_if(is_code(&result, libc::EINPROGRESS) && !sys::is_nonblocking(socket)?)?;
    progress.conclude(result)
}

/// How far a call has come that must move all of its bytes.
struct Progress<'a> {
    buffers: &'a [iovec],
    moved: usize,
}

impl Progress<'_> {
    /// Moves what it can. A reset is reported only once, and a call that has a count to return
    /// must not be the one to hear of it. So each further step asks `may_go_on` first.
    fn advance(
        &mut self,
        begin: impl Fn() -> isize,
        may_go_on: impl Fn() -> bool,
        more: impl Fn(iovec) -> isize,
    ) -> io::Result<()> {
        loop {
            let count = match self.rest() {
                _ if self.moved == 0 => cvt(begin())?,
                Some(rest) if may_go_on() => cvt(more(rest))?,
                _ => 0,
            };
            if count == 0 {
                return Ok(());
            }
            self.moved += count as usize;
        }
    }

    /// What is left of the first buffer that is not finished.
    fn rest(&self) -> Option<iovec> {
        let mut offset = self.moved;
        let buffer = self.buffers.iter().find(|buffer| {
            offset.checked_sub(buffer.iov_len).map(|beyond| offset = beyond).is_none()
        })?;
        Some(part(buffer.iov_base.wrapping_byte_add(offset), buffer.iov_len - offset))
    }

    fn conclude(self, result: io::Result<()>) -> io::Result<isize> {
        if self.moved > 0 { Ok(self.moved as isize) } else { result.map(|()| 0) }
    }
}

/// Repeats `attempt`, which takes the flags to add, for as long as a blocking call would wait.
fn when_ready<T>(
    socket: BorrowedFd<'_>,
    direction: Direction,
    mut attempt: impl FnMut(c_int) -> io::Result<T>,
) -> io::Result<T> {
    let polled = Polled::new(socket);
    let mut attempted = polled.before_attempt(direction);
    if let Ok(result) = unless_blocked(attempt(MSG_DONTWAIT)) {
        return result;
    }
    let reason = if direction == Direction::Read { Reason::Read } else { Reason::Write };
    let deadline = patience(socket, direction)?;
    let rechecks =
        (direction == Direction::Write && is_unix(socket)).then(|| Rechecks::until(deadline));
    let result = loop {
        let terms = (reason, rechecks.as_ref().map_or(deadline, Rechecks::next_deadline));
        // Each wait ends with an attempt, so this is from before the one that the next follows.
        let attempted = mem::replace(&mut attempted, polled.before_attempt(direction));
        // Registering for each wait would cost an eighth of a short request.
        let result = polled.resume(attempted, identity_of(socket), terms, || {
            let result = attempt(MSG_DONTWAIT);
            let is_at_end = direction == Direction::Read
                && is_code(&result, EAGAIN)
                && sys::hides_end_of_input(socket)?;
            unless_blocked(if is_at_end { attempt(0) } else { result })
        });
        if !rechecks.as_ref().is_some_and(|rechecks| rechecks.go_on_after(&result)) {
            break result;
        }
    };
    // Where the reactor fails us, some bytes may have moved, so it is too late to decline.
    result.unwrap_or_else(|error| if is_time_out(&error) { Err(error) } else { attempt(0) })
}

/// [`when_ready`] for sends. A Unix socket announces room only to those that are connected to it.
fn when_there_is_room(
    socket: BorrowedFd<'_>,
    is_addressed: bool,
    mut attempt: impl FnMut(c_int) -> io::Result<()>,
) -> io::Result<()> {
    if is_addressed {
        let result = attempt(MSG_DONTWAIT);
        if !is_code(&result, EAGAIN) {
            return result;
        }
        if is_unix(socket) {
            let limit = || patience(socket, Direction::Write);
            return retry_with_backoff(Reason::Write, limit, || attempt(MSG_DONTWAIT));
        }
    }
    when_ready(socket, Direction::Write, attempt)
}

fn is_unix(socket: BorrowedFd<'_>) -> bool {
    SockRef::from(&socket).domain().is_ok_and(|domain| domain == Domain::UNIX)
}

/// Has the pool make a rare form of call that cannot be put together from several.
fn in_one_piece<T: From<i8> + PartialEq>(
    fd: c_int,
    flags: c_int,
    call: impl Fn(c_int) -> T,
) -> io::Result<T> {
    decline_if(flags & MSG_DONTWAIT != 0 || sys::is_nonblocking(borrow(fd)?)?)?;
    sched::blocking(|| cvt(call(flags)))
}

/// When a wait that begins now must end, or `EAGAIN` in non-blocking mode.
pub(super) fn patience(socket: BorrowedFd<'_>, direction: Direction) -> io::Result<Deadline> {
    if sys::is_nonblocking(socket)? {
        return Err(would_block());
    }
    Ok(Deadline::after_optional(match direction {
        Direction::Read => sys::read_timeout(socket)?,
        Direction::Write => sys::write_timeout(socket)?,
    }))
}

pub(super) fn part(start: *const c_void, length: usize) -> iovec {
    iovec { iov_base: start.cast_mut(), iov_len: length }
}

/// Declines more buffers than the kernel takes.
pub(super) unsafe fn parts<'call>(first: *const iovec, count: usize) -> io::Result<&'call [iovec]> {
    if count == 0 {
        return Ok(&[]);
    }
    decline_if(first.is_null() || count > sys::MAX_BUFFERS)?;
    // SAFETY: the caller passes that many.
    Ok(unsafe { slice::from_raw_parts(first, count) })
}
