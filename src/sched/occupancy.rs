//! Whether a fiber's stack is free for a carrier to switch to.
//!
//! A fiber can be woken and queued as soon as its wait has begun, while it is still on its way off
//! its stack. And a dump may be reading the stack of a fiber that waits. Both are rare and brief,
//! so the carrier that takes the fiber checks, and a wait needs no locked instruction for either.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::thread;

use super::wait_state::WaitState;
use crate::sys;

pub(super) struct Occupancy {
    /// Written by the carriers that switch to the fiber and away from it.
    is_entered: AtomicBool,
    is_held: AtomicBool,
}

impl Occupancy {
    pub(super) const fn new() -> Self {
        Self { is_entered: AtomicBool::new(false), is_held: AtomicBool::new(false) }
    }

    /// Whether the fiber has left its stack, so that its saved context may be read.
    #[inline]
    pub(super) fn is_vacant(&self) -> bool {
        !self.is_entered.load(Acquire)
    }

    /// Whether the caller, who has claimed the fiber or taken it from a queue, may `enter`.
    #[inline]
    pub(super) fn is_free(&self) -> bool {
        // Pairs with `while_held`: we see the hold, or the holder sees that the wait is decided.
        // No queue that thieves share gives up a fiber without a locked instruction.
        sys::fence_after_locked_instruction();
        self.is_vacant() && !self.is_held.load(Acquire)
    }

    #[inline]
    pub(super) fn enter(&self) {
        self.is_entered.store(true, Relaxed);
    }

    /// For a fiber that waits, this is its carrier's last access to it.
    #[inline]
    pub(super) fn leave(&self) {
        self.is_entered.store(false, Release);
    }

    /// Keeps the fiber off its stack during `look`, if it is in a `wait`.
    pub(super) fn while_held<T>(&self, wait: &WaitState, look: impl FnOnce() -> T) -> Option<T> {
        while self.is_held.swap(true, Acquire) {
            thread::yield_now();
        }
        fence(SeqCst);
        let seen = loop {
            match wait.is_waiting() {
                false => break None,
                true if self.is_vacant() => break Some(look()),
                true => thread::yield_now(),
            }
        };
        self.is_held.store(false, Release);
        seen
    }
}
