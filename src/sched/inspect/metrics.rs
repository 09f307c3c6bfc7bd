//! The runtime in numbers.

use std::sync::atomic::Ordering::Relaxed;

use super::{State, for_each_live, live_runtime};
use crate::sched::stacks::{self, Class};
use crate::sched::{cooperate, threads};

/// The runtime's gauges and counters, from [`metrics`](crate::runtime::metrics).
///
/// The counters start with the process and never go down.
///
/// # Examples
/// ```
/// let before = fibers::runtime::metrics();
/// fibers::spawn(|| ()).join().unwrap();
/// assert_eq!(fibers::runtime::metrics().spawns - before.spawns, 1);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metrics {
    /// Fibers that are [`State::Running`].
    pub running: usize,
    /// Fibers that are [`State::Ready`].
    pub ready: usize,
    /// Fibers that are [`State::Waiting`].
    pub waiting: usize,
    /// Counts the fibers spawned.
    pub spawns: u64,
    /// Counts the times that a fiber was started or resumed.
    pub switches: u64,
    /// Counts the fibers that one carrier took from another.
    pub steals: u64,
    /// Counts the carriers that were replaced, because a fiber blocked or computed without parking.
    pub rescues: u64,
    /// Threads that run fibers, with the replaced ones whose fiber has yet to let go.
    pub carriers: usize,
    /// Threads that are making [`blocking`](crate::blocking) calls.
    pub pool_threads: usize,
    /// Carriers, pool threads, and the spare threads that are kept a few seconds for either use.
    pub threads: usize,
    /// The sum of the live fibers' stack sizes, in bytes. Only the pages touched take memory.
    pub stack_bytes: usize,
    /// The address space reserved for stacks, in use or not, in bytes.
    pub reserved_stack_bytes: usize,
}

impl Metrics {
    /// How many fibers are alive.
    #[must_use]
    pub fn fibers(&self) -> usize {
        self.running + self.ready + self.waiting
    }

    pub(crate) fn read() -> Self {
        let mut metrics = live_runtime().map_or_else(Self::default, |runtime| {
            let (carriers, counts) = runtime.carriers.census();
            Self {
                spawns: counts.spawns,
                switches: counts.switches,
                steals: counts.steals,
                rescues: runtime.carriers.rescues.load(Relaxed),
                carriers: carriers.len(),
                pool_threads: runtime.pool.workers(),
                threads: threads::count(),
                reserved_stack_bytes: stacks::reserved_bytes(),
                ..Self::default()
            }
        });
        for_each_live(|task, state| {
            match state {
                State::Running => metrics.running += 1,
                State::Ready => metrics.ready += 1,
                State::Waiting(_) => metrics.waiting += 1,
            }
            metrics.stack_bytes += task.class.map_or(0, Class::size);
            cooperate();
        });
        metrics
    }
}
