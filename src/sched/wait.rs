//! The one way to wait, for fibers and OS threads alike.

use std::ptr::NonNull;

use super::carrier::{Leave, Running};
use super::task::Runnable;
use super::wait_state::{Found, Outcome, WaitState};
use super::wakeup::Wakeup;
use super::{Deadline, local, region, runtime};
use crate::sys;

/// What a wait is for, as a dump shows it.
///
/// # Examples
/// ```
/// use fibers::runtime::{self, Reason, State};
///
/// let dump = runtime::dump();
/// let locked_out = dump.fibers().filter(|fiber| fiber.state() == State::Waiting(Reason::Mutex));
/// assert_eq!(locked_out.count(), 0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u8)]
pub enum Reason {
    /// The lock of a [`Mutex`](crate::sync::Mutex).
    Mutex,
    /// A notification on a [`Condvar`](crate::sync::Condvar).
    Condvar,
    /// Either lock of an [`RwLock`](crate::sync::RwLock).
    RwLock,
    /// The others at a [`Barrier`](crate::sync::Barrier).
    Barrier,
    /// The initialisation of a `Once`, `OnceLock` or `LazyLock`.
    Once,
    /// A permit of a [`Semaphore`](crate::sync::Semaphore).
    Semaphore,
    /// Room in a channel.
    ChannelSend,
    /// A message on a channel.
    ChannelRecv,
    /// A message on any of several channels.
    Select,
    /// The end of a fiber.
    Join,
    /// The end of the fibers in its [`scope`](crate::thread::scope).
    Scope,
    /// An [`unpark`](crate::thread::Thread::unpark).
    Park,
    /// The end of a sleep.
    Sleep,
    /// Data to read.
    Read,
    /// Room to write.
    Write,
    /// An incoming connection.
    Accept,
    /// An outgoing connection.
    Connect,
    /// The exit of a child process.
    Child,
    /// The readiness of a descriptor.
    Descriptor,
    /// A call on the pool: [`blocking`](crate::blocking), a file operation or a name look-up.
    Blocking,
    /// The future in [`block_on`](crate::block_on).
    Future,
    /// A wake on a futex.
    Futex,
}

/// The terms of a wait.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    reason: Reason,
    deadline: Deadline,
    cancellable: bool,
}

impl Wait {
    #[inline]
    pub(crate) const fn new(reason: Reason) -> Self {
        Self { reason, deadline: Deadline::NEVER, cancellable: false }
    }

    #[inline]
    pub(crate) const fn until(self, deadline: Deadline) -> Self {
        Self { deadline, ..self }
    }

    /// Lets the end of the caller's region end the wait too.
    #[inline]
    pub(crate) const fn cancellable(self) -> Self {
        Self { cancellable: true, ..self }
    }

    /// Opens the wait. The caller then leaves its `waiter` where a waker will find it, and blocks.
    #[inline]
    pub(super) fn begin(self) -> Waiting {
        let running = local::running();
        let waiter = Waiter::of(running.as_ref());
        let terms = Self { cancellable: self.cancellable && region::is_inside(), ..self };
        // SAFETY: it is the caller's own state.
        unsafe { waiter.0.as_ref() }.begin(running.is_some(), terms.cancellable);
        Waiting { terms, waiter, running }
    }
}

/// A wait that has begun.
#[must_use]
pub(super) struct Waiting {
    terms: Wait,
    pub(super) waiter: Waiter,
    running: Option<Running>,
}

impl Waiting {
    /// Whether this is a fiber's wait that neither a timer nor a token can end.
    #[inline]
    pub(super) fn has_one_way_out(&self) -> bool {
        self.running.is_some() && self.terms.deadline == Deadline::NEVER && !self.terms.cancellable
    }

    /// Parks the fiber or blocks the thread until the wait is decided.
    #[inline(always)]
    pub(super) fn block(self) -> Outcome {
        let Self { terms, waiter, running } = self;
        // SAFETY: it is the caller's own state.
        let state = unsafe { waiter.0.as_ref() };
        let region_ends =
            if terms.cancellable { region::end_for_waiter() } else { Some(Deadline::NEVER) };
        let Some(region_ends) = region_ends else {
            if let (None, Some(running)) = (state.claim(Outcome::Cancelled), running) {
                park_for_claimant(running, terms.reason);
            }
            return state.outcome();
        };
        let deadline = terms.deadline.min(region_ends);
        match running {
            Some(running) if deadline == Deadline::NEVER => running.park(terms.reason),
            Some(running) => park_until(running, waiter, terms.reason, deadline),
            None => local::as_waiting(terms.reason, || state.block_thread(deadline)),
        }
        match state.outcome() {
            Outcome::TimedOut if region_ends < terms.deadline => Outcome::Cancelled,
            outcome => outcome,
        }
    }
}

/// Someone else has claimed the fiber, and will queue it.
#[cold]
fn park_for_claimant(running: Running, reason: Reason) {
    running.park(reason);
}

fn park_until(running: Running, waiter: Waiter, reason: Reason, deadline: Deadline) {
    let (carrier, task) = (running.carrier, running.task());
    // Other waits mostly end by something else, on any lane.
    let host = carrier.host.get().filter(|_| reason == Reason::Sleep);
    // SAFETY: the timer is gone before this returns: it has fired, or we remove it.
    let ticket = unsafe {
        host.and_then(|lane| lane.timers.insert_later(deadline, waiter))
            .unwrap_or_else(|| carrier.queue.lane.timers.insert(deadline, waiter))
    };
    running.park(reason);
    if task.wait.outcome() != Outcome::TimedOut {
        ticket.remove();
    }
}

impl Running {
    /// Inlined up to the API, since each return after a switch may be mispredicted.
    #[inline(always)]
    fn park(self, reason: Reason) {
        let next = self.carrier.successor();
        self.task().note_wait(reason, self.carrier.recent_time());
        self.suspend(Leave::Park, next);
    }
}

/// Waits for nothing but the deadline or cancellation.
pub(crate) fn sleep(wait: Wait) -> Outcome {
    wait.begin().block()
}

/// The address of a fiber's or a thread's `WaitState`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Waiter(NonNull<WaitState>);

// SAFETY: the state is atomic, and using the address is unsafe.
unsafe impl Send for Waiter {}

impl Waiter {
    #[cfg(test)]
    pub(super) fn at(state: &WaitState) -> Self {
        Self(state.into())
    }
    #[inline]
    pub(super) fn of(running: Option<&Running>) -> Self {
        // A task starts with its state, so `claim` can find the one from the other.
        Self(running.map_or_else(local::thread_wait_state, |running| running.fiber.cast()))
    }

    #[inline]
    pub(super) fn prefetch(self) {
        sys::prefetch(self.0.as_ptr());
    }

    /// Ends the wait of a fiber that has [one way out](Waiting::has_one_way_out).
    ///
    /// # Safety
    /// The caller is that way, and uses it once.
    #[inline]
    pub(super) unsafe fn claim_unrivalled(self) -> Option<Wakeup> {
        // SAFETY: the fiber exists until its wait has ended, which makes it ours.
        unsafe {
            self.0.as_ref().claim_unrivalled();
            self.into_claimed_fiber()
        }
    }

    /// Decides the waiter's wait, unless something else has.
    ///
    /// # Safety
    /// The waiter still exists. It may not, once this has succeeded.
    #[inline]
    pub(super) unsafe fn claim(self, outcome: Outcome) -> Option<Wakeup> {
        // SAFETY: it exists, and a fiber is ours by the claim.
        unsafe {
            match self.0.as_ref().claim(outcome)? {
                Found::Fiber => self.into_claimed_fiber(),
                Found::AwakeThread => Some(Wakeup::Needless),
                Found::SleepingThread => Some(Wakeup::Thread(self.0)),
            }
        }
    }

    /// # Safety
    /// The waiter is a fiber, which the caller has just claimed.
    #[inline]
    unsafe fn into_claimed_fiber(self) -> Option<Wakeup> {
        // The child of a `fork` lacks that fiber, so a wake-up should go to the next waiter.
        // SAFETY: the claim gave the right to run it.
        (!runtime::is_forked()).then(|| Wakeup::Fiber(unsafe { Runnable::from_raw(self.0.cast()) }))
    }
}
