//! A carrier's sense of time.
//!
//! Reading the clock costs as much as a switch. So a carrier counts *steps*, which are switches and
//! calls that could have waited, and reads it just often enough to notice the end of a quantum.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::run_queue::Remote;
use crate::sys;

/// How long, in nanoseconds, a busy carrier goes without looking at timers and descriptors. It is
/// also the time slice of a fiber whose calls never have to wait.
const QUANTUM: u64 = 100_000;
/// The most steps between two readings of the clock.
const FULL_TANK: u32 = 128;

pub(super) struct Pacer {
    /// The quantum is over, so the next switch is to the carrier's own context.
    pub(super) has_chores: Cell<bool>,
    /// The run-next slot has had its turns, so the queue gets one.
    pub(super) streak_is_over: Cell<bool>,
    /// The fuel that there was at the last reading.
    tank: Cell<u32>,
    /// The nanoseconds that a step took, between the last two readings.
    pace: Cell<u64>,
    now: Cell<u64>,
    quantum_end: Cell<u64>,
    /// The count of switches when `slice_is_over` last saw it change, and the time then.
    slice: Cell<(u64, u64)>,
}

impl Pacer {
    pub(super) fn new() -> Self {
        Self {
            has_chores: Cell::new(true),
            streak_is_over: Cell::new(false),
            tank: Cell::new(1),
            pace: Cell::new(QUANTUM),
            now: Cell::new(0),
            quantum_end: Cell::new(0),
            slice: Cell::new((0, 0)),
        }
    }

    /// The time of the last reading.
    #[inline]
    pub(super) fn recent_time(&self) -> u64 {
        self.now.get()
    }

    /// Counts a step, and returns whether it read the clock.
    #[inline]
    pub(super) fn step(&self, carrier: &Remote) -> bool {
        let fuel = carrier.fuel.load(Relaxed);
        if fuel > 1 {
            carrier.fuel.store(fuel - 1, Relaxed);
        } else {
            self.refuel(carrier);
        }
        fuel <= 1
    }

    #[cold]
    fn refuel(&self, carrier: &Remote) {
        let now = sys::now();
        carrier.time.store(now, Relaxed);
        let pace = (now - self.now.replace(now)) / u64::from(self.tank.get());
        // An interrupt is enough to spoil one measurement.
        carrier.pace.store(pace.min(self.pace.replace(pace)), Relaxed);
        // Aim at a few readings a quantum, however long the steps take.
        let tank =
            ((QUANTUM / 4 / pace.max(1)) as u32).clamp(1, FULL_TANK.min(2 * self.tank.get()));
        self.tank.set(tank);
        carrier.fuel.store(tank, Relaxed);
        self.streak_is_over.set(true);
        if now >= self.quantum_end.get() || carrier.is_replaced.load(Relaxed) {
            self.has_chores.set(true);
        }
    }

    /// Reads the clock between steps. The time since the last reading does not count as theirs.
    pub(super) fn read_clock(&self, carrier: &Remote) -> u64 {
        let now = sys::now();
        carrier.time.store(now, Relaxed);
        self.now.set(now);
        self.tank.set(carrier.fuel.load(Relaxed).max(1));
        if now >= self.quantum_end.get() {
            self.has_chores.set(true);
        }
        now
    }

    pub(super) fn begin_quantum(&self) {
        self.quantum_end.set(self.now.get() + QUANTUM);
        self.has_chores.set(false);
    }

    /// Whether the running fiber has gone a whole quantum without a switch.
    pub(super) fn slice_is_over(&self, carrier: &Remote) -> bool {
        let (switches, now) = (carrier.switches.get(), self.now.get());
        match self.slice.get() {
            (seen, since) if seen == switches => now - since >= QUANTUM,
            _ => {
                self.slice.set((switches, now));
                false
            }
        }
    }

    /// Whether recent steps were so short that `count` more will be over before another carrier
    /// could wake up and help.
    pub(super) fn gets_through(&self, count: usize, carrier: &Remote) -> bool {
        (count as u64).saturating_mul(carrier.pace.load(Relaxed)) < QUANTUM / 2
    }
}
