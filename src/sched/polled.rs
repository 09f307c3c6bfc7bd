//! Makes a call that does not block behave like one that does.

use std::io::{self, ErrorKind};
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU8, AtomicU64};

use super::reactor::{Direction, Source};
use super::{
    Deadline, Outcome, Reason, Wait, cancellation_error, check_cancelled, cooperate, local, region,
    runtime,
};
use crate::sys::poller::is_edge_triggered;
use crate::sys::{self, Direct};

/// Whether a wait for a descriptor must go through [`Polled`]: on a fiber, so that it parks, and
/// in a region, so that it can be cancelled.
#[inline]
pub(crate) fn waits_in_reactor() -> bool {
    local::is_fiber() || (region::is_inside() && !runtime::is_forked())
}

/// No count of events has this value.
const NOT_DRAINED: u64 = u64::MAX;

/// The count of events in one direction, from before an attempt.
pub(crate) struct Attempted {
    direction: Direction,
    seen: u32,
}

/// A descriptor that is registered with the reactor from its first wait until it is dropped.
pub(crate) struct Polled<T: AsFd> {
    inner: T,
    /// A bit for each direction that is registered.
    directions: AtomicU8,
    /// The count of read events before a read that left nothing behind.
    drained_at: AtomicU64,
}

impl<T: AsFd> Polled<T> {
    pub(crate) const fn new(inner: T) -> Self {
        Self { inner, directions: AtomicU8::new(0), drained_at: AtomicU64::new(NOT_DRAINED) }
    }

    #[inline]
    pub(crate) fn get(&self) -> &T {
        &self.inner
    }

    pub(crate) fn into_inner(self) -> T {
        let mut this = ManuallyDrop::new(self);
        this.deregister();
        // SAFETY: `this` is never dropped, so this is the only owner.
        unsafe { (&raw const this.inner).read() }
    }

    /// Repeats `attempt` while it gives `WouldBlock`, and waits for readiness in between.
    ///
    /// `limit` is called just before the first wait. It gives the deadline, or an error to return
    /// instead of waiting.
    #[inline]
    pub(crate) fn drive<R>(
        &self,
        direction: Direction,
        reason: Reason,
        limit: impl FnOnce() -> io::Result<Deadline>,
        mut attempt: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        self.retry(direction, reason, limit, NOT_DRAINED, |_| attempt())
    }

    /// `drive` for reads of a stream socket, which skips the call that would only find it drained.
    ///
    /// `attempt` gives a count, and whether the read was short for no reason that it can see. Then
    /// the socket is drained, unless urgent data, a hang-up or an error cut the read short. Each of
    /// those has raised an event, which is either remembered or still to come.
    #[inline]
    pub(crate) fn drive_stream_read(
        &self,
        limit: impl FnOnce() -> io::Result<Deadline>,
        mut attempt: impl FnMut() -> io::Result<(usize, bool)>,
    ) -> io::Result<usize> {
        self.retry(Direction::Read, Reason::Read, limit, self.drained_at.load(Relaxed), |seen| {
            let result = attempt();
            let is_short = matches!(result, Ok((1.., true)));
            self.drained_at.store(if is_short { seen.into() } else { NOT_DRAINED }, Relaxed);
            result.map(|(count, _)| count)
        })
    }

    /// Notes how things stand before an attempt that [`resume`](Self::resume) may follow.
    #[inline]
    #[cfg_attr(not(feature = "intercept"), allow(dead_code))]
    pub(crate) fn before_attempt(&self, direction: Direction) -> Attempted {
        Attempted { direction, seen: Source::events_of(self.fd(), direction) }
    }

    /// The rest of [`drive`](Self::drive), for a descriptor that is lent for one call.
    ///
    /// An `identity` is a number that no other open file has had. With one, the registration is
    /// left for the next call on the same file.
    #[inline]
    #[cfg_attr(not(feature = "intercept"), allow(dead_code))]
    pub(crate) fn resume<R>(
        &self,
        Attempted { direction, seen }: Attempted,
        identity: Option<NonZeroU64>,
        (reason, deadline): (Reason, Deadline),
        mut attempt: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        let source = Source::of(self.fd());
        source.register(self.fd(), direction, identity, || self.add(direction))?;
        self.wait_and_retry(source, direction, seen, (reason, deadline), |_| attempt())
    }

    #[inline]
    fn retry<R>(
        &self,
        direction: Direction,
        reason: Reason,
        limit: impl FnOnce() -> io::Result<Deadline>,
        drained_at: u64,
        mut attempt: impl FnMut(u32) -> io::Result<R>,
    ) -> io::Result<R> {
        let mut attempt = |seen| Direct::during(|| attempt(seen));
        cooperate();
        check_cancelled()?;
        let source = Source::of(self.fd());
        let seen = source.events(direction);
        let skips = drained_at == u64::from(seen) && !source.was_irregular();
        if !skips {
            let result = attempt(seen);
            if !would_block(&result) {
                return result;
            }
        }
        let deadline = match limit() {
            Ok(deadline) => deadline,
            Err(_) if skips => return attempt(seen),
            Err(error) => return Err(error),
        };
        self.register(source, direction)?;
        self.wait_and_retry(source, direction, seen, (reason, deadline), attempt)
    }

    #[inline]
    fn wait_and_retry<R>(
        &self,
        source: &Source,
        direction: Direction,
        mut seen: u32,
        (reason, deadline): (Reason, Deadline),
        mut attempt: impl FnMut(u32) -> io::Result<R>,
    ) -> io::Result<R> {
        loop {
            let outcome =
                source.wait(direction, seen, Wait::new(reason).until(deadline).cancellable());
            if outcome == Outcome::Cancelled {
                return Err(cancellation_error());
            }
            // After a time-out too, since an event may not have been collected yet.
            seen = source.events(direction);
            let result = attempt(seen);
            if !would_block(&result) {
                if direction == Direction::Read {
                    source.wake_next_reader();
                }
                return result;
            }
            // Even if we give up now, others may be waiting behind us.
            if !is_edge_triggered() {
                self.register(source, direction)?;
            }
            if outcome == Outcome::TimedOut || deadline.has_passed() {
                return Err(sys::would_block());
            }
        }
    }

    #[inline]
    fn register(&self, source: &Source, direction: Direction) -> io::Result<()> {
        if self.directions.load(Acquire) & 1 << direction as u8 != 0 && is_edge_triggered() {
            return Ok(());
        }
        source.register(self.fd(), direction, None, || self.add(direction))
    }

    /// Records a direction as registered. Returns whether it is the first.
    fn add(&self, direction: Direction) -> bool {
        self.directions.fetch_or(1 << direction as u8, AcqRel) == 0
    }

    fn deregister(&mut self) {
        // The child of a `fork` shares the poller with its parent, which still wants the events.
        if *self.directions.get_mut() != 0 && !runtime::is_forked() {
            Source::of(self.fd()).deregister(self.fd());
        }
    }

    #[inline]
    fn fd(&self) -> RawFd {
        self.inner.as_fd().as_raw_fd()
    }
}

pub(crate) fn would_block<R>(result: &io::Result<R>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

impl<T: AsFd> Drop for Polled<T> {
    fn drop(&mut self) {
        self.deregister();
    }
}
