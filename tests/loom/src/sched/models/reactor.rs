//! The poller's events against those who wait for a descriptor.

use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::idle::Driver;
use super::{World, share, thread};
use crate::sched::polled::Polled;
use crate::sched::reactor::{self, Direction};
use crate::sched::{Deadline, Reason, carrier};
use crate::sys::poller::{self, Events};

models!(reactor:
    event_against_a_reader(3),
    one_event_for_two_readers(1),
    short_read(3),
    first_descriptor_against_a_sleeping_carrier(2),
);

type Socket = Polled<BorrowedFd<'static>>;

fn socket() -> Socket {
    // SAFETY: standard input is open, and the model's kernel never uses it.
    Polled::new(unsafe { BorrowedFd::borrow_raw(0) })
}

fn read_one(socket: &Socket) {
    socket
        .drive(Direction::Read, Reason::Read, || Ok(Deadline::NEVER), || poller::read(1))
        .unwrap();
}

/// Runs `read` on a fiber, while another thread receives each of `arrivals` and a third polls.
fn with_traffic(world: &'static World, arrivals: &'static [usize], read: impl FnOnce()) {
    reactor::open().unwrap();
    let is_over = share(AtomicBool::new(false));
    let poller = thread(|| {
        let mut events = Events::new();
        while !is_over.latest() {
            reactor::wait(&mut events, Deadline::NEVER);
            reactor::dispatch(&events, carrier::make_ready);
        }
    });
    let peer = thread(|| arrivals.iter().copied().for_each(poller::receive));
    world.become_fiber();
    read();
    peer.join();
    is_over.store(true, Relaxed);
    reactor::interrupt();
    poller.join();
}

/// An event between the call that would block and the wait is not lost.
fn event_against_a_reader(world: &'static World) {
    with_traffic(world, &[1], || read_one(&socket()));
}

fn one_event_for_two_readers(world: &'static World) {
    let socket = std::rc::Rc::new(socket());
    with_traffic(world, &[2], move || {
        let shared = socket.clone();
        let other = world.fiber(move || read_one(&shared));
        read_one(&socket);
        other.join();
    });
}

/// The read that is skipped after a short one never hides data.
fn short_read(world: &'static World) {
    with_traffic(world, &[1, 1], || {
        let (socket, mut total) = (socket(), 0);
        while total < 2 {
            let read = || poller::read(8).map(|count| (count, count < 8));
            total += socket.drive_stream_read(|| Ok(Deadline::NEVER), read).unwrap();
        }
    });
}

/// A carrier that lay down when there was nothing to poll gets up to poll.
fn first_descriptor_against_a_sleeping_carrier(world: &'static World) {
    reactor::open().unwrap();
    let driver = Driver::start(world, 0);
    let socket = socket();
    let mut has_tried = false;
    let attempt = || {
        let result = poller::read(1);
        if !std::mem::replace(&mut has_tried, true) {
            poller::receive(1);
        }
        result
    };
    socket.drive(Direction::Read, Reason::Read, || Ok(Deadline::NEVER), attempt).unwrap();
    driver.stop();
}
