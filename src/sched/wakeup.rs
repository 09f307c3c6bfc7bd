//! What the winner of a claim still owes the waiter. It pays once it has released its lock.

use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;

use super::carrier;
use super::task::Runnable;
use super::wait_state::WaitState;

#[must_use]
pub(super) enum Wakeup {
    Needless,
    Fiber(Runnable),
    Thread(NonNull<WaitState>),
}

impl Wakeup {
    #[inline]
    pub(super) fn into_fiber(self) -> Option<Runnable> {
        if let Self::Fiber(fiber) = self { Some(fiber) } else { None }
    }

    #[inline]
    pub(super) fn deliver(self) {
        self.deliver_to(carrier::make_ready);
    }

    #[inline]
    pub(super) fn deliver_to(self, queue: impl FnOnce(Runnable)) {
        match self {
            Self::Needless => {}
            Self::Fiber(fiber) => queue(fiber),
            Self::Thread(state) => WaitState::wake_thread(state.as_ptr()),
        }
    }
}

/// Waiters whose waits are decided. They run once this is dropped, so drop it after the lock's guard.
#[must_use = "drop this after releasing the lock"]
#[derive(Default)]
pub(crate) struct Wakeups(ManuallyDrop<Owed>);

/// Two words, which pass in registers. Moving more through memory costs as much as a lock.
#[derive(Default)]
enum Owed {
    #[default]
    Nothing,
    One(Wakeup),
    #[expect(clippy::box_collection)]
    Crowd(Box<Vec<Wakeup>>),
}

impl Wakeups {
    #[inline]
    pub(super) fn of(wakeup: Option<Wakeup>) -> Self {
        Self(ManuallyDrop::new(wakeup.map_or(Owed::Nothing, Owed::One)))
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        match &*self.0 {
            Owed::Nothing => 0,
            Owed::One(_) => 1,
            Owed::Crowd(crowd) => crowd.len(),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, wakeup: Wakeup) {
        self.0 = ManuallyDrop::new(match mem::take(&mut *self.0) {
            Owed::Nothing => Owed::One(wakeup),
            Owed::One(first) => Owed::Crowd(Box::new(vec![first, wakeup])),
            Owed::Crowd(mut crowd) => {
                crowd.push(wakeup);
                Owed::Crowd(crowd)
            }
        });
    }

    /// Delivers them now, handing the fibers to `queue`.
    #[inline]
    pub(super) fn deliver_to(&mut self, queue: impl FnMut(Runnable)) {
        match mem::take(&mut *self.0) {
            Owed::Nothing => {}
            Owed::One(only) => only.deliver_to(queue),
            Owed::Crowd(crowd) => deliver_crowd(*crowd, queue),
        }
    }
}

#[cold]
fn deliver_crowd(crowd: Vec<Wakeup>, mut queue: impl FnMut(Runnable)) {
    crowd.into_iter().for_each(|wakeup| wakeup.deliver_to(&mut queue));
}

impl Drop for Wakeups {
    #[inline]
    fn drop(&mut self) {
        match mem::take(&mut *self.0) {
            Owed::Nothing => {}
            Owed::One(only) => only.deliver(),
            // A crowd keeps its order, so none of it runs next.
            Owed::Crowd(crowd) => deliver_crowd(*crowd, carrier::make_ready_in_turn),
        }
    }
}
