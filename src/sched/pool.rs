//! The blocking pool: OS threads that make the calls which cannot be polled.
//!
//! A worker runs a job on the thread-locals of the fiber that waits for it. So the job is queued
//! only once that fiber is off them, and the fiber is woken only once the worker is.

use std::cell::Cell;
use std::collections::VecDeque;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::carrier::{self, Leave};
use super::monitor::{COMPUTING_LIMIT, TICK};
use super::runtime::{self, Runtime};
use super::task::Task;
use super::threads::{self, Refusal};
use super::wait::Waiter;
use super::{Outcome, Reason, SpinLock, Wait, linger, local};
use crate::sys::os_thread::Probe;
use crate::sys::tls::ThreadPointer;
use crate::sys::{self, context};

/// A call, on the stack of the fiber that waits for it.
pub(super) struct Job {
    /// Does not unwind.
    call: NonNull<dyn FnMut()>,
    waiter: Waiter,
}

struct Queued {
    job: NonNull<Job>,
    fiber: NonNull<Task>,
    since: u64,
}

// SAFETY: the fiber does nothing until its job is over, so the worker stands in for it, on its
// thread-locals. Pinned fibers have none, which `Config::share_thread_locals` makes the user's care.
unsafe impl Send for Queued {}

struct Pool {
    queue: VecDeque<Queued>,
    workers: usize,
    /// Workers that will look at the queue before they do anything else.
    available: usize,
    /// The worker that most recently took a job, and how many have been taken.
    latest: Option<Probe>,
    taken: u64,
}

static POOL: SpinLock<Pool> = SpinLock::new(Pool {
    queue: VecDeque::new(),
    workers: 0,
    available: 0,
    latest: None,
    taken: 0,
});
static QUEUED: AtomicUsize = AtomicUsize::new(0);

/// Runs `f` on the pool while the fiber is parked. Off a fiber, just calls it.
#[inline]
pub(crate) fn blocking<T>(f: impl FnOnce() -> T) -> T {
    if !local::is_fiber() {
        return f();
    }
    let (mut f, mut result) = (Some(f), None);
    offload(&mut || result = f.take().map(|f| panic::catch_unwind(AssertUnwindSafe(f))));
    result.expect("the job has run").unwrap_or_else(|payload| panic::resume_unwind(payload))
}

fn offload(call: &mut dyn FnMut()) {
    let running = local::running().expect("the caller is a fiber");
    let (fiber, errno, has_run) = (running.fiber, Cell::new(sys::errno()), Cell::new(false));
    let mut call = || {
        sys::set_errno(errno.get());
        local::without_parking(fiber, &mut *call);
        errno.set(sys::errno());
        has_run.set(true);
    };
    // SAFETY: this erases only the lifetime, and we do not return while the pool has the job.
    let erased = unsafe {
        mem::transmute::<NonNull<dyn FnMut() + '_>, NonNull<dyn FnMut()>>(NonNull::from(&mut call))
    };
    let job = Job { call: erased, waiter: Wait::new(Reason::Blocking).begin().waiter };
    running.task().note_wait(Reason::Blocking, running.carrier.recent_time());
    running.suspend(Leave::Offload(NonNull::from(&job)), None);
    // The pool gives a job back unrun when it can get no thread.
    if !has_run.get() {
        call();
    }
    sys::set_errno(errno.get());
}

/// Queues the job of a fiber that has left its stack. Call it in a carrier's own context.
pub(super) fn submit(job: NonNull<Job>, fiber: NonNull<Task>, now: u64) {
    let runtime = runtime::existing().expect("a fiber has run");
    let queued = Queued { job, fiber, since: now };
    let mut pool = POOL.lock();
    pool.queue.push_back(queued);
    QUEUED.store(pool.queue.len(), Relaxed);
    // Beyond a few threads, only the monitor adds new ones, for jobs that really wait.
    let wants_worker = pool.queue.len() > pool.available
        && (pool.workers < 2 + runtime.lanes.len() || threads::has_spare());
    drop(pool);
    if wants_worker {
        add_worker(runtime);
    }
}

fn add_worker(runtime: &'static Runtime) {
    let mut pool = POOL.lock();
    (pool.workers, pool.available) = (pool.workers + 1, pool.available + 1);
    drop(pool);
    let Err(refusal) = threads::assign(runtime, Box::new(work)) else { return };
    refusal.report(runtime, "every pool thread is in a blocking call");

    let mut pool = POOL.lock();
    (pool.workers, pool.available) = (pool.workers - 1, pool.available - 1);
    // Blocking a carrier is better than waiting for a thread that may never come.
    let unrun =
        (pool.workers == 0 || matches!(refusal, Refusal::System(_))).then(|| pool.pop()).flatten();
    drop(pool);
    unrun.into_iter().for_each(Queued::wake);
}

impl Pool {
    fn pop(&mut self) -> Option<Queued> {
        let queued = self.queue.pop_front();
        QUEUED.store(self.queue.len(), Relaxed);
        queued
    }
}

impl Queued {
    fn run(&self, own: Option<ThreadPointer>) {
        // SAFETY: the fiber stays suspended until `wake`, so its job and its block are ours.
        unsafe {
            let call = || (*self.job.as_ref().call.as_ptr())();
            match own.zip(self.fiber.as_ref().context.thread_pointer()) {
                Some((ours, fibers)) => context::with_thread_pointer(ours, fibers, call),
                None => call(),
            }
        }
    }

    fn wake(self) {
        // SAFETY: the fiber waits for this alone.
        if let Some(wakeup) = unsafe { self.job.as_ref().waiter.claim(Outcome::Woken) } {
            wakeup.deliver_to(carrier::make_ready_in_turn);
        }
    }
}

fn work(own: Option<ThreadPointer>) {
    let probe = Probe::of_current_thread();
    loop {
        // The fiber that we have just woken may be back at once, and may need our CPU for that.
        linger::until(sys::now(), || QUEUED.load(Relaxed) > 0);
        let mut pool = POOL.lock();
        pool.available -= 1;
        let Some(queued) = pool.pop() else {
            pool.workers -= 1;
            pool.queue.shrink_to(64);
            return;
        };
        (pool.latest, pool.taken) = (Some(probe), pool.taken + 1);
        drop(pool);
        queued.run(own);
        POOL.lock().available += 1;
        queued.wake();
    }
}

pub(super) fn has_queued() -> bool {
    !POOL.lock().queue.is_empty()
}

pub(super) fn workers() -> usize {
    POOL.lock().workers
}

/// The monitor's memory of the pool.
#[derive(Default)]
pub(super) struct Supervisor {
    /// The count of jobs taken, and the latest worker's CPU time when we first saw that count.
    mark: (u64, u64),
}

impl Supervisor {
    /// Adds workers if jobs wait behind others that are stuck. Returns whether any are queued.
    pub(super) fn tick(&mut self, runtime: &'static Runtime, now: u64) -> bool {
        let pool = POOL.lock();
        let Some(oldest) = pool.queue.front() else { return false };
        let is_held_up = pool.available == 0 && now.saturating_sub(oldest.since) >= TICK;
        let (latest, taken) = (pool.latest.filter(|_| pool.workers > 0), pool.taken);
        let burst = (pool.workers / 4).clamp(1, pool.queue.len());
        drop(pool);
        let wanted = match latest {
            _ if !is_held_up => 0,
            Some(worker) if !worker.is_blocked() => {
                if self.mark.0 != taken {
                    self.mark = (taken, worker.cpu_time());
                }
                usize::from(worker.cpu_time().saturating_sub(self.mark.1) >= COMPUTING_LIMIT)
            }
            _ => burst,
        };
        (0..wanted).for_each(|_| add_worker(runtime));
        true
    }
}
