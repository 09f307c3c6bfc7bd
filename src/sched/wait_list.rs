//! A first-in, first-out list of waiters, each on its own stack.

use std::cell::Cell;
use std::mem;
use std::ptr::{self, NonNull};

use super::spin_lock::SpinGuard;
use super::wait::{Wait, Waiter};
use super::wait_state::Outcome;
use super::wakeup::{Wakeup, Wakeups};

/// A waiter's place in a list. While it is linked, it belongs to whoever holds the list's lock.
struct Node {
    waiter: Waiter,
    has_one_way_out: bool,
    previous: Cell<Link>,
    next: Cell<Link>,
    is_linked: Cell<bool>,
}

type Link = Option<NonNull<Node>>;

/// The waiters for one thing. It lives under the same [`SpinLock`](super::SpinLock) as that thing.
#[derive(Default)]
pub(crate) struct WaitList {
    first: Link,
    last: Link,
}

// SAFETY: linked nodes are reached only through the list.
unsafe impl Send for WaitList {}

/// Joins the list that `list` picks, unlocks, and waits. It is woken only through that list.
#[inline(always)]
pub(crate) fn wait_in<T>(
    mut guard: SpinGuard<'_, T>,
    list: impl Fn(&mut T) -> &mut WaitList,
    wait: Wait,
) -> Outcome {
    let waiters = list(&mut guard);
    let waiting = wait.begin();
    let node = Node {
        waiter: waiting.waiter,
        has_one_way_out: waiting.has_one_way_out(),
        previous: Cell::new(waiters.last),
        next: Cell::new(None),
        is_linked: Cell::new(true),
    };
    // SAFETY: nothing below unwinds, and the node is unlinked before we return: by the waker that
    // claimed us, or else by us.
    unsafe { waiters.append(&node) };
    let lock = SpinGuard::unlock(guard);
    let outcome = waiting.block();
    if outcome != Outcome::Woken {
        let mut guard = lock.lock();
        if node.is_linked.get() {
            // SAFETY: it is in this list, whose lock we hold.
            unsafe { list(&mut guard).unlink(&node) };
        }
    }
    outcome
}

impl WaitList {
    pub(crate) const fn new() -> Self {
        Self { first: None, last: None }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// Ends the oldest wait that nothing else has ended.
    #[inline]
    pub(crate) fn wake_one(&mut self) -> Wakeups {
        Wakeups::of(self.claim_oldest())
    }

    #[inline]
    pub(crate) fn wake_all(&mut self) -> Wakeups {
        self.wake(usize::MAX)
    }

    #[inline]
    pub(super) fn wake(&mut self, limit: usize) -> Wakeups {
        let mut wakeups = Wakeups::default();
        while wakeups.count() < limit
            && let Some(wakeup) = self.claim_oldest()
        {
            wakeups.push(wakeup);
        }
        wakeups
    }

    #[inline]
    fn claim_oldest(&mut self) -> Option<Wakeup> {
        loop {
            // SAFETY: a linked node lives, and so does its waiter: if the claim fails, the waiter
            // still has to take the lock that we hold.
            unsafe {
                let node = self.first?.as_ref();
                self.unlink(node);
                let wakeup = if node.has_one_way_out {
                    node.waiter.claim_unrivalled()
                } else {
                    node.waiter.claim(Outcome::Woken)
                };
                if wakeup.is_some() {
                    return wakeup;
                }
            }
        }
    }

    /// # Safety
    /// `node` follows `self.last`, and stays where it is until it is unlinked.
    #[inline]
    unsafe fn append(&mut self, node: &Node) {
        let link = NonNull::new(ptr::from_ref(node).cast_mut());
        match mem::replace(&mut self.last, link) {
            // SAFETY: a linked node lives.
            Some(last) => unsafe { last.as_ref() }.next.set(link),
            None => self.first = link,
        }
    }

    /// # Safety
    /// `node` is in this list.
    #[inline]
    unsafe fn unlink(&mut self, node: &Node) {
        let (previous, next) = (node.previous.get(), node.next.get());
        // SAFETY: its neighbours are linked, so they live.
        unsafe {
            previous.map_or_else(|| self.first = next, |previous| previous.as_ref().next.set(next));
            next.map_or_else(|| self.last = previous, |next| next.as_ref().previous.set(previous));
        }
        node.is_linked.set(false);
    }
}
