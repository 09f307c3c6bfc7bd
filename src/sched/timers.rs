//! The deadlines of the fibers that parked on one lane.
//!
//! Most time-outs are removed long before they are due. So timers lie unsorted, in a slot for each
//! short span of time, and only those that fire together are put in order.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::task::Runnable;
use super::wait::Waiter;
use super::{Deadline, Outcome, SpinLock};

/// A span is two to this power nanoseconds.
const SPAN_BITS: u32 = 18;
/// For how many nanoseconds an idle carrier lets a timer wait, so that the next share its wake-up.
const LEEWAY: u64 = 80_000;

type Timer = (Deadline, Waiter);

pub(super) struct Timers {
    slots: SpinLock<Slots>,
    /// No later than the first deadline, to read without the lock.
    earliest: AtomicU64,
}

#[derive(Default)]
struct Slots {
    by_span: BTreeMap<u64, Slot>,
    /// An empty one, whose memory the next new slot takes over.
    spare: Option<Slot>,
}

/// It has at least one timer, and all are from `earliest` to `latest`.
struct Slot {
    earliest: Deadline,
    latest: Deadline,
    /// A timer that goes leaves a gap for the next, so that the others keep their places.
    places: Vec<Option<Timer>>,
    gaps: Vec<usize>,
    /// The few that outlasted a crowd, and gave up their places so that those could be freed.
    stragglers: BTreeSet<Timer>,
}

/// A timer and its place.
pub(super) struct Ticket<'a> {
    timers: &'a Timers,
    timer: Timer,
    index: usize,
}

impl Ticket<'_> {
    /// Does nothing if the timer has fired, and found the wait decided.
    pub(super) fn remove(self) {
        let Self { timers, timer: timer @ (deadline, _), index } = self;
        let mut slots = timers.slots.lock();
        let Entry::Occupied(mut slot) = slots.by_span.entry(deadline.0 >> SPAN_BITS) else {
            return;
        };
        slot.get_mut().remove(timer, index);
        if slot.get().is_empty() {
            slots.spare = slot.remove().into_spare();
            timers.note_earliest(&slots);
        }
    }
}

impl Timers {
    pub(super) fn new() -> Self {
        Self { slots: SpinLock::default(), earliest: AtomicU64::new(Deadline::NEVER.0) }
    }

    /// # Safety
    /// Unless the timer decides its wait, the waiter removes it before it goes on.
    pub(super) unsafe fn insert(&self, deadline: Deadline, waiter: Waiter) -> Ticket<'_> {
        let mut slots = self.slots.lock();
        if deadline < self.earliest() {
            self.earliest.store(deadline.0, Relaxed);
        }
        self.add(&mut slots, (deadline, waiter))
    }

    /// `insert` for another lane's carrier. It fails where this lane's would have to be told.
    ///
    /// # Safety
    /// As for `insert`.
    pub(super) unsafe fn insert_later(
        &self,
        deadline: Deadline,
        waiter: Waiter,
    ) -> Option<Ticket<'_>> {
        let mut slots = self.slots.lock();
        (deadline >= self.earliest()).then(|| self.add(&mut slots, (deadline, waiter)))
    }

    fn add(&self, slots: &mut Slots, timer @ (deadline, _): Timer) -> Ticket<'_> {
        let index = match slots.by_span.get_mut(&(deadline.0 >> SPAN_BITS)) {
            Some(slot) => slot.add(timer),
            None => slots.open(deadline).add(timer),
        };
        Ticket { timers: self, timer, index }
    }

    #[inline]
    pub(super) fn earliest(&self) -> Deadline {
        Deadline(self.earliest.load(Relaxed))
    }

    /// When an idle carrier should wake. A lone timer is exact, and a crowd costs few wake-ups.
    pub(super) fn alarm(&self) -> Deadline {
        if self.earliest() == Deadline::NEVER {
            return Deadline::NEVER;
        }
        let slots = self.slots.lock();
        let limit = Deadline(self.earliest().0.saturating_add(LEEWAY));
        let last = slots.by_span.values().take_while(|slot| slot.earliest <= limit).last();
        last.map_or(limit, |slot| slot.latest.min(limit))
    }

    /// Ends the waits that are due at `now`, and hands their fibers to `ready`, earliest first.
    pub(super) fn fire(&self, now: u64, mut ready: impl FnMut(Runnable)) {
        while self.earliest().0 <= now {
            let mut slots = self.slots.lock();
            let Some(mut first) = slots.by_span.first_entry() else { return };
            let mut due = first.get_mut().take_due(Deadline(now));
            if first.get().is_empty() {
                slots.spare = first.remove().into_spare();
            }
            self.note_earliest(&slots);
            due.iter().for_each(|(_, waiter)| waiter.prefetch());
            due.sort_unstable_by_key(|&(deadline, _)| deadline);
            // SAFETY: a waiter whose wait is decided otherwise still needs our lock, in `remove`.
            let claim = |(_, waiter): Timer| unsafe { waiter.claim(Outcome::TimedOut) };
            let wakeups: Vec<_> = due.into_iter().filter_map(claim).collect();
            drop(slots);
            wakeups.into_iter().for_each(|wakeup| wakeup.deliver_to(&mut ready));
        }
    }

    fn note_earliest(&self, slots: &Slots) {
        let first =
            slots.by_span.first_key_value().map_or(Deadline::NEVER, |(_, slot)| slot.earliest);
        self.earliest.store(first.0, Relaxed);
    }
}

impl Slots {
    /// Kept out of `add`, whose frame would reach stack lines that a woken fiber has yet to fetch.
    #[inline(never)]
    fn open(&mut self, deadline: Deadline) -> &mut Slot {
        let slot = Slot::around(deadline, self.spare.take());
        self.by_span.entry(deadline.0 >> SPAN_BITS).or_insert(slot)
    }
}

impl Slot {
    fn around(deadline: Deadline, spare: Option<Self>) -> Self {
        let (places, gaps) = spare.map(|spare| (spare.places, spare.gaps)).unwrap_or_default();
        Self { earliest: deadline, latest: deadline, places, gaps, stragglers: BTreeSet::new() }
    }

    fn into_spare(mut self) -> Option<Self> {
        const LARGEST_SPARE: usize = 1024;
        self.places.clear();
        self.gaps.clear();
        (self.places.capacity() <= LARGEST_SPARE).then_some(self)
    }

    fn is_empty(&self) -> bool {
        self.gaps.len() == self.places.len() && self.stragglers.is_empty()
    }

    fn add(&mut self, timer @ (deadline, _): Timer) -> usize {
        (self.earliest, self.latest) = (self.earliest.min(deadline), self.latest.max(deadline));
        let index = self.gaps.pop().unwrap_or_else(|| {
            self.places.push(None);
            self.places.len() - 1
        });
        self.places[index] = Some(timer);
        index
    }

    fn remove(&mut self, timer: Timer, index: usize) {
        /// So many gaps for each timer that is left are worth freeing.
        const SPARSE: usize = 16;

        if self.places.get(index) != Some(&Some(timer)) {
            self.stragglers.remove(&timer);
            return;
        }
        self.places[index] = None;
        self.gaps.push(index);
        let left = self.places.len() - self.gaps.len();
        if self.gaps.len() > SPARSE * (left + 1) {
            self.stragglers.extend(mem::take(&mut self.places).into_iter().flatten());
            self.gaps = Vec::new();
        }
    }

    fn take_due(&mut self, now: Deadline) -> Vec<Timer> {
        let mut due = Vec::with_capacity(self.places.len() - self.gaps.len());
        self.gaps.reserve(due.capacity());
        due.extend(self.stragglers.extract_if(.., |&(deadline, _)| deadline <= now));
        self.earliest = self.stragglers.first().map_or(self.latest, |&(deadline, _)| deadline);
        for (index, place) in self.places.iter_mut().enumerate() {
            match *place {
                Some((deadline, _)) if deadline > now => {
                    self.earliest = self.earliest.min(deadline)
                }
                Some(_) => {
                    due.extend(place.take());
                    self.gaps.push(index);
                }
                None => {}
            }
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::sched::wait_state::WaitState;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        /// Each step sets a timer, removes an earlier one, and lets time pass.
        #[test]
        fn timers_fire_when_due_unless_removed(steps in vec((0..1_000_000u64, 0..200usize, 0..60_000u64), 1..100)) {
            let states: Vec<_> = steps.iter().map(|_| WaitState::new()).collect();
            let (timers, mut now) = (Timers::new(), 0);
            let mut set: Vec<(u64, Option<Ticket<'_>>)> = Vec::new();
            for (state, &(delay, victim, pause)) in states.iter().zip(&steps) {
                state.begin(false, false);
                // SAFETY: the states outlive the timers.
                let ticket = unsafe { timers.insert(Deadline(now + delay), Waiter::at(state)) };
                set.push((now + delay, Some(ticket)));
                if let Some((deadline, ticket)) = set.get_mut(victim) {
                    ticket.take().into_iter().for_each(Ticket::remove);
                    if states[victim].is_waiting() {
                        *deadline = u64::MAX;
                    }
                }
                now += pause;
                timers.fire(now, |_| unreachable!("the waiters are threads"));

                for (state, (deadline, _)) in states.iter().zip(&set) {
                    prop_assert_eq!(state.is_waiting(), *deadline > now);
                }
                let next = set.iter().map(|timer| timer.0).filter(|&deadline| deadline > now).min();
                let next = next.unwrap_or(u64::MAX);
                prop_assert!(timers.earliest().0 <= next);
                prop_assert!((now + 1..=next.saturating_add(LEEWAY)).contains(&timers.alarm().0));
                prop_assert_eq!(timers.alarm() == Deadline::NEVER, next == u64::MAX);
            }
        }
    }

    #[test]
    fn stragglers_keep_their_deadlines_and_free_the_crowds_places() {
        let states: Vec<_> = (0..1000).map(|_| WaitState::new()).collect();
        let timers = Timers::new();
        let set = |(state, at): (&WaitState, u64)| {
            state.begin(false, false);
            // SAFETY: the states outlive the timers.
            (at, unsafe { timers.insert(Deadline(at), Waiter::at(state)) })
        };
        let tickets: Vec<_> = states.iter().zip(0..).map(set).collect();
        tickets.into_iter().filter(|(at, _)| at % 100 != 0).for_each(|(_, ticket)| ticket.remove());
        assert!(timers.slots.lock().by_span.values().all(|slot| slot.places.capacity() == 0));

        timers.fire(450, |_| unreachable!("the waiters are threads"));
        let fired = (0..).zip(&states).filter(|(_, state)| !state.is_waiting()).map(|(at, _)| at);
        assert_eq!(fired.collect::<Vec<_>>(), [0, 100, 200, 300, 400]);
        assert_eq!(timers.earliest(), Deadline(500));
    }

    #[test]
    fn a_lone_timer_is_exact() {
        let (state, timers) = (WaitState::new(), Timers::new());
        // SAFETY: the state outlives the timers.
        unsafe { timers.insert(Deadline(1_234_567), Waiter::at(&state)) };
        assert_eq!(timers.alarm(), Deadline(1_234_567));
    }
}
