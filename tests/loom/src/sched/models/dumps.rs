//! A dump's hold against waking.

use super::{World, share, thread};

use crate::sched::task::Task;
use crate::sync::Semaphore;

models!(dumps: hold_against_a_wake(2));

/// Reads the fiber's stack if it is waiting, with a step in which it could be resumed.
fn trace(task: &'static Task) {
    task.occupancy.while_held(&task.wait, || {
        assert!(task.context.is_suspended());
        task.wait.is_waiting();
        assert!(task.context.is_suspended());
    });
}

/// A held fiber stays off its stack, and is resumed once by a wake-up that comes meanwhile.
fn hold_against_a_wake(world: &'static World) {
    let (task, semaphore) = (world.become_fiber(), share(Semaphore::new(0)));
    let others = [thread(|| trace(task)), thread(|| semaphore.add_permits(1))];
    semaphore.acquire().forget();
    others.into_iter().for_each(|other| other.join());
}
