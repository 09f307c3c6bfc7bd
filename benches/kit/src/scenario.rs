//! The parts of the workloads that are the same on every runtime. The Go program mirrors them.

use std::hint::black_box;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs, io, process};

use crate::{Job, cpu_time, percentile, report, report_time};

pub const LOOPBACK: &str = "127.0.0.1:0";
pub const FAN_OUT: u64 = 10;
pub const CHANNEL_BOUND: usize = 64;
/// A task yields inside one of every so many critical sections.
pub const LOCKS_PER_YIELD: u64 = 100;
pub const LOCKS_PER_WRITE: u64 = 20;
pub const PERMITS: usize = 4;
pub const ECHO_BUFFER: usize = 1024;
pub const READ_TIMEOUT: Duration = Duration::from_secs(30);
pub const MESSAGE: [u8; 64] = [0x5a; 64];
pub const PAGE: [u8; 4096] = [0xa5; 4096];
pub const STREAM_CHUNK: usize = 64 << 10;
pub const STREAM_BYTES: u64 = 1 << 30;
pub const COPY_BYTES: u64 = 16 << 20;
pub const TICK: Duration = Duration::from_millis(1);
pub const HOG_TIME: Duration = Duration::from_millis(500);
pub const STUCK_TIME: Duration = Duration::from_secs(1);
/// How long a runtime has to give memory back.
pub const RELEASE_TIME: Duration = Duration::from_secs(10);

/// Has the connections that `listener` accepts send with Reno, which every Linux has.
///
/// Where the default is BBR, some connections settle into arming a timer for each packet. In a
/// virtual machine that doubles the time of a transfer, whichever contender it happens to.
pub fn send_without_pacing(listener: &impl AsRawFd) {
    let (fd, name) = (listener.as_raw_fd(), b"reno");
    let (value, length) = (name.as_ptr().cast(), name.len() as libc::socklen_t);
    // SAFETY: `value` points to `length` bytes.
    let result =
        unsafe { libc::setsockopt(fd, libc::IPPROTO_TCP, libc::TCP_CONGESTION, value, length) };
    assert_eq!(result, 0, "{}", io::Error::last_os_error());
}

/// The sum of `0..n`.
pub fn sum_below(n: u64) -> u64 {
    n * n.saturating_sub(1) / 2
}

/// Splits the leaves `first..first + count` among at most `FAN_OUT` children, as `(first, count)`.
pub fn subtrees(first: u64, count: u64) -> impl Iterator<Item = (u64, u64)> {
    let (share, end) = (count.div_ceil(FAN_OUT), first + count);
    (first..end).step_by(share as usize).map(move |start| (start, share.min(end - start)))
}

/// The number of tasks under the root of a tree.
pub fn tree_tasks(leaves: u64) -> u64 {
    if leaves == 1 { 0 } else { subtrees(0, leaves).map(|(_, count)| 1 + tree_tasks(count)).sum() }
}

/// Computes without a pause.
pub fn hog() {
    let started = Instant::now();
    while started.elapsed() < HOG_TIME {
        black_box(crunch(1));
    }
}

/// Some 30 µs of arithmetic.
#[inline(never)]
pub fn crunch(mut state: u64) -> u64 {
    for _ in 0..black_box(20_000) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    state
}

/// Uneven CPU work, timed against a perfect split of it among the workers.
pub struct Unbalanced {
    expected: u64,
    ideal: Duration,
    started: Instant,
}

impl Unbalanced {
    /// How many times a task crunches. Dealing the tasks out in turn gives the worst split in two.
    pub fn steps(task: u64) -> u64 {
        if task.is_multiple_of(2) { 400 } else { 40 }
    }

    /// Does all of the work on this thread, then starts the clock.
    pub fn start(job: Job) -> Self {
        let started = Instant::now();
        let result = |task| (0..Self::steps(task)).fold(task + 1, |state, _| crunch(state));
        let expected = (0..job.size).fold(0, |all, task| all ^ result(task));
        Self { expected, ideal: started.elapsed() / job.workers as u32, started: Instant::now() }
    }

    pub fn finish(self, results: Vec<u64>) {
        report("of_ideal", self.started.elapsed().div_duration_f64(self.ideal));
        assert_eq!(results.into_iter().fold(0, |all, result| all ^ result), self.expected);
    }
}

/// The time in which sleeps count. It leaves out the spawning and joining of the sleepers.
///
/// The sleepers watch the clock themselves, as a runtime that they saturate may starve a referee.
pub struct SleepWindow {
    /// Periods grow where more tasks would saturate any runtime.
    stretch: u32,
    length: Duration,
    /// Set by the first sleeper to start.
    span: OnceLock<Range<Instant>>,
    cpu_at_start: OnceLock<Duration>,
    cpu_at_end: OnceLock<Duration>,
}

impl SleepWindow {
    pub fn new(job: Job) -> &'static Self {
        let stretch = job.size.div_ceil(10_000) as u32;
        Box::leak(Box::new(Self {
            stretch,
            length: job.duration.max(Duration::from_millis(60)) * stretch,
            span: OnceLock::new(),
            cpu_at_start: OnceLock::new(),
            cpu_at_end: OnceLock::new(),
        }))
    }

    /// Periods are spread over 10 to 30 ms.
    pub fn sleeper(&'static self, task: u64) -> Sleeper {
        let period = Duration::from_micros(10_000 + task * 7919 % 20_000) * self.stretch;
        Sleeper { window: self, period, asleep_since: None, lateness: Vec::with_capacity(16) }
    }

    pub fn report(&self, sleepers: Vec<Sleeper>) {
        let mut lateness: Vec<_> = sleepers.into_iter().flat_map(|each| each.lateness).collect();
        let cpu_at_start = *self.cpu_at_start.get().expect("no sleeper woke in time");
        report_time("cpu", *self.cpu_at_end.wait() - cpu_at_start, lateness.len() as u64);
        report_time("p99", percentile(&mut lateness, 99), 1);
    }
}

/// A task that sleeps again and again, and notes how late it wakes.
pub struct Sleeper {
    window: &'static SleepWindow,
    period: Duration,
    asleep_since: Option<Instant>,
    lateness: Vec<Duration>,
}

impl Sleeper {
    /// How long to sleep now, or `None` at the end.
    pub fn next_sleep(&mut self) -> Option<Duration> {
        let (window, now) = (self.window, Instant::now());
        let span = window.span.get_or_init(|| now + window.length..now + 2 * window.length);
        let cpu_so_far = || cpu_time(process::id()).unwrap();
        if now >= span.end {
            window.cpu_at_end.get_or_init(cpu_so_far);
            return None;
        }
        if let Some(since) = self.asleep_since.replace(now).filter(|_| now >= span.start) {
            window.cpu_at_start.get_or_init(cpu_so_far);
            self.lateness
                .push((now - since).checked_sub(self.period).expect("a sleep ended early"));
        }
        Some(self.period)
    }
}

/// Where samples keep files: beside the program, as the temporary directory may not be on a disk.
pub fn scratch_path() -> PathBuf {
    env::current_exe().unwrap().with_file_name("bench-scratch")
}

/// A new directory of `entries` empty files.
pub fn scratch_directory(entries: u64) -> PathBuf {
    let directory = scratch_path();
    let _ = fs::remove_dir_all(&directory);
    fs::create_dir(&directory).unwrap();
    for entry in 0..entries {
        fs::write(directory.join(entry.to_string()), []).unwrap();
    }
    directory
}

/// A new file of `bytes`, made of `PAGE`s, in the page cache.
pub fn scratch_file(bytes: u64) -> PathBuf {
    let path = scratch_directory(0).join("file");
    fs::write(&path, PAGE.repeat(bytes as usize / PAGE.len())).unwrap();
    path
}
