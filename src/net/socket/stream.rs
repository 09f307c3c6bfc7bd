//! Reading and writing streams.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd};
use std::{net, os};

use super::{Socket, would_block};
use crate::sched::{self, Direction};
use crate::sys::prefetch;
use crate::sys::socket::{self as sys, Flags, MAX_BUFFERS};

/// One of std's stream sockets.
pub(crate) trait Stream: AsFd {
    const IS_TCP: bool;
}

impl Stream for net::TcpStream {
    const IS_TCP: bool = true;
}

impl Stream for os::unix::net::UnixStream {
    const IS_TCP: bool = false;
}

impl<T: Stream> Socket<T> {
    #[inline]
    pub(crate) fn read(&self, buf: &mut [u8]) -> io::Result<usize> {
        if buf.is_empty() {
            return self.read_nothing(Flags::NONE);
        }
        let (fd, shared) = (self.fd(), &*self.shared);
        self.reading(buf.len(), move |flags| {
            // After a wait these have left the cache. They come back while the kernel works.
            prefetch(buf.as_ptr());
            prefetch(self);
            prefetch(shared);
            // `recv` is cheaper, but does not tell of control data, which only Unix sockets carry.
            if T::IS_TCP || flags == Flags::NONE {
                Ok((sys::recv(fd, buf, flags)?, false))
            } else {
                sys::recv_vectored(fd, &mut [IoSliceMut::new(buf)], flags)
            }
        })
    }

    pub(crate) fn read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let count = bufs.len().min(MAX_BUFFERS);
        let bufs = &mut bufs[..count];
        match bufs.iter().map(|buf| buf.len()).sum() {
            // std calls `readv`, which unlike `recvmsg` does not wait when there is no room.
            0 => Ok(0),
            capacity => self.reading(capacity, |flags| sys::recv_vectored(self.fd(), bufs, flags)),
        }
    }

    pub(crate) fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        if buf.is_empty() {
            return self.read_nothing(Flags::PEEK);
        }
        self.receiving(|flags| sys::recv(self.fd(), buf, flags.and(Flags::PEEK)))
    }

    /// Linux waits for data even then, but TCP does not count a time-out as a failure.
    #[cold]
    fn read_nothing(&self, how: Flags) -> io::Result<usize> {
        let result = self.receiving(|flags| sys::recv(self.fd(), &mut [], flags.and(how)));
        let timed_out = would_block(&result) && self.limit(Direction::Read).is_ok();
        if T::IS_TCP && timed_out { Ok(0) } else { result }
    }

    /// `call` gives a count, and whether there was control data, at which a read stops short.
    #[inline]
    fn reading(
        &self,
        capacity: usize,
        mut call: impl FnMut(Flags) -> io::Result<(usize, bool)>,
    ) -> io::Result<usize> {
        // Waiting before trying is right only for a call that is allowed to wait.
        if self.shared.is_known_to_block() && sched::waits_in_reactor() {
            let limit = || self.limit(Direction::Read);
            return self.io.drive_stream_read(limit, || {
                let (count, had_control_data) = call(Flags::RECEIVE_NOW)?;
                Ok((count, count < capacity && !had_control_data))
            });
        }
        self.receiving(call).map(|(count, _)| count)
    }

    #[inline]
    pub(crate) fn write(&self, buf: &[u8]) -> io::Result<usize> {
        self.writing(&[IoSlice::new(buf)], |flags| {
            sys::send(self.fd(), buf, flags.and(Flags::NO_SIGPIPE))
        })
    }

    pub(crate) fn write_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        let bufs = &bufs[..bufs.len().min(MAX_BUFFERS)];
        // std calls `writev`, which does nothing for no bytes, and does not hold back `SIGPIPE`.
        if bufs.iter().all(|buf| buf.is_empty()) {
            return Ok(0);
        }
        self.writing(bufs, |flags| sys::send_vectored(self.fd(), bufs, flags))
    }

    /// Sends all of `bufs` as a blocking call does, starting with `begin`.
    ///
    /// Once some bytes have gone, whatever ends the call early yields their count.
    #[inline]
    fn writing(
        &self,
        bufs: &[IoSlice<'_>],
        begin: impl Fn(Flags) -> io::Result<usize>,
    ) -> io::Result<usize> {
        if !sched::waits_in_reactor() {
            return begin(Flags::NONE);
        }
        let mut progress = Progress { bufs, offset: 0, sent: 0 };
        let result = self.drive_send(|| {
            if progress.sent == 0 {
                progress.advance(begin(Flags::SEND_NOW)?);
            }
            if progress.bufs.is_empty() { Ok(()) } else { progress.send_rest(self.fd()) }
        });
        if progress.sent > 0 { Ok(progress.sent) } else { result.map(|()| 0) }
    }
}

/// How far a write has come.
struct Progress<'a> {
    /// The buffers that are not finished.
    bufs: &'a [IoSlice<'a>],
    /// How much of the first of them has gone.
    offset: usize,
    sent: usize,
}

impl Progress<'_> {
    #[inline]
    fn advance(&mut self, count: usize) {
        self.sent += count;
        self.offset += count;
        while let [first, rest @ ..] = self.bufs
            && first.len() <= self.offset
        {
            self.offset -= first.len();
            self.bufs = rest;
        }
    }

    #[cold]
    fn send_rest(&mut self, fd: BorrowedFd<'_>) -> io::Result<()> {
        const FLAGS: Flags = Flags::SEND_NOW.and(Flags::NO_SIGPIPE);

        // A reset is reported only once. This call has a count to return, so it must not be the
        // one to hear of it, or a later read would take the reset for a clean end.
        while !self.bufs.is_empty() && !sys::has_pending_error(fd)? {
            let count = match self.offset {
                0 => sys::send_vectored(fd, self.bufs, FLAGS)?,
                offset => sys::send(fd, &self.bufs[0][offset..], FLAGS)?,
            };
            if count == 0 {
                break;
            }
            self.advance(count);
        }
        Ok(())
    }
}
