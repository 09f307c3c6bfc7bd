//! What all socket types share.
//!
//! A descriptor stays in the mode that its user chose. A fiber makes each call with a flag that
//! forbids waiting, and parks when the kernel would have blocked; a thread leaves the flag out.

mod connection;
mod datagram;
mod macros;
mod rechecks;
mod shared;
mod stream;

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::macros::{forward, socket_basics, stream_io, timeouts};
pub(crate) use self::rechecks::Rechecks;
use self::shared::Shared;
use self::stream::Stream;
use crate::sched::{
    self, Backoff, Deadline, Direction, Outcome, Polled, Reason, Wait, would_block,
};
use crate::sys::Direct;
use crate::sys::socket::Flags;

/// One of std's sockets, with what a fiber needs in order to wait for it.
pub(crate) struct Socket<T: AsFd> {
    io: Polled<T>,
    shared: Arc<Shared>,
}

impl<T: AsFd> Socket<T> {
    /// Wraps a socket just made: it blocks, has no time-outs, and is known to no one else.
    pub(crate) fn new(socket: T) -> Self {
        Socket { io: Polled::new(socket), shared: Arc::default() }
    }

    /// Wraps a socket with an unknown past, which may have other handles.
    pub(crate) fn adopt(socket: T) -> Self {
        let socket = Socket::new(socket);
        socket.expose();
        socket
    }

    /// For calls that neither wait nor change how others wait.
    pub(crate) fn std(&self) -> &T {
        self.io.get()
    }

    /// Lends the descriptor to code that may do anything with it.
    pub(crate) fn expose(&self) -> BorrowedFd<'_> {
        self.shared.expose();
        self.fd()
    }

    pub(crate) fn into_std(self) -> T {
        self.expose();
        self.io.into_inner()
    }

    pub(crate) fn try_clone(&self, clone: fn(&T) -> io::Result<T>) -> io::Result<Self> {
        Ok(Socket { io: Polled::new(clone(self.std())?), shared: Arc::clone(&self.shared) })
    }

    pub(crate) fn set_nonblocking(
        &self,
        nonblocking: bool,
        set: fn(&T, bool) -> io::Result<()>,
    ) -> io::Result<()> {
        self.shared.set_nonblocking(nonblocking, || set(self.std(), nonblocking))
    }

    pub(crate) fn set_timeout(
        &self,
        direction: Direction,
        timeout: Option<Duration>,
        set: fn(&T, Option<Duration>) -> io::Result<()>,
    ) -> io::Result<()> {
        self.shared.set_timeout(direction, timeout, || set(self.std(), timeout))
    }

    fn fd(&self) -> BorrowedFd<'_> {
        self.std().as_fd()
    }

    /// When a wait that begins now must end, or `WouldBlock` in non-blocking mode.
    fn limit(&self, direction: Direction) -> io::Result<Deadline> {
        let patience = self.shared.patience(self.fd(), direction)?;
        Ok(patience.map_or(Deadline::NEVER, Deadline::loosely_after))
    }

    /// Makes a receiving call block, given one that takes the flags to add.
    #[inline]
    fn receiving<R>(&self, mut call: impl FnMut(Flags) -> io::Result<R>) -> io::Result<R> {
        if !sched::waits_in_reactor() {
            return call(Flags::NONE);
        }
        let limit = || self.limit(Direction::Read);
        self.io.drive(Direction::Read, Reason::Read, limit, || call(Flags::RECEIVE_NOW))
    }

    /// Repeats `attempt` each time there may be room to send, and at [`Rechecks`].
    fn drive_send_rechecking<R>(
        &self,
        mut attempt: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        let mut rechecks = None;
        loop {
            let limit = || {
                let rechecks = match &mut rechecks {
                    Some(rechecks) => rechecks,
                    none => none.insert(Rechecks::until(self.limit(Direction::Write)?)),
                };
                Ok(rechecks.next_deadline())
            };
            let result = self.io.drive(Direction::Write, Reason::Write, limit, &mut attempt);
            if !rechecks.as_ref().is_some_and(|rechecks| rechecks.go_on_after(&result)) {
                return result;
            }
        }
    }
}

impl<T: Stream> Socket<T> {
    /// Repeats `attempt` each time there may be room to send.
    #[inline]
    fn drive_send<R>(&self, attempt: impl FnMut() -> io::Result<R>) -> io::Result<R> {
        if !T::IS_TCP {
            return self.drive_send_rechecking(attempt);
        }
        self.io.drive(Direction::Write, Reason::Write, || self.limit(Direction::Write), attempt)
    }
}

/// Like [`Polled::drive`], where the kernel sends no event: tries again at growing intervals.
///
/// A blocking call on the pool would hold a thread for each waiter, and could not be cancelled.
pub(crate) fn retry_with_backoff<R>(
    reason: Reason,
    limit: impl FnOnce() -> io::Result<Deadline>,
    mut attempt: impl FnMut() -> io::Result<R>,
) -> io::Result<R> {
    const FIRST_PAUSE: Duration = Duration::from_micros(20);
    const LONGEST_PAUSE: Duration = Duration::from_millis(40);

    let mut attempt = || Direct::during(&mut attempt);
    sched::check_cancelled()?;
    sched::cooperate();
    let mut result = attempt();
    if !would_block(&result) {
        return result;
    }
    let deadline = limit()?;
    let backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
    while would_block(&result) {
        if deadline.has_passed() {
            return Err(crate::sys::would_block());
        }
        let wait = Wait::new(reason).until(deadline.min(backoff.next_check())).cancellable();
        if let Outcome::Cancelled = sched::sleep(wait) {
            return Err(sched::cancellation_error());
        }
        result = attempt();
    }
    result
}
