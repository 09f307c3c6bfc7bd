//! The receiver's wait. A sender that ends it hands its value over directly, past the queue.

use std::cell::Cell;
use std::ptr::NonNull;

use super::shared::Locked;
use crate::sched::{self, Outcome, Wait, WaitList, Wakeups};

/// It lives under the channel's lock.
pub(super) struct Inbox<T> {
    /// The one receiver, if it waits.
    waiter: WaitList,
    /// A place on that receiver's stack, which is the lock holder's while it is in the list.
    place: NonNull<Cell<Option<T>>>,
}

// SAFETY: the place is only a way to send a `T`.
unsafe impl<T: Send> Send for Inbox<T> {}

impl<T> Inbox<T> {
    pub(super) const fn new() -> Self {
        Self { waiter: WaitList::new(), place: NonNull::dangling() }
    }

    /// Unlocks and waits. Gives `None` at the deadline, and otherwise the value if one was handed over.
    #[inline]
    pub(super) fn wait(mut state: Locked<'_, T>, wait: Wait) -> Option<Option<T>> {
        assert!(!state.inbox.is_attended(), "a channel has one receiver");
        let place = Cell::new(None);
        state.inbox.place = NonNull::from(&place);
        let outcome = sched::wait_in(state, |state| &mut state.inbox.waiter, wait);
        (outcome == Outcome::Woken).then(|| place.take())
    }

    #[inline]
    fn is_attended(&self) -> bool {
        !self.waiter.is_empty()
    }

    /// Ends the receiver's wait with `value`, or gives that back if there is no wait to end.
    #[inline(always)]
    pub(super) fn deliver(&mut self, value: T) -> Result<Wakeups, T> {
        if !self.is_attended() {
            return Err(value);
        }
        // SAFETY: the receiver is in the list. If we fail to end its wait, it still needs our lock
        // to go on, and does not look at the place.
        let place = || unsafe { self.place.as_ref() };
        place().set(Some(value));
        match self.waiter.wake_one() {
            wakeups if wakeups.count() > 0 => Ok(wakeups),
            _ => Err(place().take().expect("it was just put there")),
        }
    }

    /// Ends the receiver's wait without a value.
    pub(super) fn wake(&mut self) -> Wakeups {
        self.waiter.wake_one()
    }
}
