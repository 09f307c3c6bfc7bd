//! Reading the stacks of fibers does not disturb them, however the reader is timed.

use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use fibers::runtime::{self, Backtrace, Frame};
use fibers::sync::mpsc;
use fibers::thread::{self, Thread};
use harness::{has_fibers, in_child};
use rstest::rstest;

/// Gives every wait of a worker a frame that a whole backtrace has exactly once.
#[inline(never)]
fn landmark(work: &dyn Fn()) {
    work();
    black_box(());
}

fn assert_whole(backtrace: &Backtrace) {
    let names = backtrace.frames().iter().filter_map(Frame::function);
    let landmarks = names.filter(|name| name.ends_with("landmark")).count();
    assert_eq!(landmarks, 1, "{backtrace}");
}

/// Each wait here has one way out, and so is ended without a locked instruction.
fn play_until(is_over: &AtomicBool) {
    let ((ping, pings), (pong, pongs)) = (mpsc::sync_channel(0), mpsc::channel());
    let partner = fibers::spawn(move || pings.iter().try_for_each(|ball| pong.send(ball)));
    for ball in (0u64..).take_while(|_| !is_over.load(SeqCst)) {
        ping.send(ball).unwrap();
        assert_eq!(pongs.recv(), Ok(ball));
    }
    drop(ping);
    partner.join().unwrap().unwrap();
}

fn grow_trees_until(is_over: &AtomicBool) {
    fn leaves(depth: u32) -> u32 {
        let Some(depth) = depth.checked_sub(1) else { return 1 };
        let halves = [(); 2].map(|()| fibers::spawn(move || leaves(depth)));
        halves.into_iter().map(|half| half.join().unwrap()).sum()
    }
    while !is_over.load(SeqCst) {
        assert_eq!(leaves(3), 8);
    }
}

#[rstest]
fn hand_offs_and_joins_go_on_under_dumps(#[values("2", "4")] carriers: &str) {
    if !has_fibers() {
        return;
    }
    in_child(&[("FIBERS_CARRIERS", carriers)], || {
        let is_over = &AtomicBool::new(false);
        thread::scope(|scope| {
            let workers: Vec<Thread> = [play_until, grow_trees_until]
                .repeat(3)
                .into_iter()
                .map(|work| scope.spawn(move || landmark(&|| work(is_over))).thread().clone())
                .collect();
            let dump = || {
                for dump in std::iter::repeat_with(runtime::dump).take(100) {
                    for worker in &workers {
                        let seen = dump.fibers().find(|fiber| fiber.id() == worker.id());
                        seen.expect("it is alive").backtrace().inspect(|trace| assert_whole(trace));
                    }
                }
            };
            let trace = || {
                let traces = workers.iter().cycle().filter_map(Thread::backtrace);
                traces.take(300).for_each(|trace| assert_whole(&trace));
            };
            let looks = std::thread::scope(|real| {
                [real.spawn(dump), real.spawn(trace)].map(|look| look.join())
            });
            is_over.store(true, SeqCst);
            assert!(looks.iter().all(Result::is_ok));
        });
        harness::eventually(|| runtime::dump().fibers().count() == 0);
    });
}

/// A fiber that its joiner runs goes straight back to that joiner, so it must not change lanes.
#[cfg(target_os = "linux")]
#[test]
fn a_pinned_joiner_stays_at_home_when_a_tracer_is_preempted() {
    use std::os::unix::thread::JoinHandleExt;
    use std::sync::Mutex;
    use std::time::Duration;

    use harness::hold_thread;

    const PREEMPTION: Duration = Duration::from_millis(1);
    static TARGET: Mutex<Option<Thread>> = Mutex::new(None);
    static IS_TRACING: AtomicBool = AtomicBool::new(false);
    static IS_PREEMPTED: AtomicBool = AtomicBool::new(false);
    static IS_OTHER_LANE_HELD: AtomicBool = AtomicBool::new(false);

    extern "C" fn preempt(_: libc::c_int) {
        IS_PREEMPTED.store(true, SeqCst);
        hold_thread(PREEMPTION);
    }
    fn hold_until(flag: &AtomicBool, value: bool) {
        while flag.load(SeqCst) != value {
            hold_thread(Duration::from_micros(10));
        }
    }
    fn trace_targets() {
        loop {
            hold_until(&IS_TRACING, true);
            let target = TARGET.lock().unwrap().take();
            while IS_TRACING.load(SeqCst) {
                black_box(target.as_ref().map(Thread::backtrace));
            }
        }
    }

    in_child(&[("FIBERS_MODE", "pinned"), ("FIBERS_CARRIERS", "2")], || {
        if !harness::is_pinned() {
            return;
        }
        crate::support::handle_signal(libc::SIGUSR1, preempt as *const () as usize, 0);
        let tracer = std::thread::spawn(trace_targets);
        // SAFETY: it has no preconditions.
        let os_thread = || unsafe { libc::pthread_self() };
        fibers::run(|| {
            let home = os_thread();
            for _ in 0..200 {
                let holder = fibers::spawn(|| {
                    IS_OTHER_LANE_HELD.store(true, SeqCst);
                    hold_until(&IS_OTHER_LANE_HELD, false);
                });
                hold_until(&IS_OTHER_LANE_HELD, true);
                // Quick steps, so that the end of the quantum goes unnoticed below.
                (0..1000).for_each(|_| fibers::yield_now());

                let ahead = fibers::spawn(|| hold_thread(2 * PREEMPTION));
                let target = fibers::spawn(|| ());
                *TARGET.lock().unwrap() = Some(target.thread().clone());
                IS_TRACING.store(true, SeqCst);
                hold_thread(Duration::from_micros(100));
                IS_PREEMPTED.store(false, SeqCst);
                // SAFETY: the tracer never ends.
                unsafe { libc::pthread_kill(tracer.as_pthread_t() as _, libc::SIGUSR1) };
                hold_until(&IS_PREEMPTED, true);
                IS_TRACING.store(false, SeqCst);

                let release = std::thread::spawn(|| {
                    hold_thread(PREEMPTION / 2);
                    IS_OTHER_LANE_HELD.store(false, SeqCst);
                });
                target.join().unwrap();
                assert_eq!(os_thread(), home, "a pinned fiber has changed threads");
                release.join().unwrap();
                crate::support::join_all(vec![holder, ahead]);
            }
        });
    });
}
