//! What the test suites share: time limits, child processes and readings of this process.

use std::hint::black_box;
use std::io::Read;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, panic, thread};

use fibers::runtime::{Mode, mode};

#[cfg(feature = "intercept")]
fibers::intercept!();

/// No test may take longer than this.
pub const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Set in a child process to the name of the test whose body it runs.
const CHILD: &str = "HARNESS_CHILD";

/// Makes the promise that `FIBERS_MODE=pinned` needs, before `main` of every test binary.
///
/// It starts nothing. A child that is given `HARNESS_MAY_PIN=0` goes without.
#[cfg(unix)]
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static ALLOW_PINNING: extern "C" fn() = {
    extern "C" fn allow() {
        let is = |name, text| env::var_os(name).is_some_and(|value| value == text);
        if is("FIBERS_MODE", "pinned") && !is("HARNESS_MAY_PIN", "0") {
            // SAFETY: the tests that keep thread-local state across a wait do not run in this mode.
            let _ = unsafe { fibers::runtime::Config::new().share_thread_locals() };
        }
    }
    allow
};

/// Compiles the listed modules twice: against std, and against fibers.
///
/// Each module imports `super::{check, lib}`. `lib` is the library under test, and `check(body)`
/// runs a test body under the time limit. For fibers it runs it off a fiber and then on one.
#[macro_export]
macro_rules! against_std_and_fibers {
    ($($module:ident),+ $(,)?) => {
        #[path = "."]
        mod on_std {
            use ::std as lib;
            use $crate::on_thread as check;
            $(mod $module;)+
        }

        #[path = "."]
        #[allow(clippy::duplicate_mod)]
        mod on_fibers {
            use ::fibers as lib;
            use $crate::off_and_on_fiber as check;
            $(mod $module;)+
        }
    };
}

/// Runs `body` on an OS thread, under the time limit.
pub fn on_thread(body: impl FnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<()>();
    let test = thread::spawn(move || {
        let _running = running;
        body();
    });
    assert_ne!(ended.recv_timeout(TIME_LIMIT), Err(RecvTimeoutError::Timeout), "the test hangs");
    test.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
}

/// Runs `body` on a fiber, under the time limit.
pub fn on_fiber(body: impl FnOnce() + Send + 'static) {
    on_thread(|| fibers::run(body));
}

/// Runs `body` on an OS thread and then on a fiber.
pub fn off_and_on_fiber(body: impl Fn() + Clone + Send + 'static) {
    on_thread(body.clone());
    on_fiber(body);
}

/// Runs the calling test again in a process of its own, where it runs `body` on an OS thread.
///
/// Returns how that process ended. Call it once in a test, on the test's own thread. Where test
/// binaries need a launcher, such as an emulator, `HARNESS_RUNNER` holds its command line.
pub fn child_output(settings: &[(&str, &str)], body: impl FnOnce()) -> Output {
    child_output_within(TIME_LIMIT, settings, body)
}

/// [`child_output`], with a time limit of its own.
pub fn child_output_within(
    limit: Duration,
    settings: &[(&str, &str)],
    body: impl FnOnce(),
) -> Output {
    let test = thread::current().name().expect("called on the test's thread").to_owned();
    if env::var(CHILD).is_ok_and(|name| name == test) {
        body();
        std::process::exit(0);
    }
    let mut command = this_binary();
    command.args([&test, "--exact", "--nocapture", "--include-ignored"]);
    output_within(limit, command.env(CHILD, &test).envs(settings.iter().copied()))
}

/// Runs this binary's tests whose names contain one of `filters` again, with other settings.
pub fn rerun(settings: &[(&str, &str)], filters: &[&str]) {
    let output = output_in_time(this_binary().args(filters).envs(settings.iter().copied()));
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
    for filter in filters {
        assert!(report.contains(filter), "no test's name contains {filter}");
    }
}

fn this_binary() -> Command {
    let runner = env::var("HARNESS_RUNNER").unwrap_or_default();
    let mut words = runner.split_whitespace().map(String::from).chain(env::args().take(1));
    let mut command = Command::new(words.next().expect("the test binary has a name"));
    command.args(words);
    command
}

/// Like [`child_output`], and fails unless the process succeeds.
pub fn in_child(settings: &[(&str, &str)], body: impl FnOnce()) {
    child_stderr(settings, body);
}

/// Like [`in_child`], and returns what the process printed on stderr.
pub fn child_stderr(settings: &[(&str, &str)], body: impl FnOnce()) -> String {
    let output = child_output(settings, body);
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{}\n{stderr}", output.status);
    stderr
}

/// Runs `body` on a fiber, in a process of its own that has one carrier.
pub fn on_one_carrier(body: impl FnOnce() + Send) {
    in_child(&[("FIBERS_CARRIERS", "1")], || fibers::run(body));
}

/// Proves that a call parks its fiber: `count` fibers on one carrier wait in it on a few threads.
///
/// `prepare` returns the call that waits, which gets the fiber's index, and a call that ends all
/// the waits. No wait may end before that.
pub fn assert_parks<W, R>(count: usize, prepare: impl FnOnce() -> (W, R) + Send)
where
    W: Fn(usize) + Sync,
    R: FnOnce(),
{
    on_one_carrier(|| {
        let count = if has_fibers() { count } else { count.min(50) };
        let (wait, release) = prepare();
        let (arrive, arrivals) = fibers::sync::mpsc::channel();
        fibers::thread::scope(|scope| {
            let waiters: Vec<_> = (0..count)
                .map(|index| {
                    let (wait, arrive) = (&wait, &arrive);
                    scope.spawn(move || {
                        arrive.send(()).unwrap();
                        wait(index);
                    })
                })
                .collect();
            arrivals.iter().take(count).for_each(drop);
            fibers::sleep(Duration::from_millis(30));
            let early = waiters.iter().filter(|waiter| waiter.is_finished()).count();
            let threads = os_threads();
            release();
            assert_eq!(early, 0, "calls returned without waiting");
            assert!(
                !has_fibers() || threads < Some(20),
                "{count} waiters hold {threads:?} threads"
            );
        });
    });
}

/// Sleeps in a call that blocks the OS thread, even under `intercept!`. It may end early.
pub fn hold_thread(time: Duration) {
    #[cfg(unix)]
    {
        let mut time =
            libc::timeval { tv_sec: time.as_secs() as _, tv_usec: time.subsec_micros() as _ };
        let none = std::ptr::null_mut();
        // SAFETY: there are no descriptors, and the time outlives the call.
        unsafe { libc::select(0, none, none, none, &mut time) };
    }
    #[cfg(not(unix))]
    thread::sleep(time);
}

/// Keeps the caller's OS thread blocked until `condition` holds.
pub fn hold_thread_until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        hold_thread(Duration::from_millis(20));
    }
}

/// Whether spawning gives real fibers, not OS threads.
pub fn has_fibers() -> bool {
    mode() != Mode::Threads
}

/// Whether fibers have thread-locals of their own, and stuck carriers are replaced.
pub fn is_isolated() -> bool {
    mode() == Mode::Isolated
}

/// Whether fibers share the thread-locals of their carrier, and cannot leave it.
pub fn is_pinned() -> bool {
    mode() == Mode::Pinned
}

/// Runs `command` to its end and collects what it prints. Kills it at the time limit.
pub fn output_in_time(command: &mut Command) -> Output {
    output_within(TIME_LIMIT, command)
}

fn output_within(limit: Duration, command: &mut Command) -> Output {
    fn collect(mut pipe: impl Read + Send + 'static) -> thread::JoinHandle<Vec<u8>> {
        thread::spawn(move || {
            let mut bytes = Vec::new();
            pipe.read_to_end(&mut bytes).unwrap();
            bytes
        })
    }
    // The child's stdin stays open and silent, so that a test can wait on it.
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let stdout = collect(child.stdout.take().unwrap());
    let stderr = collect(child.stderr.take().unwrap());
    let start = Instant::now();
    let status = loop {
        match child.try_wait().unwrap() {
            Some(status) => break status,
            None if start.elapsed() > limit => child.kill().unwrap(),
            None => thread::sleep(Duration::from_millis(2)),
        }
    };
    while !(stdout.is_finished() && stderr.is_finished()) {
        assert!(start.elapsed() < 2 * limit, "a process that outlives the child holds its pipes");
        thread::sleep(Duration::from_millis(1));
    }
    Output { status, stdout: stdout.join().unwrap(), stderr: stderr.join().unwrap() }
}

/// Waits until `condition` holds, and fails if it does not within half the time limit.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIME_LIMIT / 2, "the condition never held");
        fibers::sleep(Duration::from_millis(2));
    }
}

/// A number from Linux's `/proc/self/status`, such as `VmRSS` (in KiB). `None` on other systems.
pub fn process_status(field: &str) -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    value.split_whitespace().next()?.parse().ok()
}

/// How many OS threads this process has, where the system tells.
pub fn os_threads() -> Option<usize> {
    process_status("Threads")
}

/// The CPU time that this process has used.
#[cfg(unix)]
pub fn cpu_time() -> Duration {
    // SAFETY: zeroes are a valid `timespec`, which is valid to write.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        assert_eq!(libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time), 0);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

/// Fails unless the process aborted. Returns what it printed on stderr.
#[track_caller]
pub fn assert_aborted(output: &Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    #[cfg(unix)]
    let has_aborted =
        std::os::unix::process::ExitStatusExt::signal(&output.status) == Some(libc::SIGABRT);
    #[cfg(not(unix))]
    let has_aborted = !matches!(output.status.code(), Some(0 | 101));
    assert!(has_aborted, "{}\n{stderr}", output.status);
    stderr
}

/// Recurses until its frames take `bytes` of stack.
pub fn recurse_through(bytes: usize) {
    #[inline(never)]
    fn descend(top: usize, bytes: usize) {
        let frame = black_box([0u8; 256]);
        if top.abs_diff(frame.as_ptr().addr()) < bytes {
            descend(top, bytes);
        }
        black_box(&frame);
    }
    descend(black_box(&raw const bytes).addr(), bytes);
}

/// Runs `body` in the child of a `fork`, and fails unless it returns within half the time limit.
#[cfg(unix)]
pub fn in_fork(body: impl FnOnce()) {
    // SAFETY: the child never returns from here, and `status` is valid to write.
    unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            libc::alarm(TIME_LIMIT.as_secs() as u32 / 2);
            libc::_exit(panic::catch_unwind(panic::AssertUnwindSafe(body)).is_err().into());
        }
        assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    }
}
