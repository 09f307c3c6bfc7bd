//! Starts a closure as a fiber or, in `Threads` mode, as an OS thread.

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{self, AssertUnwindSafe, Location};
use std::ptr::NonNull;
use std::{io, thread};

use super::join::{self, Group, Head, Join};
use super::local;
use super::runtime::{self, Runtime};
use super::stacks::{self, Class};
use super::task::{self, Rare, Runnable, Shape, Task, TaskRef};
use crate::sys::Direct;

pub(crate) struct Options<'a> {
    pub(crate) name: Option<String>,
    /// `None` for the runtime's own default.
    pub(crate) stack_size: Option<usize>,
    pub(crate) group: Option<&'a Group>,
}

#[repr(C)]
struct Spawned<F, T> {
    head: Head<T>,
    closure: UnsafeCell<ManuallyDrop<F>>,
}

impl<F: FnOnce() -> T, T> Spawned<F, T> {
    const SHAPE: Shape = Shape { run: Self::run, free: Self::free };

    /// # Safety
    /// `task` heads a `Self`, and this is its one run.
    unsafe fn run(task: NonNull<Task>) {
        // SAFETY: the closure is still there, and the task's own reference keeps it alive.
        unsafe {
            let this = task.cast::<Self>().as_ref();
            let closure = this.closure.get();
            let result =
                panic::catch_unwind(AssertUnwindSafe(|| call(ManuallyDrop::take(&mut *closure))));
            this.head.finish(result);
        }
    }

    /// # Safety
    /// `task` heads a `Self` that has no references left.
    unsafe fn free(task: NonNull<Task>) {
        // SAFETY: `spawn` allocated it as this type.
        unsafe { task::memory::free(task.cast::<Self>()) };
    }
}

/// Keeps the locals of a user's closure out of the frame that handles its result.
#[inline(never)]
fn call<T>(closure: impl FnOnce() -> T) -> T {
    closure()
}

/// # Safety
/// What `closure` and its result borrow, and the group, last until the task has finished.
#[track_caller]
#[inline]
pub(crate) unsafe fn spawn<F, T>(options: Options<'_>, closure: F) -> io::Result<Join<T>>
where
    F: FnOnce() -> T + Send,
    T: Send,
{
    let runtime = runtime::get()?;
    // An allocator that parked would leave us with the wrong carrier.
    let _direct = Direct::begin();
    let carrier = local::carrier();
    let stack_size = options.stack_size.unwrap_or(runtime.stack_size);
    let class = if runtime.has_fibers() { Some(reserve_stack(runtime, stack_size)?) } else { None };

    let (id, rare) = (task::next_id(carrier), Rare::if_named(options.name));
    let (spawned_at, group) = (Some(Location::caller()), options.group.map(Group::add));
    let spawned = task::memory::allocate(|| Spawned {
        head: Head::<T> {
            task: Task::new(id, class, &Spawned::<F, T>::SHAPE, spawned_at, rare),
            group,
            result: UnsafeCell::new(MaybeUninit::uninit()),
        },
        closure: UnsafeCell::new(ManuallyDrop::new(closure)),
    });
    // SAFETY: it is new, and has the shape of its allocation.
    let (handle, own) = unsafe { TaskRef::pair(spawned.cast()) };
    if let Some(carrier) = carrier.filter(|_| class.is_some()) {
        carrier.start(own);
    } else if let Err(error) = start_from_outside(runtime, own, stack_size) {
        options.group.inspect(|&group| Group::remove(group.into()));
        // SAFETY: no thread took the closure, and `handle` keeps the allocation.
        drop(unsafe { ManuallyDrop::take(&mut *spawned.as_ref().closure.get()) });
        return Err(error);
    }
    // SAFETY: the task heads a `Head<T>`, and this is its one handle.
    Ok(unsafe { Join::new(handle) })
}

/// Makes sure now that the fiber will get a stack, while a failure can still be an error.
#[inline(always)]
fn reserve_stack(runtime: &'static Runtime, size: usize) -> io::Result<Class> {
    runtime.start()?;
    let class = Class::holding(size)?;
    match local::carrier() {
        Some(carrier) => carrier.stacks.reserve(class)?,
        None => stacks::reserve_one(class, runtime)?,
    }
    Ok(class)
}

fn start_from_outside(
    runtime: &'static Runtime,
    task: TaskRef,
    stack_size: usize,
) -> io::Result<()> {
    if !runtime::is_forked() {
        let lane = &runtime.lanes[task.id as usize % runtime.lanes.len()];
        lane.lock().spawned.insert(&task, lane);
    }
    if task.is_fiber() {
        runtime.inject(Runnable::new(task));
    } else {
        start_thread(task, stack_size)?;
    }
    runtime::count_outside_spawn();
    Ok(())
}

fn start_thread(task: TaskRef, stack_size: usize) -> io::Result<()> {
    // As much as a fiber would get. musl's own minimum has no room for our frames.
    let stack_size = stack_size.max(1 << Class::SMALLEST);
    let mut builder = thread::Builder::new().stack_size(stack_size);
    if let Some(name) = task.name() {
        builder = builder.name(name.to_string());
    }
    let own = task.clone();
    let handle = builder.spawn(move || {
        own.rare().thread.get_or_init(thread::current);
        local::adopt(&own);
        // SAFETY: this is the task's one run.
        unsafe { (own.shape.run)(own.as_ptr()) };
        join::announce_exit(&own);
    })?;
    task.rare().thread.get_or_init(|| handle.thread().clone());
    *task.rare().handle.lock() = Some(handle);
    Ok(())
}
