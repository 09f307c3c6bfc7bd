//! Cancellation against waiting and waking.

use std::time::Duration;

use super::{World, increment, plain_data, share, thread};
use crate::cancel::{self, Cancelled, Token};
use crate::sched::{Outcome, Reason, SpinLock, Wait, WaitList, wait_in};
use crate::sync::Semaphore;

models!(cancellation:
    of_a_fiber(5),
    of_a_thread(5),
    against_a_wake(2),
    spares_a_wait_that_cannot_fail(4),
    spares_a_wait_after_its_region(4),
);

fn of_a_fiber(world: &'static World) {
    let task = world.become_fiber();
    of_a_thread(world);
    assert!(!task.context.is_unblocked(), "a fiber went on, and is queued too");
}

/// The wait ends whether the token is cancelled before the region, before the wait or during it.
fn of_a_thread(_: &'static World) {
    let (token, data) = (share(Token::new()), plain_data());
    let canceller = thread(|| {
        increment(data);
        token.cancel();
    });
    assert_eq!(token.run(|| cancel::sleep(Duration::MAX)), Err(Cancelled));
    assert_eq!(data.get(), 1);
    canceller.join();
}

fn against_a_wake(world: &'static World) {
    world.become_fiber();
    let (token, list) = (share(Token::new()), share(SpinLock::new(WaitList::new())));
    let guard = list.lock();
    let canceller = thread(|| token.cancel());
    let waker = thread(|| {
        let wakeups = list.lock().wake_one();
        wakeups.count()
    });
    let wait = Wait::new(Reason::Futex).cancellable();
    let outcome = token.run(|| wait_in(guard, |list| list, wait));
    assert_eq!(waker.join(), usize::from(outcome == Outcome::Woken));
    canceller.join();
}

fn spares_a_wait_that_cannot_fail(world: &'static World) {
    world.become_fiber();
    let (token, semaphore) = (share(Token::new()), share(Semaphore::new(0)));
    let canceller = thread(|| {
        token.cancel();
        semaphore.add_permits(1);
    });
    token.run(|| semaphore.acquire().forget());
    canceller.join();
}

fn spares_a_wait_after_its_region(world: &'static World) {
    world.become_fiber();
    let [earlier, later] = share([Token::new(), Token::new()]);
    let canceller = thread(|| [&*earlier, later].map(Token::cancel));
    earlier.run(|| ());
    assert_eq!(later.run(|| cancel::sleep(Duration::MAX)), Err(Cancelled));
    assert!(later.is_cancelled());
    canceller.join();
}
