//! The two ways to hold a task: a counted reference, and the right to run it.

use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::fence;
use std::{mem, process, thread};

use once_cell::race::OnceBox;

use super::{PARKED, Shape, TOKEN, Task};
use crate::sched::{futex, registry};

/// The task of a thread that we did not start. It comes from the system allocator, because std
/// lets a global allocator call `thread::current`.
#[repr(C)]
struct Foreign {
    task: Task,
    thread: thread::Thread,
}

/// A counted reference to a task.
pub(crate) struct TaskRef(NonNull<Task>);

// SAFETY: the fields that are not atomic are fixed, or are touched only by the fiber's owner.
unsafe impl Send for TaskRef {}
// SAFETY: as above.
unsafe impl Sync for TaskRef {}

impl TaskRef {
    /// Makes the two references of a new task: its handle's and its own.
    ///
    /// # Safety
    /// `task` is new, unshared, and its shape can free it.
    #[inline]
    pub(in crate::sched) unsafe fn pair(task: NonNull<Task>) -> (Self, Self) {
        // SAFETY: it is live.
        unsafe { task.as_ref() }.references.store(2, Relaxed);
        (Self(task), Self(task))
    }

    pub(in crate::sched) fn for_current_thread(id: u64) -> Self {
        static SHAPE: Shape = Shape {
            run: |_| unreachable!("the thread runs already"),
            // SAFETY: a task of this shape is the allocation below.
            free: |task| unsafe {
                task.cast::<Foreign>().drop_in_place();
                System.dealloc(task.as_ptr().cast(), Layout::new::<Foreign>());
            },
        };
        let foreign = Foreign {
            task: Task::new(id, None, &SHAPE, None, OnceBox::new()),
            thread: thread::current(),
        };
        let layout = Layout::new::<Foreign>();
        // SAFETY: the layout has a size, and the block has that layout.
        unsafe {
            let block =
                NonNull::new(System.alloc(layout)).unwrap_or_else(|| handle_alloc_error(layout));
            block.cast().write(foreign);
            Self(block.cast())
        }
    }

    /// The OS thread that the task is.
    fn thread(&self) -> Option<&thread::Thread> {
        match self.spawned_at {
            // SAFETY: only `for_current_thread` makes a task without spawning it.
            None => Some(&unsafe { self.0.cast::<Foreign>().as_ref() }.thread),
            Some(_) if self.is_fiber() => None,
            Some(_) => self.rare().thread.get(),
        }
    }

    /// The name from its spawn, or that std has for a thread.
    pub(crate) fn thread_name(&self) -> Option<&str> {
        self.name().or_else(|| self.thread()?.name())
    }

    #[inline]
    pub(crate) fn unpark(&self) {
        if !self.is_fiber() {
            self.thread().expect("a thread is known before its task is shared").unpark();
        } else if self.park_token.swap(TOKEN, Release) == PARKED {
            futex::wake_one(&self.park_token);
        }
    }

    /// # Safety
    /// Another reference keeps `task` alive during the call.
    pub(in crate::sched) unsafe fn clone_from_raw(task: NonNull<Task>) -> Self {
        Self::clone(&mem::ManuallyDrop::new(Self(task)))
    }

    /// A reference to a task that may be on its way to being freed.
    ///
    /// # Safety
    /// `task` is not freed during the call.
    pub(in crate::sched) unsafe fn upgrade(task: NonNull<Task>) -> Option<Self> {
        // SAFETY: it is not freed yet.
        let references = &unsafe { task.as_ref() }.references;
        references
            .fetch_update(Acquire, Relaxed, |count| (count > 0).then_some(count + 1))
            .ok()
            .map(|_| Self(task))
    }

    /// Takes a task out of the registry early, so that `drop_with` needs no lock. The lock that this
    /// takes is also the locked instruction that `Occupancy::is_free` counts on.
    ///
    /// # Safety
    /// The task is listed, and its handle's reference and its own are out of use meanwhile.
    #[inline]
    pub(in crate::sched) unsafe fn unlist_called(task: NonNull<Task>) {
        // SAFETY: with no third reference, nobody else can reach it but through the registry.
        unsafe { registry::remove_if(task, || task.as_ref().references.load(Acquire) == 2) };
    }

    /// Drops two references to one task, for the price of one.
    #[inline]
    pub(in crate::sched) fn drop_with(self, other: Self) {
        let task = self.0;
        assert!(task == other.0);
        mem::forget((self, other));
        // SAFETY: those were two references.
        unsafe { release(task, 2) }
    }

    #[inline]
    pub(in crate::sched) fn as_ptr(&self) -> NonNull<Task> {
        self.0
    }
}

impl Deref for TaskRef {
    type Target = Task;

    #[inline]
    fn deref(&self) -> &Task {
        // SAFETY: our reference keeps it alive.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for TaskRef {
    #[inline]
    fn clone(&self) -> Self {
        if self.references.fetch_add(1, Relaxed) > i32::MAX as u32 {
            process::abort();
        }
        Self(self.0)
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is the end of our one reference.
        unsafe { release(self.0, 1) }
    }
}

/// # Safety
/// The caller gives up `count` references to `task`.
#[inline]
unsafe fn release(task: NonNull<Task>, count: u32) {
    // SAFETY: the references keep it alive. If they are all there are, only the registry can add
    // one, which it does under the lock that `remove_if` holds.
    unsafe {
        let references = &task.as_ref().references;
        let are_last = || references.load(Acquire) == count;
        if !(are_last() && registry::remove_if(task, are_last)) {
            if references.fetch_sub(count, Release) != count {
                return;
            }
            fence(Acquire);
            registry::remove_if(task, || true);
        }
        (task.as_ref().shape.free)(task);
    }
}

/// The right, and the duty, to run a fiber. It holds the fiber's own reference.
#[must_use]
pub(in crate::sched) struct Runnable(NonNull<Task>);

// SAFETY: its holder is the fiber's one owner. A pinned fiber is resumed only at its home.
unsafe impl Send for Runnable {}

impl Runnable {
    pub(in crate::sched) fn new(task: TaskRef) -> Self {
        Self(mem::ManuallyDrop::new(task).0)
    }

    /// # Safety
    /// The caller has the right to run the fiber.
    #[inline]
    pub(in crate::sched) unsafe fn from_raw(task: NonNull<Task>) -> Self {
        Self(task)
    }

    #[inline]
    pub(in crate::sched) fn as_ptr(&self) -> NonNull<Task> {
        self.0
    }

    /// Takes back the reference of a fiber that has ended.
    #[inline]
    pub(in crate::sched) fn into_ref(self) -> TaskRef {
        TaskRef(self.0)
    }
}

impl Deref for Runnable {
    type Target = Task;

    #[inline]
    fn deref(&self) -> &Task {
        // SAFETY: the fiber's own reference keeps it alive.
        unsafe { self.0.as_ref() }
    }
}
