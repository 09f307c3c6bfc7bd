//! Takes work from a carrier that is not getting through it.
//!
//! Moving a fiber moves its cache lines, and those of the fibers that it talks to. So a thief
//! watches a queue for a moment, and takes only what would not have had its turn meanwhile.
//!
//! Where turns are very short, sharing them may cost more than it gains. Taking from such a queue
//! is a bet: the thief takes a few, and if they do not keep it busy it stays away for a while.
//! They may also keep it busy only by fighting over the same memory. So if the two carriers together
//! get less done than the victim did alone, the thief gives them back.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{hint, mem};

use super::carrier::Carrier;
use super::lane::Lane;
use super::run_queue::Remote;
use super::runtime::Runtime;
use super::task::{ANYWHERE, Runnable};
use crate::sys;

// Times are in nanoseconds.

/// How long a thief watches.
const PATIENCE: u64 = 3_000;
/// About what it costs to move a fiber. A turn that is shorter is very short.
const MOVE_COST: u64 = 1_000;
/// A queue this long has waited, however fast it moves.
const CROWD: usize = 64;
const LARGEST_HAUL: usize = 512;
const LARGEST_BET: usize = 48;
/// For how long after a theft the thief checks that it helps.
const PROBATION: u64 = 1_000_000;
/// How long a thief stays away after one lost bet, and after many in a row.
const SHORTEST_ABSENCE: u64 = 200_000;
const LONGEST_ABSENCE: u64 = 20_000_000;

#[derive(PartialEq)]
pub(super) enum Theft {
    Done,
    /// There is queued work, but its own carrier keeps up with it.
    Premature,
    NothingQueued,
}

#[derive(Clone)]
struct Victim {
    lane: &'static Lane,
    driver: Arc<Remote>,
    is_pinned: bool,
}

struct Sighting {
    queued: usize,
    steps: u64,
    turns: u64,
    pace: u64,
}

impl Victim {
    /// How many fibers could be taken from behind the run-next slot.
    fn queued(&self) -> usize {
        self.lane.backlog_length() + if self.is_pinned { 0 } else { self.driver.queued() }
    }

    fn has_work(&self) -> bool {
        self.queued() > 0 || (!self.is_pinned && self.driver.has_next())
    }

    fn sight(&self) -> Sighting {
        let Remote { switches, spawns, turns, .. } = &*self.driver;
        Sighting {
            queued: self.queued(),
            steps: switches.get() + spawns.get(),
            turns: turns.get(),
            pace: self.driver.pace.load(Relaxed),
        }
    }

    fn take(&self, count: usize) -> Vec<Runnable> {
        let mut haul = Vec::with_capacity(count);
        if !self.is_pinned {
            haul.extend(self.driver.steal().take(count));
        }

        self.lane.with_backlog(|backlog| {
            let mut index = 0;
            for _ in 0..backlog.len().min(LARGEST_HAUL) {
                match backlog[index].home.get() {
                    _ if haul.len() == count => break,
                    ANYWHERE => haul.extend(backlog.remove(index)),
                    _ => index += 1,
                }
            }
        });
        haul
    }
}

/// The other lanes that have work, starting after `own` by a distance that `turn` varies.
fn victims(runtime: &'static Runtime, own: &Lane, turn: usize) -> impl Iterator<Item = Victim> {
    let (lanes, is_pinned) = (&runtime.lanes, runtime.is_pinned());
    let others = lanes.len() - 1;
    (0..others)
        .map(move |step| &lanes[(own.index + 1 + (turn + step) % others) % lanes.len()])
        .filter_map(move |lane| Some(Victim { lane, driver: lane.driver()?, is_pinned }))
        .filter(Victim::has_work)
}

pub(super) fn others_have_work(carrier: &Carrier) -> bool {
    victims(carrier.runtime, carrier.queue.lane, 0).next().is_some()
}

/// A carrier's memory of its bets.
#[derive(Default)]
pub(super) struct Thief {
    /// The open bet is won if the carrier is still busy at this time.
    break_even: Option<u64>,
    absence: u64,
    bets_again_at: u64,
    probation: Option<Probation>,
}

struct Probation {
    victim: Victim,
    /// How it did alone.
    pace: u64,
    /// Its count of steps at our last look.
    steps: u64,
    ends_at: u64,
}

impl Thief {
    /// Call this when the carrier has run out of work.
    pub(super) fn settle_bet(&mut self, now: u64) {
        match self.break_even.take() {
            Some(break_even) if now < break_even => self.stay_away(now),
            Some(_) => self.absence /= 2,
            None => {}
        }
    }

    fn stay_away(&mut self, now: u64) {
        self.absence = (2 * self.absence).clamp(SHORTEST_ABSENCE, LONGEST_ABSENCE);
        self.bets_again_at = now + self.absence;
    }

    /// Call this between quanta. It undoes the latest theft if that has slowed things down.
    pub(super) fn review(&mut self, carrier: &Carrier) {
        let now = carrier.recent_time();
        self.probation.take_if(|probation| now > probation.ends_at);
        let Some(Probation { victim, pace: alone, steps, .. }) = &mut self.probation else {
            return;
        };
        let (seen, ours) = (victim.sight(), carrier.queue.remote.pace.load(Relaxed));
        let is_stepping =
            mem::replace(steps, seen.steps) != seen.steps && !victim.driver.bed.is_occupied();
        let longest = ours.max(seen.pace);
        let has_failed = if *alone < MOVE_COST {
            // The right side is the pace of the two together. Long steps are other work, not a fight.
            longest < 5 * MOVE_COST && *alone * (ours + seen.pace) < ours * seen.pace
        } else {
            // The work has changed, so there is nothing to compare with until it has run alone.
            longest < MOVE_COST
        };
        if is_stepping && has_failed {
            let mut fibers: Vec<_> =
                carrier.chosen.take().into_iter().chain(carrier.queue.drain()).collect();
            carrier.queue.lane.with_backlog(|backlog| {
                fibers.extend(backlog.drain(..backlog.len().min(LARGEST_HAUL)))
            });
            victim.lane.send_back(fibers);
            (self.probation, self.break_even) = (None, None);
            self.stay_away(now);
        }
    }

    /// Tries to fill the carrier's queue from the others'. Call it in the carrier's own context.
    pub(super) fn attempt(&mut self, carrier: &Carrier) -> Theft {
        let Carrier { runtime, queue, .. } = carrier;
        let start = sys::now();
        let sightings: Vec<_> = victims(runtime, queue.lane, start as usize >> 6)
            .map(|victim| (victim.sight(), victim))
            .collect();
        if sightings.is_empty() {
            return Theft::NothingQueued;
        }
        // Behind a long turn there is no need to watch.
        let is_evident =
            sightings.iter().all(|(seen, _)| seen.pace >= MOVE_COST && seen.queued > 0);
        while !is_evident && sys::now() - start < PATIENCE {
            if !runtime.injector.is_empty() {
                return Theft::Premature;
            }
            hint::spin_loop();
        }
        let Some(haul) = sightings
            .iter()
            .map(|(before, victim)| self.rob(victim, before))
            .find(|haul| !haul.is_empty())
        else {
            return Theft::Premature;
        };
        queue.remote.steals.add(haul.len() as u64);
        queue.lane.with_backlog(|backlog| backlog.extend(haul));
        Theft::Done
    }

    fn rob(&mut self, victim: &Victim, before: &Sighting) -> Vec<Runnable> {
        let (after, now) = (victim.sight(), sys::now());
        let steps = after.steps - before.steps;
        let is_bet = steps > PATIENCE / MOVE_COST;
        let has_waited = after.turns - before.turns < before.queued as u64 || after.queued >= CROWD;
        let mut haul = Vec::new();
        if has_waited && !(is_bet && now < self.bets_again_at) {
            haul = victim.take(after.queued.div_ceil(2).min(if is_bet {
                LARGEST_BET
            } else {
                LARGEST_HAUL
            }));
        }
        if haul.is_empty() && steps == 0 && !victim.is_pinned {
            haul.extend(victim.driver.take_next());
        }
        if is_bet && !haul.is_empty() {
            self.break_even = Some(sys::now() + PATIENCE + haul.len() as u64 * MOVE_COST);
        }
        if !haul.is_empty() && !victim.is_pinned {
            // Just after another theft, its pace is not that of running alone.
            let earlier = self.probation.take().filter(|earlier| {
                now < earlier.ends_at && earlier.victim.lane.index == victim.lane.index
            });
            let pace = earlier.map_or(before.pace, |earlier| earlier.pace.min(before.pace));
            let (steps, ends_at) = (after.steps, now + PROBATION);
            self.probation = Some(Probation { victim: victim.clone(), pace, steps, ends_at });
        }
        haul
    }
}
