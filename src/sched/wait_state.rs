//! The word that settles a wait: one compare-and-swap picks between waker, timer and cancellation.
//!
//! ```text
//!            begin              block_thread (an OS thread)
//! decided ----------> WAITING -------------------------------> ASLEEP
//!    ^                   |                                       |
//!    +------ claim ------+---------------------------------------+
//! ```
//!
//! Whoever claims a fiber has the right to run it, and must queue it. So a fiber that has begun a
//! wait always parks, unless the claim was its own. Whoever claims an `ASLEEP` thread must wake it.
//! A thread that was claimed before that finds out by itself.
//!
//! A waiter may be gone as soon as it is claimed. So it is claimed only through a record under a
//! lock, which it removes before it goes on, and the claim is the last access to it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::Deadline;
use crate::sys;

/// What ended a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Woken = 0,
    TimedOut = 1,
    Cancelled = 2,
}

const WAITING: u32 = 1 << 2;
const FIBER: u32 = 1 << 3;
const ASLEEP: u32 = 1 << 4;
const CANCELLABLE: u32 = 1 << 5;

/// What a successful claim found.
#[must_use]
#[derive(Debug, PartialEq)]
pub(super) enum Found {
    Fiber,
    AwakeThread,
    SleepingThread,
}

#[repr(transparent)]
pub(super) struct WaitState(AtomicU32);

impl WaitState {
    pub(super) const fn new() -> Self {
        Self(AtomicU32::new(Outcome::Woken as u32))
    }

    /// Starts a wait. Only the waiter calls this, before it leaves any record of itself.
    #[inline]
    pub(super) fn begin(&self, is_fiber: bool, is_cancellable: bool) {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        self.0.store(WAITING | flag(is_fiber, FIBER) | flag(is_cancellable, CANCELLABLE), Release);
    }

    /// Decides the wait, unless something else has.
    #[inline]
    pub(super) fn claim(&self, outcome: Outcome) -> Option<Found> {
        let open = if outcome == Outcome::Cancelled { CANCELLABLE } else { WAITING };
        let before = self
            .0
            .fetch_update(AcqRel, Acquire, |state| (state & open != 0).then_some(outcome as u32))
            .ok()?;
        Some(match before & (FIBER | ASLEEP) {
            FIBER => Found::Fiber,
            ASLEEP => Found::SleepingThread,
            _ => Found::AwakeThread,
        })
    }

    /// `claim`, without the locked instruction, for the only one who can end a fiber's wait.
    #[inline]
    pub(super) fn claim_unrivalled(&self) {
        self.0.store(Outcome::Woken as u32, Release);
    }

    /// Blocks the calling OS thread until the wait is decided, if need be by its deadline.
    pub(super) fn block_thread(&self, deadline: Deadline) {
        let fall_asleep = |state| (state & WAITING != 0).then_some(state | ASLEEP);
        if self.0.fetch_update(AcqRel, Acquire, fall_asleep).is_err() {
            return;
        }
        loop {
            let state = self.0.load(Acquire);
            if state & WAITING == 0 {
                return;
            }
            match deadline.remaining() {
                Some(left) if left.is_zero() => _ = self.claim(Outcome::TimedOut),
                left => sys::futex::wait(&self.0, state, left),
            }
        }
    }

    /// Wakes a thread that a claim found asleep. It may have left already.
    pub(super) fn wake_thread(state: *const Self) {
        sys::futex::wake(state.cast());
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.0.load(Acquire) & WAITING != 0
    }

    /// The outcome of a wait that has been decided.
    #[inline]
    pub(super) fn outcome(&self) -> Outcome {
        match self.0.load(Acquire) {
            0 => Outcome::Woken,
            1 => Outcome::TimedOut,
            _ => Outcome::Cancelled,
        }
    }
}
