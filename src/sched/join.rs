//! Hands a task's result to its handle, and waits for its end.
//!
//! The result is the task's until it sets `FINISHED`. Then it is the handle's, unless `DETACHED`
//! was set first, in which case the task drops it.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::task::Waker;
use std::{process, thread};

use super::carrier::Leave;
use super::task::{Runnable, Task, TaskRef};
use super::wait::Waiter;
use super::{Deadline, Outcome, Reason, Wait, futex, local};
use crate::sys;

/// The closure has returned, and the result is in place.
const FINISHED: u32 = 1;
/// The destructors of a fiber's thread-locals have run too.
const EXITED: u32 = 1 << 1;
/// The handle is gone.
const DETACHED: u32 = 1 << 2;
/// Something waits on the word for `EXITED`.
const WATCHED: u32 = 1 << 3;
/// A waker wants to hear of `FINISHED`.
const AWAITED: u32 = 1 << 4;

/// The part of a spawn's allocation that does not depend on the closure's type.
#[repr(C)]
pub(super) struct Head<T> {
    pub(super) task: Task,
    pub(super) group: Option<NonNull<Group>>,
    pub(super) result: UnsafeCell<MaybeUninit<thread::Result<T>>>,
}

impl<T> Head<T> {
    /// # Safety
    /// Only the task calls this, once.
    #[inline]
    pub(super) unsafe fn finish(&self, result: thread::Result<T>) {
        // SAFETY: the result is the task's until the flag below.
        unsafe { (*self.result.get()).write(result) };
        // A caller holds the handle, and is suspended until the end, so there is nobody to tell.
        let before = if self.task.caller.get().is_some() {
            0
        } else {
            self.task.life.fetch_or(FINISHED, AcqRel)
        };
        if before & DETACHED != 0 {
            // SAFETY: there is no handle to take it.
            unsafe { self.discard_result() };
        } else if before & AWAITED != 0 {
            let waker = self.task.rare().waker.lock().take();
            abort_on_panic("a waker", || waker.map(Waker::wake));
        }
        if let Some(group) = self.group {
            Group::remove(group);
        }
    }

    /// # Safety
    /// The result is in place and is the caller's.
    #[inline]
    unsafe fn take_result(&self) -> thread::Result<T> {
        // SAFETY: passed on to the caller.
        unsafe { (*self.result.get()).assume_init_read() }
    }

    /// # Safety
    /// As for `take_result`, and the group has not ended.
    unsafe fn discard_result(&self) {
        // SAFETY: passed on to the caller.
        let (result, group) =
            unsafe { (self.take_result(), self.group.map(|group| group.as_ref())) };
        if let (Err(_), Some(group)) = (&result, group) {
            group.has_unjoined_panic.store(true, Relaxed);
        }
        abort_on_panic("the destructor of a thread's result", || drop(result));
    }
}

fn abort_on_panic<T>(what: &str, f: impl FnOnce() -> T) {
    if let Err(_payload) = panic::catch_unwind(AssertUnwindSafe(f)) {
        sys::report(format_args!("{what} panicked; aborting"));
        process::abort();
    }
}

/// Lets `join` return.
#[inline]
pub(super) fn announce_exit(task: &Task) {
    if task.life.fetch_or(EXITED, Release) & WATCHED != 0 {
        futex::wake_all(&task.life);
    }
}

pub(super) fn has_exited(task: &Task) -> bool {
    task.life.load(Acquire) & EXITED != 0
}

fn wait_for_exit(task: &Task, deadline: Deadline) -> bool {
    while !has_exited(task) {
        let is_own = local::with_task(|caller| caller.id == task.id) == Some(true);
        assert!(!is_own || deadline != Deadline::NEVER, "failed to join thread: it is the caller");
        let life = task.life.fetch_or(WATCHED, Acquire) | WATCHED;
        let wait = Wait::new(Reason::Join).until(deadline);
        if life & EXITED == 0 && futex::wait(&task.life, life, wait) == Outcome::TimedOut {
            return has_exited(task);
        }
    }
    true
}

/// If `task` still waits for its first run in our own queue, runs it now and waits for its end.
/// A tree of spawns then goes depth first, on a handful of stacks.
///
/// Returns the task's own reference if it did. The flags are not used then.
#[inline]
fn run_in_our_place(task: &TaskRef) -> Option<TaskRef> {
    let running = local::running().filter(|_| task.life.load(Relaxed) == 0)?;
    let callee = running.carrier.take_unstarted(task)?;
    running.task().wait.begin(true, false);
    running.task().note_wait(Reason::Join, running.carrier.recent_time());
    callee.caller.set(Some(Waiter::of(Some(&running))));
    running.suspend(Leave::Park, Some(callee));
    // Only a dump still looks.
    task.life.store(FINISHED | EXITED, Relaxed);
    // SAFETY: the task has ended, and left itself to its caller.
    Some(unsafe { Runnable::from_raw(task.as_ptr()) }.into_ref())
}

/// The one handle to a task's result.
pub(crate) struct Join<T> {
    task: TaskRef,
    result: PhantomData<thread::Result<T>>,
}

// SAFETY: only `spawn` makes one, for a result that is `Send`, and sharing it gives no access to that.
unsafe impl<T> Send for Join<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Join<T> {}

impl<T> Unpin for Join<T> {}

impl<T> Join<T> {
    /// # Safety
    /// `task` heads a `Head<T>` that has no other handle.
    pub(super) unsafe fn new(task: TaskRef) -> Self {
        Self { task, result: PhantomData }
    }

    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        &self.task
    }

    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.task.life.load(Acquire) & FINISHED != 0
    }

    /// Waits for the task's end, and for that of its thread-locals.
    #[inline]
    pub(crate) fn join(self) -> thread::Result<T> {
        if !self.task.is_fiber() {
            let thread = self.task.rare().handle.lock().take();
            local::as_waiting(Reason::Join, || thread.map(thread::JoinHandle::join));
        } else if let Some(own) = run_in_our_place(&self.task) {
            let (result, handle) = self.into_parts();
            handle.drop_with(own);
            return result;
        }
        wait_for_exit(&self.task, Deadline::NEVER);
        self.into_result()
    }

    /// Whether the task ends by the deadline.
    pub(crate) fn wait_until(&self, deadline: Deadline) -> bool {
        wait_for_exit(&self.task, deadline)
    }

    /// Whether the task has finished. If not, it will wake `waker` when it does.
    pub(crate) fn is_finished_or_wake(&self, waker: &Waker) -> bool {
        let waker = waker.clone();
        let _replaced = self.task.rare().waker.lock().replace(waker);
        let is_finished = self.task.life.fetch_or(AWAITED, AcqRel) & FINISHED != 0;
        if is_finished {
            // Left there, its destructor could run in the scheduler, when that frees the task.
            let _unused = self.task.rare().waker.lock().take();
        }
        is_finished
    }

    /// The result of a task that has finished.
    #[inline]
    pub(crate) fn into_result(self) -> thread::Result<T> {
        self.into_parts().0
    }

    #[inline]
    fn into_parts(self) -> (thread::Result<T>, TaskRef) {
        assert!(self.is_finished());
        let this = ManuallyDrop::new(self);
        // SAFETY: the result is ours, and `this` is never dropped, so each part is taken once.
        unsafe { (this.head().take_result(), (&raw const this.task).read()) }
    }

    /// Lends the handle of the OS thread that the task is. For a fiber that is a stand-in, which
    /// is started now and ends when the fiber does.
    #[cfg(unix)]
    pub(crate) fn with_os_thread<R>(
        &self,
        f: impl FnOnce(&mut Option<thread::JoinHandle<()>>) -> R,
    ) -> R {
        self.task.life.fetch_or(WATCHED, Relaxed);
        let handle = &self.task.rare().handle;
        let mut stand_in = handle
            .lock()
            .is_none()
            .then(|| self.task.clone())
            .map(|task| thread::spawn(move || _ = wait_for_exit(&task, Deadline::NEVER)));
        let mut handle = handle.lock();
        *handle = handle.take().or_else(|| stand_in.take());
        f(&mut handle)
    }

    #[inline]
    fn head(&self) -> &Head<T> {
        // SAFETY: `new` was promised this, and our reference keeps it alive.
        unsafe { self.task.as_ptr().cast().as_ref() }
    }
}

impl<T> Drop for Join<T> {
    fn drop(&mut self) {
        let before = self.task.life.fetch_or(DETACHED, AcqRel);
        if before & AWAITED != 0 {
            let _waker = self.task.rare().waker.lock().take();
        }
        if before & FINISHED != 0 {
            // SAFETY: the result is ours. A handle does not outlive its scope, and so its group.
            unsafe { self.head().discard_result() };
        }
    }
}

/// The tasks of one scope.
#[derive(Default)]
pub(crate) struct Group {
    /// Twice the number that have not finished, plus one once the owner waits.
    state: AtomicU32,
    has_unjoined_panic: AtomicBool,
}

impl Group {
    const OWNER_WAITS: u32 = 1;
    const MEMBER: u32 = 2;

    pub(super) fn add(&self) -> NonNull<Self> {
        // Memory runs out long before two thousand million tasks.
        self.state.fetch_add(Self::MEMBER, Relaxed);
        self.into()
    }

    /// Undoes one `add`. The group may be gone as soon as its count is zero.
    pub(super) fn remove(group: NonNull<Self>) {
        // SAFETY: the owner waits for this member.
        let state = unsafe { &raw const (*group.as_ptr()).state };
        // SAFETY: as above, and the wake uses only the address.
        if unsafe { (*state).fetch_sub(Self::MEMBER, Release) } == Self::MEMBER | Self::OWNER_WAITS
        {
            futex::wake_one(state);
        }
    }

    /// Waits until every member has finished.
    pub(crate) fn wait(&self) {
        let mut state = self.state.fetch_or(Self::OWNER_WAITS, Acquire) | Self::OWNER_WAITS;
        while state != Self::OWNER_WAITS {
            futex::wait(&self.state, state, Wait::new(Reason::Scope));
            state = self.state.load(Acquire);
        }
    }

    pub(crate) fn unfinished(&self) -> u32 {
        self.state.load(Relaxed) / Self::MEMBER
    }

    pub(crate) fn has_unjoined_panic(&self) -> bool {
        self.has_unjoined_panic.load(Relaxed)
    }
}
