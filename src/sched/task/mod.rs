//! The record of a fiber, or of an OS thread that stands where one would.

pub(super) mod memory;
mod reference;

use std::cell::Cell;
use std::panic::Location;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::task::Waker;
use std::time::Duration;
use std::{mem, thread};

use once_cell::race::OnceBox;
use once_cell::sync::OnceCell;

pub(super) use self::reference::Runnable;
pub(crate) use self::reference::TaskRef;
use super::carrier::Carrier;
use super::occupancy::Occupancy;
use super::stacks::Class;
use super::wait::Waiter;
use super::wait_state::WaitState;
use super::{Deadline, Reason, SpinLock, Wait, futex, local, region, registry};
use crate::sys::context::Context;
use crate::sys::stack::Stack;

/// The head of the one allocation that a spawn makes. The result and the closure follow it.
///
/// One party at a time has the right to run a fiber. The cells are that party's, except that a
/// fiber keeps its context and its stack until its [`Occupancy`] says that it has left them.
///
/// | state | who has the right |
/// |---|---|
/// | queued | the holder of its [`Runnable`] |
/// | running | itself, and after a yield the context that it switches to |
/// | in a wait | nobody; the claim that decides the wait gets a `Runnable` |
#[repr(C)]
pub(crate) struct Task {
    /// First, so that a waiter's address is its task's.
    pub(super) wait: WaitState,
    pub(super) occupancy: Occupancy,
    /// The index of the only lane that may resume it, once a pinned fiber has started.
    pub(super) home: Cell<u16>,
    pub(super) context: Context,
    /// Bound at the first run, so that short fibers share a hot one.
    stack: Cell<Option<Stack>>,
    /// When its latest wait began, with the reason in place of the low byte.
    last_wait: AtomicU64,
    pub(crate) id: u64,
    pub(super) region: region::Slot,

    /// The joiner that took it from a queue before it had started, and waits for nothing else.
    pub(super) caller: Cell<Option<Waiter>>,
    /// `None` for an OS thread.
    pub(super) class: Option<Class>,
    /// The flags of `join`.
    pub(super) life: AtomicU32,
    park_token: AtomicU32,
    references: AtomicU32,
    pub(super) shape: &'static Shape,
    pub(super) entry: registry::Entry,
    pub(super) spawned_at: Option<&'static Location<'static>>,
    rare: OnceBox<Rare>,
}

/// What depends on the types of the closure and the result.
pub(super) struct Shape {
    pub(super) run: unsafe fn(NonNull<Task>),
    /// Frees the allocation. The closure and the result are gone by then.
    pub(super) free: unsafe fn(NonNull<Task>),
}

/// What few tasks need.
#[derive(Default)]
pub(super) struct Rare {
    name: Option<String>,
    /// The OS thread that the task is.
    pub(super) thread: OnceCell<thread::Thread>,
    /// That thread's handle, or that of a fiber's stand-in.
    pub(super) handle: SpinLock<Option<thread::JoinHandle<()>>>,
    pub(super) waker: SpinLock<Option<Waker>>,
}

impl Rare {
    #[inline]
    pub(super) fn if_named(name: Option<String>) -> OnceBox<Self> {
        match name {
            Some(_) => OnceBox::with_value(Box::new(Self { name, ..Self::default() })),
            None => OnceBox::new(),
        }
    }
}

/// The `home` of a fiber that has none.
pub(super) const ANYWHERE: u16 = u16::MAX;

const NO_TOKEN: u32 = 0;
const TOKEN: u32 = 1;
const PARKED: u32 = u32::MAX;

impl Task {
    #[inline]
    pub(super) fn new(
        id: u64,
        class: Option<Class>,
        shape: &'static Shape,
        spawned_at: Option<&'static Location<'static>>,
        rare: OnceBox<Rare>,
    ) -> Self {
        Self {
            wait: WaitState::new(),
            class,
            occupancy: Occupancy::new(),
            context: Context::new(None),
            stack: Cell::new(None),
            last_wait: AtomicU64::new(Reason::Park as u64),
            id,
            home: Cell::new(ANYWHERE),
            region: Cell::new(None),
            caller: Cell::new(None),
            life: AtomicU32::new(0),
            park_token: AtomicU32::new(NO_TOKEN),
            references: AtomicU32::new(1),
            shape,
            entry: registry::Entry::new(),
            spawned_at,
            rare,
        }
    }

    pub(super) fn is_fiber(&self) -> bool {
        self.class.is_some()
    }

    /// For the fiber's owner only.
    #[inline]
    pub(super) fn stack(&self) -> Option<&Stack> {
        // SAFETY: only the owner replaces the stack, and it keeps no borrow across that.
        unsafe { (*self.stack.as_ptr()).as_ref() }
    }

    #[inline]
    pub(super) fn replace_stack(&self, stack: Option<Stack>) -> Option<Stack> {
        self.stack.replace(stack)
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.rare.get()?.name.as_deref()
    }

    pub(super) fn rare(&self) -> &Rare {
        self.rare.get_or_init(Box::default)
    }

    #[inline]
    pub(super) fn note_wait(&self, reason: Reason, now: u64) {
        self.last_wait.store(now & !0xFF | reason as u64, Relaxed);
    }

    /// The reason for its latest wait, and when that began.
    pub(super) fn last_wait(&self) -> (Reason, u64) {
        let last_wait = self.last_wait.load(Relaxed);
        // SAFETY: only the discriminants of reasons are stored.
        (unsafe { mem::transmute::<u8, Reason>(last_wait as u8) }, last_wait & !0xFF)
    }

    /// `thread::park`, for the task itself to call. An OS thread uses std's own token.
    pub(super) fn park(&self, timeout: Option<Duration>) {
        if !self.is_fiber() {
            return local::as_waiting(Reason::Park, || {
                timeout.map_or_else(thread::park, thread::park_timeout)
            });
        }
        // From TOKEN to NO_TOKEN, or from NO_TOKEN to PARKED.
        if self.park_token.fetch_sub(1, Acquire) == TOKEN {
            return super::cooperate();
        }
        let wait = Wait::new(Reason::Park).until(Deadline::after_optional(timeout));
        while futex::wait(&self.park_token, PARKED, wait) == super::Outcome::Woken
            && self.park_token.load(Relaxed) == PARKED
        {}
        self.park_token.swap(NO_TOKEN, Acquire);
    }
}

/// A new id. Carriers take them in batches, so that spawning shares no counter.
#[inline]
pub(super) fn next_id(carrier: Option<&Carrier>) -> u64 {
    const BATCH: u64 = 1024;
    static NEXT: AtomicU64 = AtomicU64::new(1);

    let Some(carrier) = carrier else { return NEXT.fetch_add(1, Relaxed) };
    let (mut next, mut end) = carrier.ids.get();
    if next == end {
        next = NEXT.fetch_add(BATCH, Relaxed);
        end = next + BATCH;
    }
    carrier.ids.set((next + 1, end));
    next
}
