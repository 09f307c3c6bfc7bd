//! A carrier on which nothing queues behind anything: a fiber is a loom thread, and runs as soon as
//! it is ready. That allows every order that real carriers do.

use std::cell::Cell;
use std::ptr::NonNull;

use super::lane::Lane;
use super::run_queue::{Remote, RunQueue};
use super::runtime::Runtime;
use super::stacks::Shelves;
use super::task::{Runnable, Task};
use crate::sys;
use crate::sys::tls::ThreadPointer;

pub(super) struct Carrier {
    pub(super) runtime: &'static Runtime,
    pub(super) queue: RunQueue,
    pub(super) chosen: Cell<Option<Runnable>>,
    pub(super) host: Cell<Option<&'static Lane>>,
    pub(super) pacer: Pacer,
    pub(super) ids: Cell<(u64, u64)>,
    pub(super) stacks: Shelves,
    pub(super) recycler: Shelves,
}

pub(super) enum Leave {
    Park,
}

pub(super) struct Running {
    pub(super) fiber: NonNull<Task>,
    pub(super) carrier: &'static Carrier,
}

impl Running {
    pub(super) fn task<'a>(&self) -> &'a Task {
        // SAFETY: a task lasts for the whole execution.
        unsafe { self.fiber.as_ref() }
    }

    pub(super) fn suspend(self, Leave::Park: Leave, _next: Option<Runnable>) {
        let task = self.task();
        task.context.switch(|| task.occupancy.leave());
        while task.context.is_suspended() {
            std::thread::yield_now();
            try_enter(task);
        }
    }
}

impl Carrier {
    pub(super) fn new(
        runtime: &'static Runtime,
        lane: &'static Lane,
        _: Option<ThreadPointer>,
    ) -> Self {
        Self {
            runtime,
            queue: RunQueue::new(lane),
            chosen: Cell::new(None),
            host: Cell::new(None),
            pacer: Pacer { has_chores: Cell::new(true), now: 0.into() },
            ids: Cell::new((0, 0)),
            stacks: Shelves,
            recycler: Shelves,
        }
    }

    pub(super) fn run(&self, fiber: Runnable) {
        make_ready(fiber);
    }

    pub(super) fn successor(&self) -> Option<Runnable> {
        None
    }

    pub(super) fn pick(&self) -> Option<Runnable> {
        self.queue.pop()
    }

    pub(super) fn queue_cold(&self, fiber: Runnable) {
        self.queue.push(fiber);
    }

    pub(super) fn hand_over_if_replaced(&self) {}

    pub(super) fn is_replaced(&self) -> bool {
        self.queue.remote.is_replaced.load(std::sync::atomic::Ordering::Relaxed)
    }

    pub(super) fn recent_time(&self) -> u64 {
        self.pacer.now.get()
    }
}

/// A quantum never ends by itself.
pub(super) struct Pacer {
    pub(super) has_chores: Cell<bool>,
    now: core::cell::Cell<u64>,
}

impl Pacer {
    pub(super) fn gets_through(&self, _: usize, _: &Remote) -> bool {
        false
    }

    pub(super) fn begin_quantum(&self) {
        self.has_chores.set(false);
    }

    pub(super) fn read_clock(&self, _: &Remote) -> u64 {
        self.now.set(sys::now());
        self.now.get()
    }
}

pub(crate) fn cooperate() {}

/// If the fiber's stack is not free, its own thread plays the carrier that tries again later.
pub(super) fn make_ready(fiber: Runnable) {
    try_enter(&fiber);
    fiber.context.unblock();
}

fn try_enter(task: &Task) {
    if task.occupancy.is_free() {
        task.occupancy.enter();
        task.context.resume();
    }
}

pub(super) use make_ready as make_ready_in_turn;
