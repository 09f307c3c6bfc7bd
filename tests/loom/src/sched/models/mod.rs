//! The models, and what they are written with.
//!
//! A lost wake-up shows as a deadlock, and a missing ordering as a race on a `Cell`.

use std::cell::Cell;
use std::execution::{self, JoinHandle, share};
use std::ptr::NonNull;
use std::time::Duration;

use super::carrier::{self, Carrier};
use super::lane::Lane;
use super::runtime::{Carriers, Injector, Runtime};
use super::stacks::Class;
use super::task::{Shape, Task, TaskRef};
use super::{Deadline, local};
use crate::sys;

/// Lists a module's models, each with the most preemptions that it is explored with.
macro_rules! models {
    ($group:ident: $($name:ident($preemptions:literal)),+ $(,)?) => {
        pub(super) const MODELS: &[super::Model] = &[$(super::Model {
            name: concat!(stringify!($group), "::", stringify!($name)),
            preemptions: $preemptions,
            run: $name,
        }),+];
    };
}

mod cancellation;
mod channels;
mod dumps;
mod idle;
mod locks;
mod reactor;
mod timeouts;
mod waits;

pub(crate) const ALL: &[&[Model]] = &[
    cancellation::MODELS,
    channels::MODELS,
    dumps::MODELS,
    idle::MODELS,
    locks::MODELS,
    reactor::MODELS,
    timeouts::MODELS,
    waits::MODELS,
];

pub(crate) struct Model {
    pub(crate) name: &'static str,
    preemptions: usize,
    run: fn(&'static World),
}

impl Model {
    /// Returns the number of executions.
    pub(crate) fn explore(&self) -> u64 {
        let run = self.run;
        execution::explore(self.preemptions, move || {
            sys::boot();
            run(World::with_lanes(1));
        })
    }
}

/// Any time-out will do, since the clock moves only when a model moves it.
const A_WHILE: Duration = Duration::from_secs(1);

/// A runtime for one execution.
struct World {
    runtime: Runtime,
}

impl World {
    fn with_lanes(count: usize) -> &'static Self {
        let lanes = &share([0, 1].map(Lane::new))[..count];
        let injector = Injector::default();
        share(Self { runtime: Runtime { lanes, injector, carriers: Carriers, on_idle: None } })
    }

    /// Makes the calling loom thread a fiber.
    fn become_fiber(&'static self) -> &'static Task {
        let task = new_task();
        self.run_as(task);
        task
    }

    fn run_as(&'static self, task: &'static Task) {
        let carrier = share(Carrier::new(&self.runtime, &self.runtime.lanes[0], None));
        task.occupancy.enter();
        local::set(Some(carrier), Some(NonNull::from(task)));
    }

    fn fiber<T: 'static>(&'static self, f: impl FnOnce() -> T + 'static) -> Actor<T> {
        let task = new_task();
        thread(move || {
            self.run_as(task);
            f()
        })
    }

    /// Ends the timed waits that fibers are in now, as a carrier does when their time has come.
    fn fire_timers(&self) {
        self.runtime.lanes[0].timers.fire(Deadline::NEVER.0 - 1, carrier::make_ready);
    }
}

fn new_task() -> &'static Task {
    static SHAPE: Shape = Shape { run: |_| unreachable!(), free: |_| unreachable!() };
    share(Task::new(1, Some(Class), &SHAPE, None, Default::default()))
}

fn reference_to(task: &'static Task) -> TaskRef {
    // SAFETY: the task's first reference is never dropped.
    unsafe { TaskRef::clone_from_raw(task.into()) }
}

struct Actor<T>(JoinHandle<T>);

impl<T> Actor<T> {
    fn join(self) -> T {
        self.0.join().unwrap()
    }
}

fn thread<T: 'static>(f: impl FnOnce() -> T + 'static) -> Actor<T> {
    Actor(execution::spawn(f))
}

/// Data that only the protocol under test protects.
fn plain_data() -> &'static Cell<u32> {
    share(Cell::new(0))
}

fn increment(data: &Cell<u32>) {
    data.set(data.get() + 1);
}
