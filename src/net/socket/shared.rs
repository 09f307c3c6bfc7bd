//! The state that a socket's clones have in common.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, RwLock};
use std::time::Duration;

use crate::sched::Direction;
use crate::sys::{socket as sys, would_block};

/// Above all a copy of the kernel's settings, so that a wait need not ask for them.
///
/// The locks are std's, since no fiber parks while it holds one.
#[derive(Default)]
// The first 16 bytes are all that a read needs, and never straddle two cache lines.
#[repr(C, align(16))]
pub(super) struct Shared {
    /// Other code has had the descriptor, so the copy is no longer to be trusted.
    exposed: AtomicBool,
    nonblocking: AtomicBool,
    /// In nanoseconds, with 0 for none.
    read_timeout: AtomicU64,
    write_timeout: AtomicU64,
    /// Makes racing changes reach the kernel and the copy in the same order.
    changing: Mutex<()>,
    /// Held around `accept`: shared by threads, which may block there, or by one fiber alone.
    pub(super) accepting: RwLock<()>,
}

impl Shared {
    /// The state of a connection that `self`, a listener, has accepted as `fd`.
    pub(super) fn for_accepted(&self, fd: BorrowedFd<'_>) -> Shared {
        let accepted = Shared::default();
        // Which settings a connection inherits depends on the system. A listener that was made
        // elsewhere may also be of a kind whose short reads prove nothing.
        if !self.is_known_to_block()
            && (accepted.copy_settings(fd).is_err() || sys::may_keep_boundaries(fd))
        {
            accepted.expose();
        }
        accepted
    }

    fn copy_settings(&self, fd: BorrowedFd<'_>) -> io::Result<()> {
        self.set_nonblocking(sys::is_nonblocking(fd)?, || Ok(()))?;
        self.set_timeout(Direction::Read, sys::read_timeout(fd)?, || Ok(()))?;
        self.set_timeout(Direction::Write, sys::write_timeout(fd)?, || Ok(()))
    }

    #[inline]
    pub(super) fn expose(&self) {
        self.exposed.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn is_exposed(&self) -> bool {
        self.exposed.load(Relaxed)
    }

    #[inline]
    pub(super) fn is_known_to_block(&self) -> bool {
        !self.is_exposed() && !self.nonblocking.load(Relaxed)
    }

    /// Records the mode if `tell_kernel` succeeds.
    pub(super) fn set_nonblocking(
        &self,
        nonblocking: bool,
        tell_kernel: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let _changing = self.changing.lock();
        tell_kernel().map(|()| self.nonblocking.store(nonblocking, Relaxed))
    }

    /// Records the time-out if `tell_kernel` succeeds.
    pub(super) fn set_timeout(
        &self,
        direction: Direction,
        timeout: Option<Duration>,
        tell_kernel: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        // What does not fit is over five centuries: as good as none.
        let nanos = timeout.and_then(|timeout| timeout.as_nanos().try_into().ok()).unwrap_or(0);
        let _changing = self.changing.lock();
        tell_kernel().map(|()| self.timeout(direction).store(nanos, Relaxed))
    }

    /// How long a call may wait, or `WouldBlock` if not at all.
    #[inline]
    pub(super) fn patience(
        &self,
        fd: BorrowedFd<'_>,
        direction: Direction,
    ) -> io::Result<Option<Duration>> {
        if self.is_exposed() {
            return patience_from_kernel(fd, direction);
        }
        if self.nonblocking.load(Relaxed) {
            return Err(would_block());
        }
        let nanos = self.timeout(direction).load(Relaxed);
        Ok((nanos != 0).then(|| Duration::from_nanos(nanos)))
    }

    #[inline]
    fn timeout(&self, direction: Direction) -> &AtomicU64 {
        match direction {
            Direction::Read => &self.read_timeout,
            Direction::Write => &self.write_timeout,
        }
    }
}

fn patience_from_kernel(fd: BorrowedFd<'_>, direction: Direction) -> io::Result<Option<Duration>> {
    if sys::is_nonblocking(fd)? {
        return Err(would_block());
    }
    match direction {
        Direction::Read => sys::read_timeout(fd),
        Direction::Write => sys::write_timeout(fd),
    }
}
