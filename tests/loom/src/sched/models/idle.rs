//! A carrier's way to sleep, against work that is sent to it. No monitor covers for a miss.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::{Actor, World, new_task, thread};
use crate::sched::lane::Lane;
use crate::sched::task::Runnable;
use crate::sched::{drive, idle, monitor};
use crate::sys;

models!(idle:
    injected_work(3),
    injected_work_twice(2),
    injected_work_for_two_carriers(1),
    work_sent_to_a_lane(3),
);

/// The library's own loop, on one lane.
pub(super) struct Driver(&'static Lane, Actor<()>);

impl Driver {
    pub(super) fn start(world: &'static World, lane: usize) -> Self {
        // Too slow for a carrier to linger.
        sys::set_tick(Duration::from_micros(100));
        let lane = &world.runtime.lanes[lane];
        Self(lane, thread(|| drive::drive(&world.runtime, lane, None)))
    }

    /// Ends the loop as a replacement does.
    pub(super) fn stop(self) {
        let driver = loop {
            match self.0.driver() {
                Some(driver) => break driver,
                None => monitor::wait_for_activity(),
            }
        };
        driver.is_replaced.store(true, SeqCst);
        idle::wake(&driver.bed);
        self.1.join();
    }
}

/// Hands a fiber to `send`, and waits until a carrier has run it.
fn round_trip(send: impl FnOnce(Runnable)) {
    let task = new_task();
    // SAFETY: the fiber is off its stack by then, and has no other owner.
    task.context.switch(|| send(unsafe { Runnable::from_raw(task.into()) }));
}

fn inject(world: &World) {
    round_trip(|fiber| {
        world.runtime.injector.push(fiber);
        idle::offer_injected();
    });
}

fn injected_work(world: &'static World) {
    let driver = Driver::start(world, 0);
    inject(world);
    driver.stop();
}

/// The second fiber may find the carrier searching or lingering, when nobody is called.
fn injected_work_twice(world: &'static World) {
    let driver = Driver::start(world, 0);
    sys::set_tick(Duration::from_micros(14));
    inject(world);
    inject(world);
    driver.stop();
}

fn injected_work_for_two_carriers(_: &'static World) {
    let world = World::with_lanes(2);
    let drivers = [0, 1].map(|lane| Driver::start(world, lane));
    inject(world);
    // The ways to stop two carriers would multiply the ways to call one.
    std::execution::skip_branch();
    drivers.into_iter().for_each(Driver::stop);
}

fn work_sent_to_a_lane(world: &'static World) {
    let driver = Driver::start(world, 0);
    round_trip(|fiber| _ = world.runtime.lanes[0].send([fiber]));
    driver.stop();
}
