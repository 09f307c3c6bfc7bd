//! Who is running here.
//!
//! These are ordinary thread-locals. A fiber either has its own or never leaves its carrier, so
//! their addresses are the same after a switch, as the compiler assumes.

use std::cell::{Cell, OnceCell};
use std::ptr::{self, NonNull};
use std::thread;
use std::time::Duration;

use super::carrier::{Carrier, Running};
use super::task::{self, Task, TaskRef};
use super::wait_state::WaitState;
use super::{Reason, region};
use crate::sys::{self, context};

struct Local {
    /// Set on a carrier's thread, whether it runs a fiber or its own loop.
    carrier: Cell<Option<&'static Carrier>>,
    /// Set, along with the carrier, where a wait parks this fiber.
    fiber: Cell<Option<NonNull<Task>>>,
    /// Who the code is where it cannot park: an OS thread, or a fiber inside `blocking`.
    task: Cell<Option<NonNull<Task>>>,
    /// An OS thread's id, which outlasts its task.
    id: Cell<u64>,
    wait: WaitState,
    region: region::Slot,
}

/// Keeps an OS thread's task alive for as long as `Local::task` points to it.
struct Owner(TaskRef);

impl Drop for Owner {
    fn drop(&mut self) {
        LOCAL.with(|local| local.task.set(None));
    }
}

thread_local! {
    static LOCAL: Local = const {
        Local {
            carrier: Cell::new(None),
            fiber: Cell::new(None),
            task: Cell::new(None),
            id: Cell::new(0),
            wait: WaitState::new(),
            region: Cell::new(None),
        }
    };
    static OWNER: OnceCell<Owner> = const { OnceCell::new() };
}

#[inline]
pub(crate) fn is_fiber() -> bool {
    LOCAL.with(|local| local.fiber.get().is_some())
}

/// The carrier of this thread. It is no longer ours after a switch.
#[inline]
pub(super) fn carrier() -> Option<&'static Carrier> {
    LOCAL.with(|local| local.carrier.get())
}

#[inline]
pub(super) fn running() -> Option<Running> {
    LOCAL.with(|local| Some(Running { fiber: local.fiber.get()?, carrier: local.carrier.get()? }))
}

/// `running`, for `cooperate`, whose calls off a fiber `cooperates` can see at no cost to either.
#[inline]
pub(super) fn running_to_cooperate() -> Option<Running> {
    LOCAL.with(|local| {
        let fiber = local.fiber.get()?;
        let running = local.carrier.get().map(|carrier| Running { fiber, carrier });
        if running.is_none() {
            local.fiber.set(None);
        }
        running
    })
}

/// Whether `f`, called on an OS thread, reaches a point where a fiber could yield.
pub(super) fn cooperates(f: impl FnOnce()) -> bool {
    let task = current();
    set(None, Some(task.as_ptr()));
    f();
    LOCAL.with(|local| local.fiber.take().is_none())
}

/// Records what runs on these thread-locals from now on.
#[inline]
pub(super) fn set(carrier: Option<&'static Carrier>, fiber: Option<NonNull<Task>>) {
    LOCAL.with(|local| {
        local.carrier.set(carrier);
        local.fiber.set(fiber);
    });
}

/// Runs `f`, which must not unwind, as `task` but with waits that block the OS thread.
pub(super) fn without_parking(task: NonNull<Task>, f: impl FnOnce()) {
    LOCAL.with(|local| {
        let before = (local.carrier.take(), local.fiber.take(), local.task.replace(Some(task)));
        f();
        set(before.0, before.1);
        local.task.set(before.2);
    });
}

/// Calls `f` with the caller's task, if it has one yet. Safe in a signal handler.
#[inline]
pub(super) fn with_task<T>(f: impl FnOnce(&Task) -> T) -> Option<T> {
    // SAFETY: a task outlives the code that runs as it.
    task().map(|task| f(unsafe { task.as_ref() }))
}

#[inline]
fn task() -> Option<NonNull<Task>> {
    LOCAL.with(|local| local.fiber.get().or(local.task.get()))
}

/// The caller's task. An OS thread that we did not start gets one now.
#[inline]
pub(crate) fn current() -> TaskRef {
    // SAFETY: a task outlives the code that runs as it.
    task().map_or_else(make_task_for_thread, |task| unsafe { TaskRef::clone_from_raw(task) })
}

#[cold]
fn make_task_for_thread() -> TaskRef {
    let known_id = LOCAL.with(|local| local.id.get());
    let task =
        TaskRef::for_current_thread(if known_id == 0 { task::next_id(None) } else { known_id });
    adopt(&task);
    task
}

/// `thread::park`, without the cost of a reference to the caller's task.
pub(crate) fn park(timeout: Option<Duration>) {
    if with_task(|task| task.park(timeout)).is_none() {
        timeout.map_or_else(thread::park, thread::park_timeout);
    }
}

/// Makes `task` the calling OS thread's, unless that is too far into its exit.
pub(super) fn adopt(task: &TaskRef) {
    LOCAL.with(|local| {
        local.id.set(task.id);
        local
            .task
            .set(OWNER.try_with(|owner| owner.get_or_init(|| Owner(task.clone())).0.as_ptr()).ok());
    });
}

pub(super) fn thread_wait_state() -> NonNull<WaitState> {
    LOCAL.with(|local| NonNull::from(&local.wait))
}

/// Runs an OS thread's wait, so that a dump can tell of it.
pub(crate) fn as_waiting<T>(reason: Reason, wait: impl FnOnce() -> T) -> T {
    let is_listed_thread = |task: &Task| !task.is_fiber() && task.spawned_at.is_some();
    let Some(task) = task().filter(|_| with_task(is_listed_thread) == Some(true)) else {
        return wait();
    };
    // SAFETY: a task outlives the code that runs as it.
    let task = unsafe { task.as_ref() };
    task.note_wait(reason, sys::now());
    task.wait.begin(false, false);
    let result = wait();
    let _ = task.wait.claim(super::Outcome::Woken);
    result
}

#[inline]
pub(super) fn with_region_slot<T>(f: impl FnOnce(&region::Slot) -> T) -> T {
    LOCAL.with(|local| {
        // SAFETY: the fiber is the caller.
        f(local.fiber.get().map_or(&local.region, |fiber| &unsafe { fiber.as_ref() }.region))
    })
}

/// Calls `f`, which must not unwind, on the thread-locals of the OS thread underneath.
#[inline]
pub(crate) fn on_carrier_thread_locals<T>(f: impl FnOnce() -> T) -> T {
    let pointers = running().and_then(|running| {
        running.task().context.thread_pointer().zip(running.carrier.context.thread_pointer())
    });
    match pointers {
        // SAFETY: the carrier's own context is suspended under us, and its thread-locals say that
        // no fiber runs, so `f` cannot switch.
        Some((ours, carriers)) => unsafe { context::with_thread_pointer(ours, carriers, f) },
        None => f(),
    }
}

/// In the child of a `fork`, turns the caller into the plain thread that it now is.
pub(super) fn forget_carrier() {
    LOCAL.with(|local| {
        local.carrier.set(None);
        if let Some(fiber) = local.fiber.take() {
            local.task.set(Some(fiber));
        }
    });
}

/// Where the caller's copy of these thread-locals is.
pub(super) fn address() -> usize {
    LOCAL.with(|local| ptr::from_ref(local).addr())
}
