//! The pool: OS threads that make the calls which cannot be polled.
//!
//! Each lane has a desk of its own, so that lanes share nothing while workers are at hand. A worker
//! stays at one desk for as long as that has jobs.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crossbeam_utils::CachePadded;

use super::blocking::Loan;
use super::monitor::{COMPUTING_LIMIT, TICK};
use super::runtime::Runtime;
use super::threads::{self, Refusal};
use super::{SpinLock, linger};
use crate::sys;
use crate::sys::os_thread::Probe;
use crate::sys::tls::ThreadPointer;

pub(super) struct Pool {
    desks: Box<[CachePadded<Desk>]>,
    workers: CachePadded<AtomicUsize>,
    /// A desk was refused a thread, so the workers go round all desks.
    is_short_handed: AtomicBool,
}

#[derive(Default)]
struct Desk {
    state: SpinLock<State>,
    /// The length of the queue, to read without the lock.
    queued: AtomicUsize,
}

#[derive(Default)]
struct State {
    /// Each job, and when it came.
    queue: VecDeque<(Loan, u64)>,
    workers: usize,
    /// Workers that will look at the queue before they do anything else.
    available: usize,
    /// The worker that most recently took a job, and how many have been taken.
    latest: Option<Probe>,
    taken: u64,
}

impl Desk {
    fn with<T>(&self, f: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = f(&mut state);
        self.queued.store(state.queue.len(), Relaxed);
        result
    }

    fn has_jobs(&self) -> bool {
        self.queued.load(Relaxed) > 0
    }

    fn add_worker(&self) {
        self.with(|state| {
            (state.workers, state.available) = (state.workers + 1, state.available + 1)
        });
    }

    /// Gives an available worker its next job. Without one, it no longer belongs to the desk.
    fn take(&self, worker: Probe) -> Option<Loan> {
        self.with(|state| {
            state.available -= 1;
            let Some((loan, _)) = state.queue.pop_front() else {
                state.workers -= 1;
                state.queue.shrink_to(64);
                return None;
            };
            (state.latest, state.taken) = (Some(worker), state.taken + 1);
            Some(loan)
        })
    }
}

impl Pool {
    pub(super) fn new(lanes: usize) -> Self {
        Self {
            desks: (0..lanes).map(|_| CachePadded::default()).collect(),
            workers: CachePadded::default(),
            is_short_handed: AtomicBool::new(false),
        }
    }

    pub(super) fn workers(&self) -> usize {
        self.workers.load(Relaxed)
    }

    pub(super) fn has_queued(&self) -> bool {
        self.desks.iter().any(|desk| !desk.state.lock().queue.is_empty())
    }

    /// The first lane after `lane`, going round, whose desk has jobs.
    fn next_with_jobs(&self, lane: usize) -> Option<usize> {
        (lane + 1..self.desks.len()).chain(0..=lane).find(|&next| self.desks[next].has_jobs())
    }
}

/// Queues a job of `lane`. Call it in a carrier's own context.
pub(super) fn submit(runtime: &'static Runtime, lane: usize, loan: Loan, now: u64) {
    let pool = &runtime.pool;
    let (is_covered, is_deserted) = pool.desks[lane].with(|state| {
        state.queue.push_back((loan, now));
        (state.queue.len() <= state.available, state.workers == 0)
    });
    // Beyond a few threads, only the monitor adds new ones, for jobs that really wait.
    if !is_covered && (is_deserted || pool.workers() < 2 + pool.desks.len() || threads::has_spare())
    {
        hire(runtime, lane);
    }
}

fn hire(runtime: &'static Runtime, lane: usize) {
    let (pool, desk) = (&runtime.pool, &runtime.pool.desks[lane]);
    pool.workers.fetch_add(1, Relaxed);
    desk.add_worker();
    let duty = Box::new(move |own| work(runtime, lane, own));
    let Err(refusal) = threads::assign(runtime, duty) else { return };
    refusal.report(runtime, "every pool thread is in a blocking call");

    pool.is_short_handed.store(true, Relaxed);
    let has_workers = pool.workers.fetch_sub(1, Relaxed) > 1;
    // Blocking a carrier is better than waiting for a thread that may never come.
    let gives_up = !has_workers || matches!(refusal, Refusal::System(_));
    let unrun = desk.with(|state| {
        (state.workers, state.available) = (state.workers - 1, state.available - 1);
        state.queue.pop_front_if(|_| gives_up)
    });
    if let Some((loan, _)) = unrun {
        loan.end(&runtime.lanes[lane]);
    }
}

fn work(runtime: &'static Runtime, mut lane: usize, own: Option<ThreadPointer>) {
    let (pool, probe) = (&runtime.pool, Probe::of_current_thread());
    loop {
        serve(runtime, lane, probe, own);
        let Some(next) = pool.next_with_jobs(lane) else { break };
        pool.desks[next].add_worker();
        lane = next;
    }
    pool.workers.fetch_sub(1, Relaxed);
}

/// Runs the jobs of a desk at which the caller is available, and then leaves that desk.
fn serve(runtime: &Runtime, lane: usize, probe: Probe, own: Option<ThreadPointer>) {
    let (pool, desk) = (&runtime.pool, &runtime.pool.desks[lane]);
    while let Some(mut loan) = desk.take(probe) {
        loan.run(own);
        let stays = !pool.is_short_handed.load(Relaxed);
        desk.with(|state| if stays { state.available += 1 } else { state.workers -= 1 });
        loan.end(&runtime.lanes[lane]);
        if !stays {
            return;
        }
        // The fiber that we have just woken may be back at once, and may need our CPU for that.
        linger::until(sys::now(), || desk.has_jobs());
    }
}

/// The monitor's memory of the pool.
pub(super) struct Supervisor {
    /// For each desk, a count of jobs taken, and the latest worker's CPU time when we first saw it.
    marks: Vec<(u64, u64)>,
}

impl Supervisor {
    pub(super) fn new(pool: &Pool) -> Self {
        Self { marks: vec![(0, 0); pool.desks.len()] }
    }

    /// Adds workers where jobs wait behind others that are stuck. Returns whether any are queued.
    pub(super) fn tick(&mut self, runtime: &'static Runtime, now: u64) -> bool {
        let pool = &runtime.pool;
        for (lane, (desk, mark)) in pool.desks.iter().zip(&mut self.marks).enumerate() {
            if desk.has_jobs() {
                (0..workers_wanted(desk, mark, now)).for_each(|_| hire(runtime, lane));
            }
        }
        let has_queued = pool.next_with_jobs(0).is_some();
        if !has_queued && pool.is_short_handed.load(Relaxed) {
            pool.is_short_handed.store(false, Relaxed);
        }
        has_queued
    }
}

fn workers_wanted(desk: &Desk, mark: &mut (u64, u64), now: u64) -> usize {
    let state = desk.state.lock();
    let Some(&(_, since)) = state.queue.front() else { return 0 };
    let is_held_up = state.available == 0 && now.saturating_sub(since) >= TICK;
    let (latest, taken) = (state.latest.filter(|_| state.workers > 0), state.taken);
    let burst = (state.workers / 4).clamp(1, state.queue.len());
    drop(state);
    match latest {
        _ if !is_held_up => 0,
        Some(worker) if !worker.is_blocked() => {
            if mark.0 != taken {
                *mark = (taken, worker.cpu_time());
            }
            usize::from(worker.cpu_time().saturating_sub(mark.1) >= COMPUTING_LIMIT)
        }
        _ => burst,
    }
}
