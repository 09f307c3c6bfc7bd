//! Socket calls that can be told not to wait, whatever the mode of the descriptor.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use libc::{c_int, c_short};
use socket2::{SockAddr, SockRef, Socket, Type};

use super::poll::poll_now;
use super::{cvt, would_block};

/// The most buffers that one vectored call takes. As in std, the rest are left out.
pub(crate) const MAX_BUFFERS: usize = 1024;

/// The most bytes that one call takes: Apple's kernels refuse more.
const MAX_BYTES: usize =
    if cfg!(target_vendor = "apple") { c_int::MAX as usize } else { isize::MAX as usize };

/// The `MSG_*` flags of a transfer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Flags(c_int);

impl Flags {
    pub(crate) const NONE: Flags = Flags(0);
    pub(crate) const PEEK: Flags = Flags(libc::MSG_PEEK);
    pub(crate) const RECEIVE_NOW: Flags = Flags(libc::MSG_DONTWAIT);

    #[cfg(not(target_vendor = "apple"))]
    pub(crate) const SEND_NOW: Flags = Flags(libc::MSG_DONTWAIT);
    /// XNU waits for buffer space in spite of `MSG_DONTWAIT`. Its flag for that is `MSG_NBIO`.
    #[cfg(target_vendor = "apple")]
    pub(crate) const SEND_NOW: Flags = Flags(libc::MSG_DONTWAIT | 0x20000);

    #[cfg(not(target_vendor = "apple"))]
    pub(crate) const NO_SIGPIPE: Flags = Flags(libc::MSG_NOSIGNAL);
    /// Here sockets get `SO_NOSIGPIPE` when they are made.
    #[cfg(target_vendor = "apple")]
    pub(crate) const NO_SIGPIPE: Flags = Flags::NONE;

    pub(crate) const fn and(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

#[inline]
pub(crate) fn recv(fd: BorrowedFd<'_>, buf: &mut [u8], flags: Flags) -> io::Result<usize> {
    // SAFETY: the kernel writes at most `buf.len()` bytes to `buf`.
    let count = unsafe { libc::recv(fd.as_raw_fd(), buf.as_mut_ptr().cast(), buf.len(), flags.0) };
    Ok(cvt(count)? as usize)
}

pub(crate) fn recv_from(
    fd: BorrowedFd<'_>,
    buf: &mut [u8],
    flags: Flags,
) -> io::Result<(usize, SockAddr)> {
    let (fd, start, capacity) = (fd.as_raw_fd(), buf.as_mut_ptr().cast(), buf.len());
    // SAFETY: the kernel stays within `buf` and the address storage, and sets the address's length.
    unsafe {
        SockAddr::try_init(|address, length| {
            Ok(cvt(libc::recvfrom(fd, start, capacity, flags.0, address.cast(), length))? as usize)
        })
    }
}

/// Takes at most [`MAX_BUFFERS`] buffers. Also tells whether the bytes came with control data,
/// which is discarded.
#[inline]
pub(crate) fn recv_vectored(
    fd: BorrowedFd<'_>,
    bufs: &mut [IoSliceMut<'_>],
    flags: Flags,
) -> io::Result<(usize, bool)> {
    // SAFETY: all zeros is a message with no address, buffers or control data.
    let mut message: libc::msghdr = unsafe { mem::zeroed() };
    message.msg_iov = bufs.as_mut_ptr().cast();
    message.msg_iovlen = bufs.len() as _;
    // SAFETY: `IoSliceMut` has the layout of `iovec`, and each one lends its bytes for writing.
    let count = cvt(unsafe { libc::recvmsg(fd.as_raw_fd(), &mut message, flags.0) })?;
    Ok((count as usize, message.msg_flags & libc::MSG_CTRUNC != 0))
}

#[inline]
pub(crate) fn send(fd: BorrowedFd<'_>, buf: &[u8], flags: Flags) -> io::Result<usize> {
    let length = buf.len().min(MAX_BYTES);
    // SAFETY: the kernel reads at most `length` bytes from `buf`.
    Ok(cvt(unsafe { libc::send(fd.as_raw_fd(), buf.as_ptr().cast(), length, flags.0) })? as usize)
}

pub(crate) fn send_to(
    fd: BorrowedFd<'_>,
    buf: &[u8],
    address: &SockAddr,
    flags: Flags,
) -> io::Result<usize> {
    SockRef::from(&fd).send_to_with_flags(buf, address, flags.0)
}

/// Takes at most [`MAX_BUFFERS`] buffers.
pub(crate) fn send_vectored(
    fd: BorrowedFd<'_>,
    bufs: &[IoSlice<'_>],
    flags: Flags,
) -> io::Result<usize> {
    SockRef::from(&fd).send_vectored_with_flags(bufs, flags.0)
}

/// Lets a listener queue as many connections as the system allows.
pub(crate) fn maximize_backlog(fd: BorrowedFd<'_>) -> io::Result<()> {
    SockRef::from(&fd).listen(c_int::MAX)
}

/// A stream socket on its way to being connected. Only in this state is it non-blocking.
pub(crate) struct Connecting(Socket);

impl Connecting {
    /// A socket of the right family to connect to `address`.
    pub(crate) fn new(address: &SockAddr) -> io::Result<Connecting> {
        #[cfg(any(target_os = "linux", target_os = "android", target_os = "freebsd"))]
        let socket = Socket::new(address.domain(), Type::STREAM.nonblocking(), None)?;
        #[cfg(not(any(target_os = "linux", target_os = "android", target_os = "freebsd")))]
        let socket = Socket::new(address.domain(), Type::STREAM, None)
            .and_then(|socket| socket.set_nonblocking(true).map(|()| socket))?;
        Ok(Connecting(socket))
    }

    /// Returns whether the connection is made already. `WouldBlock` means that it has not begun.
    pub(crate) fn start(&self, address: &SockAddr) -> io::Result<bool> {
        match self.0.connect(address) {
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// How the handshake ended, or `WouldBlock` while it goes on.
    pub(crate) fn outcome(&self) -> io::Result<()> {
        match poll_now(self.as_fd(), libc::POLLOUT)? {
            0 => Err(would_block()),
            libc::POLLOUT => Ok(()),
            _ => self.0.take_error()?.map_or(Ok(()), Err),
        }
    }

    pub(crate) fn as_fd(&self) -> BorrowedFd<'_> {
        std::os::fd::AsFd::as_fd(&self.0)
    }

    /// The connected socket, in blocking mode.
    pub(crate) fn finish(self) -> io::Result<OwnedFd> {
        // std changes the mode of any socket in one system call, where socket2 takes two.
        let stream = std::net::TcpStream::from(self.0);
        stream.set_nonblocking(false)?;
        Ok(stream.into())
    }
}

pub(crate) fn is_nonblocking(fd: BorrowedFd<'_>) -> io::Result<bool> {
    SockRef::from(&fd).nonblocking()
}

pub(crate) fn read_timeout(fd: BorrowedFd<'_>) -> io::Result<Option<Duration>> {
    SockRef::from(&fd).read_timeout()
}

pub(crate) fn write_timeout(fd: BorrowedFd<'_>) -> io::Result<Option<Duration>> {
    SockRef::from(&fd).write_timeout()
}

/// Whether a read may stop at the end of a message, as with SCTP or `SOCK_SEQPACKET`.
///
/// Only Linux is asked, since elsewhere no read is taken to have drained its socket.
pub(crate) fn may_keep_boundaries(#[allow(unused_variables)] fd: BorrowedFd<'_>) -> bool {
    #[cfg(target_os = "linux")]
    return match SockRef::from(&fd).protocol() {
        Ok(Some(socket2::Protocol::TCP)) => false,
        Ok(None) => !matches!(SockRef::from(&fd).r#type(), Ok(Type::STREAM)),
        _ => true,
    };
    #[cfg(not(target_os = "linux"))]
    false
}

/// Whether `accept` would return at once, with a connection or an error.
pub(crate) fn can_accept(fd: BorrowedFd<'_>) -> io::Result<bool> {
    // Only a socket that does not listen can be writable.
    Ok(poll_now(fd, libc::POLLIN | libc::POLLOUT)? != 0)
}

/// Whether the next call would report an error. Unlike `SO_ERROR`, this leaves it in place.
pub(crate) fn has_pending_error(fd: BorrowedFd<'_>) -> io::Result<bool> {
    Ok(poll_now(fd, 0)? & libc::POLLERR != 0)
}

/// Whether a datagram socket is at an end of input that only a blocking call would report.
pub(crate) fn hides_end_of_input(fd: BorrowedFd<'_>) -> io::Result<bool> {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    const SHUT_DOWN: c_short = libc::POLLRDHUP;
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    const SHUT_DOWN: c_short = 0;

    Ok(SHUT_DOWN != 0 && poll_now(fd, SHUT_DOWN)? & SHUT_DOWN == SHUT_DOWN)
}
