//! What a carrier does between fibers, on its own stack and thread-locals: timers, descriptors,
//! looking for work, and sleeping.

use std::iter;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::carrier::Carrier;
use super::idle::{self, Rest, Search};
use super::lane::Lane;
use super::run_queue::settled;
use super::runtime::Runtime;
use super::steal::{self, Theft, Thief};

use super::{Deadline, linger, local, monitor, reactor};
use crate::sys::poller::Events;
use crate::sys::tls::ThreadPointer;
use crate::sys::{self, Direct};

// Times are in nanoseconds.

/// A watcher's first nap. Each next one is twice as long, up to the longest.
const SHORTEST_NAP: u64 = 25_000;
const LONGEST_NAP: u64 = 200_000;
/// A watcher that sees no queued work this many times running goes to sleep.
const EMPTY_LOOKS: u32 = 3;
/// Two lanes that together stay awake for less than this at a time are better off as one.
const LIGHT_STINT: u64 = 100_000;
/// How often a carrier returns its spare stacks, so that they can be trimmed.
const TIDY_INTERVAL: u64 = 1_000_000_000;

/// The most fibers that a carrier takes from outside before it runs some.
const LARGEST_BATCH: usize = 256;

/// Makes the calling thread the carrier of `lane`, until it is replaced.
pub(super) fn drive(runtime: &'static Runtime, lane: &'static Lane, own: Option<ThreadPointer>) {
    let _direct = Direct::begin();
    let carrier = Carrier::new(runtime, lane, own);
    // SAFETY: thread-locals name the carrier only while this thread runs on them, below this frame.
    local::set(Some(unsafe { NonNull::from(&carrier).as_ref() }), None);
    runtime.carriers.enrol(&carrier.queue.remote);
    if let Some(stuck) = lane.replace_driver(Arc::clone(&carrier.queue.remote)) {
        stuck.is_replaced.store(true, SeqCst);
        idle::wake(&stuck.bed);
        lane.inherit(stuck.steal_all().collect());
    }
    monitor::notice_activity();

    Driver {
        carrier: &carrier,
        events: Events::new(),
        thief: Thief::default(),
        lingers: false,
        polls_again_at: 0,
        tidy_at: 0,
        woke_at: 0,
    }
    .run();

    lane.send(carrier.chosen.take());
    carrier.queue.hand_over();
    carrier.stacks.clear();
    carrier.recycler.clear();
    runtime.carriers.retire(&carrier.queue.remote);
    local::set(None, None);
    monitor::notice_activity();
}

struct Driver<'a> {
    carrier: &'a Carrier,
    events: Events,
    thief: Thief,
    /// Work from another thread came just after the last time that we ran out.
    lingers: bool,
    /// The count of turns when the last poll's fibers will have run. Until then further events
    /// wait in the kernel, where they cost nothing, and not in our queue, where they go cold.
    polls_again_at: u64,
    tidy_at: u64,
    woke_at: u64,
}

impl Driver<'_> {
    fn run(&mut self) {
        let carrier = self.carrier;
        while !carrier.is_replaced() {
            if carrier.pacer.has_chores.get() {
                self.gather();
                carrier.pacer.begin_quantum();
                self.thief.review(carrier);

                if reactor::is_in_use()
                    && !idle::poller_is_taken()
                    && carrier.queue.remote.turns.get() >= self.polls_again_at
                {
                    reactor::peek(&mut self.events);
                    self.dispatch_events();
                }
                self.share();
            }
            match carrier.chosen.take().or_else(|| carrier.pick()) {
                Some(fiber) => {
                    carrier.hand_over_if_replaced();
                    carrier.run(fiber);
                }
                None => self.find_work(),
            }
        }
    }

    /// Queues the fibers that are due or were sent from outside. Returns the time.
    fn gather(&mut self) -> u64 {
        let Carrier { runtime, queue, stacks, recycler, .. } = self.carrier;
        let now = self.carrier.pacer.read_clock(&queue.remote);
        queue.lane.timers.fire(now, |fiber| self.carrier.queue_cold(fiber));
        if !runtime.injector.is_empty() {
            let fair_share = (runtime.injector.len() / runtime.lanes.len() + 1).min(LARGEST_BATCH);
            for fiber in iter::from_fn(|| settled(|| runtime.injector.steal())).take(fair_share) {
                // Pinned fibers are stolen only from the backlog.
                if runtime.is_pinned() { queue.push_to_backlog(fiber) } else { queue.push(fiber) }
            }
        }
        if now >= self.tidy_at {
            self.tidy_at = now + TIDY_INTERVAL;
            stacks.clear();
            recycler.clear();
            queue.lane.with_backlog(|backlog| backlog.shrink_to(1024.max(2 * backlog.len())));
        }
        now
    }

    fn dispatch_events(&mut self) {
        let carrier = self.carrier;
        let mut any = false;
        reactor::dispatch(&self.events, |fiber| {
            carrier.queue_cold(fiber);
            any = true;
        });
        if any {
            self.polls_again_at =
                carrier.queue.remote.turns.get() + carrier.queue.len().min(LARGEST_BATCH) as u64;
        }
    }

    /// Calls another carrier if there is much work behind the next fiber, and finds a host if little.
    fn share(&self) {
        let Carrier { runtime, queue, pacer, .. } = self.carrier;
        self.carrier.host.set(self.find_host());
        if !runtime.injector.is_empty() {
            idle::offer_injected();
        } else if let others @ 1.. = queue.len().saturating_sub(1) {
            if !pacer.gets_through(others, &queue.remote) {
                idle::offer_queued();
            }
            // Or the time spent on gathering them would count as theirs.
            pacer.read_clock(&queue.remote);
        }
    }

    /// Returns once the queue has work, or the carrier has been replaced.
    fn find_work(&mut self) {
        let carrier = self.carrier;
        let lanes = carrier.runtime.lanes.len();
        let (mut search, mut nap, mut empty_looks) = (None, SHORTEST_NAP, EMPTY_LOOKS);
        self.polls_again_at = 0;
        let ran_out_at = self.gather();
        self.thief.settle_bet(ran_out_at);
        while carrier.queue.is_empty() && !carrier.is_replaced() {
            if search.is_none() && (self.lingers || (lanes > 1 && !self.expects_work())) {
                search = Search::begin(lanes.div_ceil(2));
            }
            if search.is_some() {
                match self.thief.attempt(carrier) {
                    Theft::Done => break,
                    Theft::Premature => empty_looks = 0,
                    Theft::NothingQueued => empty_looks = empty_looks.saturating_add(1),
                }
                if self.lingers && self.linger(ran_out_at) {
                    self.gather();
                    continue;
                }
            }
            carrier.queue.lane.stint.store(carrier.recent_time() - self.woke_at, Relaxed);
            search = self.rest(search, (empty_looks < EMPTY_LOOKS).then_some(nap));
            nap = (2 * nap).min(LONGEST_NAP);
            let was_sent_work = self.was_sent_work();
            self.woke_at = self.gather();
            self.lingers = self.woke_at - ran_out_at < 2 * linger::LIMIT && was_sent_work;
        }
        if let Some(search) = search {
            // Nobody was called while we searched, so pass the task on.
            search.end();
            if steal::others_have_work(carrier) {
                idle::offer_queued();
            }
        }
        if !carrier.pacer.has_chores.get() {
            self.share();
        }
    }

    /// Waits briefly for work from another thread, which may need our CPU to produce it.
    fn linger(&mut self, since: u64) -> bool {
        self.lingers = linger::until(since, || self.was_sent_work());
        self.lingers
    }

    /// A carrier whose own timer is about to fire looks for other work only when it is called.
    fn expects_work(&self) -> bool {
        self.carrier.queue.lane.timers.earliest().0 < self.carrier.recent_time() + LONGEST_NAP
    }

    /// Looks for a lower lane that could run our sleepers too. Waking costs more than they do.
    fn find_host(&self) -> Option<&'static Lane> {
        let (runtime, own) = (self.carrier.runtime, self.carrier.queue.lane);
        let now = self.carrier.recent_time();
        let stint = own.stint.load(Relaxed).max(now - self.woke_at);
        own.stint.store(stint, Relaxed);
        if stint >= LIGHT_STINT || runtime.is_pinned() {
            return None;
        }
        let other = &runtime.lanes[(now as usize >> 6).checked_rem(own.index)?];
        // Its next timer is near, and not so overdue that it may be stuck.
        let wakes_often = other.timers.earliest().0.abs_diff(now) < LONGEST_NAP;
        (wakes_often && stint + other.stint.load(Relaxed) < LIGHT_STINT).then_some(other)
    }

    fn was_sent_work(&self) -> bool {
        !self.carrier.runtime.injector.is_empty() || self.carrier.queue.lane.backlog_length() > 0
    }

    /// Sleeps until there may be work. With a `nap`, offers to be the watcher.
    fn rest(&mut self, search: Option<Search>, nap: Option<u64>) -> Option<Search> {
        let Carrier { runtime, queue, stacks, recycler, .. } = self.carrier;
        if let (None, Some(on_idle)) = (nap, &runtime.on_idle) {
            // The panic hook has reported a panic, and the carrier must go on.
            let _ = panic::catch_unwind(AssertUnwindSafe(on_idle));
        }
        let rest = Rest::begin(&queue.remote.bed, search, reactor::is_in_use(), nap.is_some());
        let has_work = !runtime.injector.is_empty()
            || !queue.is_empty()
            || self.carrier.is_replaced()
            || (rest.is_last && !self.expects_work() && steal::others_have_work(self.carrier))
            || (!rest.polls && reactor::is_in_use() && !idle::poller_is_taken());
        let polls = rest.polls && !has_work;
        if !has_work {
            let nap_end = nap
                .filter(|_| rest.watches)
                .map_or(Deadline::NEVER, |nap| Deadline(sys::now() + nap));
            let tidy = if stacks.has_stacks() || !recycler.is_empty() {
                Deadline(self.tidy_at)
            } else {
                Deadline::NEVER
            };
            let until = queue.lane.timers.alarm().min(nap_end).min(tidy);
            if polls { reactor::wait(&mut self.events, until) } else { rest.sleep(until) }
        }
        let search = rest.end();
        monitor::notice_activity();
        if polls {
            self.dispatch_events();
        }
        search
    }
}
