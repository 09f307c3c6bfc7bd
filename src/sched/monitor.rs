//! The thread that replaces stuck carriers, grows the pool and has stacks trimmed.
//!
//! Code that never reaches the runtime keeps its carrier's thread, and the kernel shares out the
//! CPUs. A new carrier takes over the lane, with all that was queued behind that code.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::lane::Lane;
use super::run_queue::Remote;
use super::runtime::Runtime;
use super::{
    Deadline, carrier, drive, idle, intercepted, mishap, pool, reactor, registry, stacks, threads,
};
use crate::sys;

// Times are in nanoseconds.

pub(super) const TICK: u64 = 1_000_000;
/// After one fiber that blocks its carrier, the next in the queue often does too.
const HASTY_TICK: u64 = 100_000;
/// A look costs a busy CPU tens of microseconds, so they are rarer once all has long been well.
const CALM_TICK: u64 = 4_000_000;
const CALM_AFTER: u64 = 100_000_000;
/// The CPU time for which a fiber may keep the others from its lane.
pub(super) const COMPUTING_LIMIT: u64 = 8_000_000;
const TRIM_INTERVAL: u64 = 1_000_000_000;

static IS_ASLEEP: CachePadded<AtomicU32> = CachePadded::new(AtomicU32::new(0));

/// Wakes the monitor. A carrier calls this when it is no longer asleep.
#[inline]
pub(super) fn notice_activity() {
    fence(SeqCst);
    if IS_ASLEEP.load(Relaxed) == 1 && IS_ASLEEP.swap(0, Relaxed) == 1 {
        sys::futex::wake(&*IS_ASLEEP);
    }
}

pub(super) fn run(runtime: &'static Runtime) {
    let _abort = threads::AbortOnUnwind;
    let mut watches: Vec<_> = runtime.lanes.iter().map(|lane| Watch::new(lane)).collect();
    let mut pool = pool::Supervisor::new(&runtime.pool);
    let (mut trim_at, mut hasty_until, mut troubled_at) =
        (sys::now() + TRIM_INTERVAL, 0, sys::now());
    loop {
        intercepted::deliver_deferred_wakes();
        let now = sys::now();
        let mut worst = if pool.tick(runtime, now) { Status::Lagging } else { Status::Quiet };
        for watch in &mut watches {
            worst = worst.max(watch.tick(runtime, now));
        }
        if worst >= Status::Lagging {
            troubled_at = now;
        }
        if worst == Status::Rescued(Stall::Blocked) {
            hasty_until = now + TICK;
        }
        if now >= trim_at {
            trim_at = now + TRIM_INTERVAL;
            start_trim();
        }
        if worst != Status::Quiet {
            let tick = if now < hasty_until {
                HASTY_TICK
            } else if worst == Status::Suspect || now < troubled_at + CALM_AFTER {
                TICK
            } else {
                CALM_TICK
            };
            sys::futex::wait(&IS_ASLEEP, 0, Some(Duration::from_nanos(tick)));
        } else {
            IS_ASLEEP.store(1, Relaxed);
            // Pairs with `notice_activity`: a carrier sees that we sleep, or we see that it does not.
            fence(SeqCst);
            // The pool comes after the lanes: a carrier may have queued a job on its way to sleep.
            if watches.iter().all(Watch::is_quiet)
                && !runtime.pool.has_queued()
                && !intercepted::has_deferred_wakes()
            {
                let until = if stacks::any_warm() { Deadline(trim_at) } else { Deadline::NEVER };
                sys::futex::wait(&IS_ASLEEP, 1, until.remaining());
            }
            IS_ASLEEP.store(0, Relaxed);
        }
    }
}

/// After a spike a trim takes seconds, so it gets a thread of its own.
fn start_trim() {
    static IS_TRIMMING: AtomicBool = AtomicBool::new(false);
    fn trim() {
        stacks::trim();
        IS_TRIMMING.store(false, SeqCst);
    }
    if IS_TRIMMING.swap(true, SeqCst) {
        return;
    }
    if !stacks::many_are_cold()
        || std::thread::Builder::new().name("fibers-trim".into()).spawn(trim).is_err()
    {
        trim();
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stall {
    Computing,
    Blocked,
}

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Quiet,
    Active,
    /// Its carrier has made no step for a while, perhaps only for want of a CPU.
    Suspect,
    /// Its carrier computes for long, or cannot be replaced.
    Lagging,
    Rescued(Stall),
}

/// One look at a carrier that was running a fiber.
#[derive(Clone, Copy)]
struct Sample {
    at: u64,
    cpu_time: u64,
    /// The CPU time at the first look that found this same turn of a fiber.
    cpu_time_at_switch: u64,
}

/// What the monitor remembers of one lane.
struct Watch {
    lane: &'static Lane,
    switches: u64,
    sample: Option<Sample>,
    /// The carrier for which a replacement is on its way.
    leaving: Option<Arc<Remote>>,
    /// The carrier that the last tick found replaced.
    replaced: Option<Arc<Remote>>,
}

impl Watch {
    fn new(lane: &'static Lane) -> Self {
        Self { lane, switches: 0, sample: None, leaving: None, replaced: None }
    }

    fn is_quiet(&self) -> bool {
        self.lane
            .driver()
            .is_none_or(|driver| driver.bed.is_occupied() && driver.switches.get() == self.switches)
    }

    fn tick(&mut self, runtime: &'static Runtime, now: u64) -> Status {
        // It may have queued a fiber or a timer just as it was replaced. See `hand_over_if_replaced`.
        if let Some(replaced) = self.replaced.take() {
            self.lane.send(replaced.steal_all());
        }
        if self.leaving.is_some() {
            self.replaced = self.leaving.take_if(|leaving| leaving.is_replaced.load(SeqCst));
            if self.replaced.is_none() {
                return Status::Active;
            }
        }
        let previous = self.sample.take();
        let Some(driver) = self.lane.driver().filter(|_| !self.is_quiet()) else {
            return if self.replaced.is_some() { Status::Active } else { Status::Quiet };
        };
        let switches = driver.switches.get();
        let has_switched = std::mem::replace(&mut self.switches, switches) != switches;
        let fiber = driver.running.load(Relaxed);
        // Its steps may have become far slower than the pace that it last measured.
        driver.fuel.store(0, Relaxed);
        if fiber == 0 {
            return Status::Active;
        }

        let cpu_time = driver.probe.cpu_time();
        let cpu_time_at_switch =
            previous.filter(|_| !has_switched).map_or(cpu_time, |sample| sample.cpu_time_at_switch);
        self.sample = Some(Sample { at: now, cpu_time, cpu_time_at_switch });
        let is_slow = !has_switched || now.saturating_sub(driver.time.load(Relaxed)) >= TICK;
        let mut status = if is_slow { Status::Suspect } else { Status::Active };
        let Some(previous) = previous else { return status };
        let mostly_off_cpu = cpu_time.saturating_sub(previous.cpu_time) < (now - previous.at) / 2;
        if is_slow {
            self.call_for_help(runtime, &driver, now);
        }
        if !has_switched && !mostly_off_cpu {
            status = Status::Lagging;
        }
        // Pinned fibers cannot follow their lane to another thread.
        if runtime.is_pinned() {
            return status;
        }

        // Only CPU time counts as computing, and only the kernel's word as blocked, so that a
        // carrier that waits for a CPU on a busy host is left alone.
        let holds_others_up = !has_switched || self.has_queued(&driver);
        let stall = if cpu_time.saturating_sub(cpu_time_at_switch) >= COMPUTING_LIMIT {
            Stall::Computing
        } else if mostly_off_cpu
            && holds_others_up
            && driver.probe.is_blocked()
            && !driver.bed.is_occupied()
        {
            Stall::Blocked
        } else {
            return status;
        };
        self.rescue(runtime, driver, fiber, stall)
    }

    fn has_queued(&self, driver: &Remote) -> bool {
        driver.has_next() || driver.queued() + self.lane.backlog_length() > 0
    }

    /// Has idle carriers see to what a slow fiber keeps its own from.
    fn call_for_help(&self, runtime: &Runtime, driver: &Remote, now: u64) {
        self.lane.timers.fire(now, carrier::send_away);
        let is_unpolled = reactor::is_in_use() && !idle::poller_is_taken();
        if is_unpolled || self.has_queued(driver) || !runtime.injector.is_empty() {
            idle::offer_injected();
        }
    }

    fn rescue(
        &mut self,
        runtime: &'static Runtime,
        stuck: Arc<Remote>,
        fiber: u64,
        stall: Stall,
    ) -> Status {
        let doing = match stall {
            Stall::Blocked => "blocked in a call that does not park",
            Stall::Computing => "computing without a pause",
        };
        let lane = self.lane;
        if let Err(refusal) =
            threads::assign(runtime, Box::new(move |own| drive::drive(runtime, lane, own)))
        {
            refusal.report(runtime, &format!("a fiber is {doing}"));
            return Status::Lagging;
        }
        runtime.carriers.rescues.fetch_add(1, Relaxed);
        (self.leaving, self.sample) = (Some(stuck), None);
        if runtime.logs_stalls {
            registry::for_each(|task| {
                if task.id == fiber {
                    sys::report(format_args!(
                        "{} is {doing}, so its carrier was replaced",
                        mishap::Named(task)
                    ));
                }
            });
        }
        Status::Rescued(stall)
    }
}
