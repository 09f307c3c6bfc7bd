//! What the two ends of a channel share. One design serves all three kinds.
//!
//! Senders push onto a queue under a spin lock. There is only one receiver, so it swaps that whole
//! queue for its own empty one, its *batch*, and then pops without the lock.
//!
//! A sender that finds the channel full pushes its value all the same, and then waits until enough
//! have been received to bring it within the bound. So waiting senders own the last values in the
//! channel, in order, and are never woken in vain. A rendezvous is simply a bound of 0.

use std::mem;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{RecvTimeoutError, SendError, TryRecvError, TrySendError};

use super::inbox::Inbox;
use super::queue::{Block, Queue};
use super::select::Subscription;
use crate::sched::{self, Deadline, Reason, SpinGuard, SpinLock, Wait, WaitList};
use crate::sync::raw::spin_until;

/// More than can ever be counted as in flight.
pub(super) const UNBOUNDED: usize = usize::MAX;

/// The low bit of `Channel::received`. It changes only under the lock.
const SENDERS_WAIT: usize = 1;
/// Values are counted in steps that leave that bit alone. The counts wrap.
const STEP: usize = 2;

// In this order, so that what every `recv` uses is a cache line away from what every `send` does.
#[repr(C)]
pub(super) struct Channel<T> {
    state: SpinLock<State<T>>,
    /// The queue has values, or the senders are gone. Written under the lock.
    ready: AtomicBool,
    /// Written under the lock.
    receiver_gone: AtomicBool,
    _gap: [usize; 8],
    bound: usize,
    /// How many values have been received, kept only if there is a bound.
    received: AtomicUsize,
}

pub(super) struct State<T> {
    queue: Queue<T>,
    /// The senders' copy of `Channel::bound`.
    bound: usize,
    sent: usize,
    /// A past value of `Channel::received`, which saves reading it until the channel seems full.
    received: usize,
    senders_gone: bool,
    pub(super) inbox: Inbox<T>,
    selector: Option<Subscription>,
    senders: WaitList,
    waiting_senders: usize,
    /// The values of the senders that were waiting when the receiver went, the last one first.
    refused: Vec<Option<T>>,
}

pub(super) type Locked<'a, T> = SpinGuard<'a, State<T>>;

// No user code runs while the state is inconsistent.
impl<T> UnwindSafe for Channel<T> {}
impl<T> RefUnwindSafe for Channel<T> {}

impl<T> State<T> {
    /// Whether one more value is known to fit.
    #[inline]
    fn has_room_for_one(&self) -> bool {
        in_flight(self.sent, self.received) < self.bound
    }
}

/// How many values were counted in `sent` and not in `received`.
#[inline]
fn in_flight(sent: usize, received: usize) -> usize {
    sent.wrapping_sub(received & !SENDERS_WAIT) / STEP
}

impl<T> Channel<T> {
    pub(super) fn new(bound: usize) -> Self {
        let state = State {
            queue: Queue::with_room(),
            bound,
            sent: 0,
            received: 0,
            senders_gone: false,
            inbox: Inbox::new(),
            selector: None,
            senders: WaitList::new(),
            waiting_senders: 0,
            refused: Vec::new(),
        };
        Self {
            state: SpinLock::new(state),
            ready: AtomicBool::new(false),
            receiver_gone: AtomicBool::new(false),
            _gap: [0; 8],
            bound,
            received: AtomicUsize::new(0),
        }
    }
}

/// The sending side.
impl<T> Channel<T> {
    /// Sends without regard to the bound.
    #[inline]
    pub(super) fn send_unbounded(&self, value: T) -> Result<(), SendError<T>> {
        let Some(state) = self.lock_to_push() else { return Err(SendError(value)) };
        let refused = self.offer_if(state, value, |_| true).is_err();
        debug_assert!(!refused);
        Ok(())
    }

    #[inline]
    pub(super) fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        let Some(state) = self.lock_to_push() else {
            return Err(TrySendError::Disconnected(value));
        };
        self.offer(state, value).map_err(|(_, value)| TrySendError::Full(value))
    }

    #[inline]
    pub(super) fn send(&self, value: T) -> Result<(), SendError<T>> {
        let Some(state) = self.lock_to_push() else { return Err(SendError(value)) };
        self.offer(state, value).or_else(|(state, value)| self.send_when_full(state, value))
    }

    /// Locks, with room in the queue. `None` if the receiver is gone.
    #[inline]
    fn lock_to_push(&self) -> Option<Locked<'_, T>> {
        loop {
            let state = self.state.lock();
            if self.receiver_gone.load(Relaxed) {
                return None;
            }
            if state.queue.has_room() {
                return Some(state);
            }
            self.grow(state);
        }
    }

    #[cold]
    fn grow(&self, state: Locked<'_, T>) {
        let previous_len = state.queue.block_len();
        drop(state);
        let mut block = Block::after(previous_len);
        self.state.lock().queue.grow(&mut block);
    }

    /// Sends if that needs no wait, and otherwise gives its arguments back.
    #[inline]
    fn offer<'a>(&self, state: Locked<'a, T>, value: T) -> Result<(), (Locked<'a, T>, T)> {
        self.offer_if(state, value, |state| {
            if !state.has_room_for_one() {
                state.received = self.received.load(Acquire);
            }
            state.has_room_for_one()
        })
    }

    /// Sends if the value `fits`, or if a waiting receiver takes it.
    #[inline(always)]
    fn offer_if<'a>(
        &self,
        mut state: Locked<'a, T>,
        value: T,
        fits: impl FnOnce(&mut State<T>) -> bool,
    ) -> Result<(), (Locked<'a, T>, T)> {
        let value = match state.inbox.deliver(value) {
            Ok(_wakeups) => {
                drop(state);
                return Ok(());
            }
            Err(value) => value,
        };
        let claim = state.selector.as_ref().and_then(Subscription::claim);
        if claim.is_none() && !fits(&mut state) {
            return Err((state, value));
        }
        self.push(&mut state, value);
        drop(state);
        Ok(())
    }

    #[inline]
    fn push(&self, state: &mut State<T>, value: T) {
        state.queue.push(value);
        state.sent = state.sent.wrapping_add(STEP);
        self.ready.store(true, Release);
    }

    #[inline(never)]
    fn send_when_full<'a>(
        &'a self,
        mut state: Locked<'a, T>,
        mut value: T,
    ) -> Result<(), SendError<T>> {
        if self.bound > 0 && !sched::is_fiber() {
            let sent = state.sent;
            drop(state);
            spin_until(|| in_flight(sent, self.received.load(Relaxed)) < self.bound);
            let Some(relocked) = self.lock_to_push() else { return Err(SendError(value)) };
            match self.offer(relocked, value) {
                Ok(()) => return Ok(()),
                Err(returned) => (state, value) = returned,
            }
        }
        self.push(&mut state, value);
        self.wait_for_room(state)
    }

    /// Waits until the value that was pushed last is within the bound.
    fn wait_for_room(&self, mut state: Locked<'_, T>) -> Result<(), SendError<T>> {
        let ticket = state.sent;
        if state.waiting_senders == 0 {
            // The receiver pops without the lock. Either it sees the flag or we see its progress.
            let received = self.received.fetch_or(SENDERS_WAIT, AcqRel);
            if in_flight(ticket, received) <= self.bound {
                self.received.fetch_and(!SENDERS_WAIT, Relaxed);
                return Ok(());
            }
        }
        state.waiting_senders += 1;
        sched::wait_in(state, |state| &mut state.senders, Wait::new(Reason::ChannelSend));
        if !self.receiver_gone.load(Acquire) {
            return Ok(());
        }
        let mut state = self.state.lock();
        let from_last = in_flight(state.sent, ticket);
        let refused = state.refused.get_mut(from_last).and_then(Option::take);
        refused.map_or(Ok(()), |value| Err(SendError(value)))
    }

    pub(super) fn disconnect_senders(&self) {
        let mut state = self.state.lock();
        state.senders_gone = true;
        self.ready.store(true, Release);
        let _wakeups = (state.inbox.wake(), state.selector.as_ref().map(Subscription::claim));
        drop(state);
    }
}

/// The receiving side. `batch` is the receiver's own queue, whose values precede the shared ones.
impl<T> Channel<T> {
    /// Whether receiving needs no wait, even with an empty batch. Only the receiver can undo that.
    #[inline]
    pub(super) fn is_ready(&self) -> bool {
        self.ready.load(Acquire)
    }

    #[inline]
    pub(super) fn try_recv(&self, batch: &mut Queue<T>) -> Result<T, TryRecvError> {
        if let Some(value) = self.pop(batch) {
            Ok(value)
        } else if self.is_ready() {
            self.refill(batch).ok_or(TryRecvError::Disconnected)
        } else {
            Err(TryRecvError::Empty)
        }
    }

    /// Calls `deadline` only if it has to wait.
    #[inline]
    pub(super) fn recv(
        &self,
        batch: &mut Queue<T>,
        deadline: impl FnOnce() -> Deadline,
    ) -> Result<T, RecvTimeoutError> {
        if let Some(value) = self.pop(batch) {
            return Ok(value);
        }
        let handed = if self.is_ready() {
            None
        } else {
            self.wait(deadline()).ok_or(RecvTimeoutError::Timeout)?
        };
        handed.or_else(|| self.refill(batch)).ok_or(RecvTimeoutError::Disconnected)
    }

    #[inline]
    fn pop(&self, batch: &mut Queue<T>) -> Option<T> {
        let value = batch.pop()?;
        if self.bound != UNBOUNDED && self.received.fetch_add(STEP, AcqRel) & SENDERS_WAIT != 0 {
            self.release_sender(self.state.lock());
        }
        Some(value)
    }

    /// `None` at the deadline. Otherwise a value was handed over, or the channel is ready.
    #[inline]
    fn wait(&self, deadline: Deadline) -> Option<Option<T>> {
        // At a rendezvous, a sender that finds the receiver spinning has to sleep in its place.
        if self.bound > 0 && spin_until(|| self.is_ready() || deadline.has_passed()) {
            return self.is_ready().then_some(None);
        }
        let state = self.state.lock();
        if self.is_ready() {
            return Some(None);
        }
        Inbox::wait(state, Wait::new(Reason::ChannelRecv).until(deadline))
    }

    /// Receives the first value of the shared queue, and moves the rest to the empty `batch`.
    #[inline]
    fn refill(&self, batch: &mut Queue<T>) -> Option<T> {
        let mut state = self.state.lock();
        if state.queue.is_empty() {
            return None;
        }
        let only = state.queue.pop_if_only();
        if only.is_none() {
            mem::swap(batch, &mut state.queue);
        }
        self.ready.store(state.senders_gone, Relaxed);
        if self.bound == UNBOUNDED {
            drop(state);
        } else {
            // Senders write this only under the lock, so it needs no atomic addition.
            self.received.store(self.received.load(Relaxed).wrapping_add(STEP), Release);
            self.release_sender(state);
        }
        only.or_else(|| batch.pop())
    }

    /// Wakes the first waiting sender, if its value is now within the bound.
    #[inline]
    fn release_sender(&self, mut state: Locked<'_, T>) {
        let received = self.received.load(Relaxed);
        let waiting = state.waiting_senders;
        if waiting == 0 || in_flight(state.sent, received) >= self.bound + waiting {
            return;
        }
        state.waiting_senders -= 1;
        if waiting == 1 {
            self.received.store(received & !SENDERS_WAIT, Release);
        }
        let wakeup = state.senders.wake_one();
        drop(state);
        drop(wakeup);
    }

    /// Sets or clears the `select` that is told when the channel becomes ready.
    pub(super) fn subscribe(&self, selector: Option<Subscription>) {
        let mut state = self.state.lock();
        // Senders take a subscription to mean that the channel is empty and the receiver waiting.
        // The `select` outlives it, so dropping one here frees nothing.
        state.selector = selector.filter(|_| !self.is_ready());
    }

    /// Gives waiting senders their values back, and drops the others in order.
    pub(super) fn disconnect_receiver(&self, mut batch: Queue<T>) {
        let mut state = self.state.lock();
        self.receiver_gone.store(true, Release);
        let mut queue = mem::replace(&mut state.queue, Queue::new());
        let waiting = mem::take(&mut state.waiting_senders);
        drop(state);
        if waiting > 0 {
            let mut refused =
                (0..waiting).map(|_| queue.pop_last().or_else(|| batch.pop_last())).collect();
            let mut state = self.state.lock();
            mem::swap(&mut state.refused, &mut refused);
            let wakeups = state.senders.wake_all();
            drop(state);
            drop(wakeups);
        }
        drop((batch, queue));
    }
}
