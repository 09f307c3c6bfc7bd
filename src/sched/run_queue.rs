//! The fibers that wait for one carrier, in the order in which it takes them:
//!
//! 1. the run-next slot, for the fiber that the running one has just woken;
//! 2. Chase-Lev deques, which other carriers steal from;
//! 3. the lane's backlog.
//!
//! A crossbeam deque that resizes registers its caller's thread-locals with a collector that
//! scans all who have, which would be every fiber. So the deques form a ring, and none ever
//! holds more than it starts with room for.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::{array, iter};

use crossbeam_deque::{Steal, Stealer, Worker};

use super::idle::Bed;
use super::lane::Lane;
use super::task::{Runnable, Task};
use crate::sys::{self, os_thread::Probe};

const DEQUES: usize = 4;
/// crossbeam's smallest buffer.
const DEQUE_CAPACITY: usize = 64;

/// A count that one thread adds to, with no locked instruction, and any may read.
#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(super) fn add(&self, amount: u64) {
        self.0.store(self.get() + amount, Relaxed);
    }

    #[inline]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// What other threads see of a carrier.
#[repr(align(128))]
pub(super) struct Remote {
    /// Only the carrier fills it. Anyone may empty it.
    next: AtomicPtr<Task>,
    /// The id of the fiber that runs, or zero.
    pub(super) running: AtomicU64,
    /// How many more steps it takes before reading the clock. The monitor empties it.
    pub(super) fuel: AtomicU32,
    /// When it last read the clock.
    pub(super) time: AtomicU64,
    /// The nanoseconds that a step has taken lately.
    pub(super) pace: AtomicU64,
    /// Another carrier has taken over its lane.
    pub(super) is_replaced: AtomicBool,
    pub(super) switches: Counter,
    /// Fibers taken from behind the run-next slot.
    pub(super) turns: Counter,
    pub(super) spawns: Counter,
    pub(super) steals: Counter,
    stealers: [Stealer<Runnable>; DEQUES],
    pub(super) bed: Arc<Bed>,
    pub(super) probe: Probe,
}

/// Stealing registers the caller's thread-locals too, so only OS threads do it, on their own.
impl Remote {
    /// How many fibers are in the deques.
    pub(super) fn queued(&self) -> usize {
        self.stealers.iter().map(Stealer::len).sum()
    }

    #[inline]
    pub(super) fn has_next(&self) -> bool {
        !self.next.load(Relaxed).is_null()
    }

    #[inline]
    pub(super) fn take_next(&self) -> Option<Runnable> {
        if !self.has_next() {
            return None;
        }
        // SAFETY: the slot held a `Runnable`, and the swap gives it to us alone.
        NonNull::new(self.next.swap(ptr::null_mut(), Acquire))
            .map(|task| unsafe { Runnable::from_raw(task) })
    }

    /// Takes fibers from the deques, for as long as the iterator is advanced.
    pub(super) fn steal(&self) -> impl Iterator<Item = Runnable> {
        self.stealers.iter().flat_map(|stealer| iter::from_fn(|| settled(|| stealer.steal())))
    }

    pub(super) fn steal_all(&self) -> impl Iterator<Item = Runnable> {
        self.take_next().into_iter().chain(self.steal())
    }
}

/// Repeats a steal that lost a race.
pub(super) fn settled(steal: impl Fn() -> Steal<Runnable>) -> Option<Runnable> {
    iter::repeat_with(steal).find(|attempt| !attempt.is_retry())?.success()
}

/// The carrier's own end of its queue.
pub(super) struct RunQueue {
    pub(super) remote: Arc<Remote>,
    pub(super) lane: &'static Lane,
    deques: [Worker<Runnable>; DEQUES],
    /// The deques from `head` to `tail`, around the ring, are in use. The others are empty.
    head: Cell<usize>,
    tail: Cell<usize>,
}

impl RunQueue {
    pub(super) fn new(lane: &'static Lane) -> Self {
        let deques = array::from_fn(|_| Worker::new_fifo());
        let remote = Remote {
            next: AtomicPtr::default(),
            running: AtomicU64::new(0),
            fuel: AtomicU32::new(0),
            time: AtomicU64::new(0),
            pace: AtomicU64::new(u32::MAX.into()),
            is_replaced: AtomicBool::new(false),
            switches: Counter::default(),
            turns: Counter::default(),
            spawns: Counter::default(),
            steals: Counter::default(),
            stealers: deques.each_ref().map(Worker::stealer),
            bed: Arc::default(),
            probe: Probe::of_current_thread(),
        };
        Self { remote: Arc::new(remote), lane, deques, head: Cell::new(0), tail: Cell::new(0) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn len(&self) -> usize {
        usize::from(self.remote.has_next())
            + self.deques.iter().map(Worker::len).sum::<usize>()
            + self.lane.backlog_length()
    }

    /// Makes `fiber` the next to run. One that was to be goes to the back.
    #[inline]
    pub(super) fn push_next(&self, fiber: Runnable) {
        let fiber = fiber.as_ptr().as_ptr();
        if !self.remote.has_next() {
            self.remote.next.store(fiber, Release);
        } else if let Some(displaced) = NonNull::new(self.remote.next.swap(fiber, AcqRel)) {
            // SAFETY: the slot held a `Runnable`, and the swap gives it to us alone.
            self.push(unsafe { Runnable::from_raw(displaced) });
        }
    }

    #[inline(always)]
    pub(super) fn push(&self, fiber: Runnable) {
        if self.lane.backlog_length() > 0 {
            return self.push_to_backlog(fiber);
        }
        if let Err(fiber) = self.push_to_deque(fiber) {
            self.push_to_backlog(fiber);
        }
    }

    #[inline]
    pub(super) fn push_to_backlog(&self, fiber: Runnable) {
        self.lane.with_backlog(|backlog| backlog.push_back(fiber));
    }

    #[inline]
    fn push_to_deque(&self, fiber: Runnable) -> Result<(), Runnable> {
        let mut tail = self.tail.get() % DEQUES;
        if self.deques[tail].len() >= DEQUE_CAPACITY {
            tail = (tail + 1) % DEQUES;
            if tail == self.head.get() {
                return Err(fiber);
            }
            self.tail.set(tail);
        }
        self.deques[tail].push(fiber);
        Ok(())
    }

    /// The fiber that has waited longest. This never allocates.
    ///
    /// `warm` is shown fibers that will run soon, after so many others that they have left the cache.
    #[inline]
    pub(super) fn pop(&self, is_pinned: bool, warm: impl Fn(&Runnable)) -> Option<Runnable> {
        let fiber = self.pop_deque().or_else(|| self.pop_backlog(is_pinned, warm))?;
        self.remote.turns.add(1);
        Some(fiber)
    }

    #[inline]
    fn pop_deque(&self) -> Option<Runnable> {
        loop {
            let head = self.head.get() % DEQUES;
            let fiber = self.deques[head].pop();
            if fiber.is_some() || head == self.tail.get() {
                return fiber;
            }
            self.head.set((head + 1) % DEQUES);
        }
    }

    /// Also moves a batch on to the deques, which are empty.
    fn pop_backlog(&self, is_pinned: bool, warm: impl Fn(&Runnable)) -> Option<Runnable> {
        /// About as many fibers as a second-level cache holds.
        const WARM_CROWD: usize = 2048;
        const BATCH: usize = 32;

        if self.lane.backlog_length() == 0 {
            return None;
        }
        self.lane.with_backlog(|backlog| {
            let first = backlog.pop_front();
            let (fits, is_cold) =
                (backlog.len() <= DEQUES * DEQUE_CAPACITY / 2, backlog.len() > WARM_CROWD);
            if is_cold && first.as_ref().is_some_and(|fiber| fiber.stack().is_some()) {
                backlog
                    .range(BATCH..2 * BATCH)
                    .for_each(|fiber| sys::prefetch(fiber.as_ptr().as_ptr()));
            }
            // Only here can a new fiber be found by its joiner or, if pinned, by a thief.
            let may_move = |fiber: &mut Runnable| (fits && !is_pinned) || fiber.stack().is_some();
            let count = if fits { backlog.len() } else { BATCH };
            for fiber in iter::from_fn(|| backlog.pop_front_if(may_move)).take(count) {
                if is_cold {
                    warm(&fiber);
                }
                assert!(self.push_to_deque(fiber).is_ok(), "the deques were empty");
            }
            first
        })
    }

    /// Takes `task` out of the backlog if it has not started, and is near either end.
    #[inline]
    pub(super) fn take_unstarted(&self, task: NonNull<Task>) -> Option<Runnable> {
        const REACH: usize = 32;

        if self.lane.backlog_length() == 0 {
            return None;
        }
        self.lane.with_backlog(|backlog| {
            let is_wanted = |fiber: &Runnable| fiber.as_ptr() == task && fiber.stack().is_none();
            backlog.pop_front_if(|fiber| is_wanted(fiber)).or_else(|| {
                let from_end = backlog.iter().rev().take(REACH).position(is_wanted)?;
                backlog.remove(backlog.len() - 1 - from_end)
            })
        })
    }

    /// Empties the run-next slot and the deques.
    pub(super) fn drain(&self) -> impl Iterator<Item = Runnable> {
        self.remote.take_next().into_iter().chain(iter::from_fn(|| self.pop_deque()))
    }

    /// Leaves all that is queued here to the carrier that now drives the lane.
    #[cold]
    pub(super) fn hand_over(&self) {
        self.lane.send(self.drain());
    }
}
