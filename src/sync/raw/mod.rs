//! The locking algorithms, without data or poisoning, and the waiting policy that they share.
//!
//! A free lock goes to whoever asks first, even past sleeping waiters: that is much faster than
//! taking turns. But a fiber that unlocks and locks again does so before the waiter it woke can
//! run, every time. So a waiter that has run out of patience reserves the lock.

mod mutex;
mod rwlock;

use std::hint;
use std::time::Duration;

use crate::sched::{self, Deadline};
use crate::sys;

pub(super) use mutex::RawMutex;
pub(super) use rwlock::RawRwLock;

/// How long a waiter lets others overtake it.
#[derive(Default)]
struct Patience(Option<Deadline>);

impl Patience {
    const OF_FIBER: Duration = Duration::from_micros(500);
    /// Longer, since the lock stands idle while the kernel wakes a thread that was handed it.
    const OF_THREAD: Duration = Duration::from_millis(20);

    /// The first call starts the clock.
    fn has_run_out(&mut self) -> bool {
        match self.0 {
            Some(deadline) => deadline.has_passed(),
            None => {
                let limit = if sched::is_fiber() { Self::OF_FIBER } else { Self::OF_THREAD };
                self.0 = Some(Deadline::after(limit));
                false
            }
        }
    }
}

/// Polls `done` for less time than an OS thread needs to sleep and wake. Returns whether it held.
///
/// A fiber does not poll: parking is cheap, and what it waits for may need its carrier. Nor does
/// a thread on the only CPU.
#[inline]
pub(super) fn spin_until(mut done: impl FnMut() -> bool) -> bool {
    // The pauses grow, so that the other side gets on with its work undisturbed.
    const PAUSES: [u8; 4] = [16, 16, 32, 64];
    !sched::is_fiber()
        && sys::os_thread::has_several_cpus()
        && PAUSES.iter().any(|&pauses| {
            (0..pauses).for_each(|_| hint::spin_loop());
            done()
        })
}
