//! Sleepers wake, and never early, whichever lane has their timers.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use fibers::thread;
use harness::{eventually, hold_thread, in_child, is_isolated};
use rstest::rstest;

const SLEEPERS: usize = 24;

/// The sleeps are short and uneven, so that lanes wake often enough to share their timers.
fn doze(sleeper: usize, round: usize) {
    let length = Duration::from_micros(20 + (37 * sleeper + 101 * round) as u64 % 900);
    let start = Instant::now();
    fibers::sleep(length);
    let slept = start.elapsed();
    assert!(slept >= length, "a sleep of {length:?} took {slept:?}");
}

#[rstest]
fn no_sleeper_wakes_early(#[values("1", "2", "4")] carriers: &str) {
    in_child(&[("FIBERS_CARRIERS", carriers)], || {
        thread::scope(|scope| {
            for sleeper in 0..SLEEPERS {
                scope.spawn(move || (0..300).for_each(|round| doze(sleeper, round)));
            }
        });
    });
}

/// With no threads to spare, the stuck lane gets no new carrier, and the monitor fires its timers.
#[rstest]
fn all_sleepers_wake_while_a_lane_is_stuck(
    #[values("2", "4")] carriers: &str,
    #[values("0", "100")] max_threads: &str,
    #[values(std::hint::spin_loop, || hold_thread(Duration::from_millis(2)))] stall: fn(),
) {
    if !is_isolated() {
        return;
    }
    in_child(&[("FIBERS_CARRIERS", carriers), ("FIBERS_MAX_THREADS", max_threads)], || {
        let (rounds, is_over) =
            (&[const { AtomicUsize::new(0) }; SLEEPERS], &AtomicBool::new(false));
        let counts = || rounds.each_ref().map(|count| count.load(SeqCst));
        let all_woke_since =
            |before: [usize; _]| counts().iter().zip(before).all(|(&now, then)| now > then + 1);
        thread::scope(|scope| {
            for (sleeper, count) in rounds.iter().enumerate() {
                scope.spawn(move || {
                    while !is_over.load(SeqCst) {
                        doze(sleeper, count.fetch_add(1, SeqCst));
                    }
                });
            }
            let hog = scope.spawn(move || {
                for round in 0..10 {
                    // These take it to the lane that has the timers.
                    (0..20).for_each(|nap| doze(round, nap));
                    let before = counts();
                    while !all_woke_since(before) {
                        stall();
                    }
                }
            });
            eventually(|| hog.is_finished());
            is_over.store(true, SeqCst);
        });
    });
}
