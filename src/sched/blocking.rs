//! `blocking`: lends a parked fiber's call, and its thread-locals, to a thread of the pool.
//!
//! The job is queued only once the fiber is off its thread-locals, and the fiber is woken only once
//! the worker is.

use std::cell::Cell;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;

use super::carrier::{self, Leave};
use super::lane::Lane;
use super::task::Task;
use super::wait::Waiter;
use super::{Outcome, Reason, Wait, local};
use crate::sys::tls::ThreadPointer;
use crate::sys::{self, context};

/// A call, on the stack of the fiber that waits for it.
pub(super) struct Job {
    /// Does not unwind.
    call: NonNull<dyn FnMut()>,
    waiter: Waiter,
}

/// The job of a fiber that has left its stack.
pub(super) struct Loan {
    job: NonNull<Job>,
    fiber: NonNull<Task>,
}

// SAFETY: the fiber does nothing until its job is over, so the worker stands in for it, on its
// thread-locals. Pinned fibers have none, which `Config::share_thread_locals` makes the user's care.
unsafe impl Send for Loan {}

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

impl Loan {
    /// # Safety
    /// `fiber` has left its stack by `Leave::Offload(job)`, and this is that job's one loan.
    pub(super) unsafe fn new(job: NonNull<Job>, fiber: NonNull<Task>) -> Self {
        Self { job, fiber }
    }

    pub(super) fn run(&mut self, own: Option<ThreadPointer>) {
        // SAFETY: the fiber stays suspended until `end`, so its job and its block are ours.
        unsafe {
            let call = || (*self.job.as_ref().call.as_ptr())();
            match own.zip(self.fiber.as_ref().context.thread_pointer()) {
                Some((ours, fibers)) => context::with_thread_pointer(ours, fibers, call),
                None => call(),
            }
        }
    }

    /// Sends the fiber back to the lane that it came from.
    pub(super) fn end(self, lane: &Lane) {
        // SAFETY: the fiber waits for this alone.
        if let Some(wakeup) = unsafe { self.job.as_ref().waiter.claim(Outcome::Woken) } {
            wakeup.deliver_to(|fiber| carrier::send_to(lane, fiber));
        }
    }
}
