//! The runtime's OS threads. Any of them can be a carrier or work for the blocking pool. One with
//! nothing to do waits a while for another duty, and then exits.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;
use std::{io, process, thread};

use super::runtime::Runtime;
use super::{Deadline, SpinLock};
use crate::sys::tls::{self, ThreadPointer};
use crate::sys::{self, os_thread, overflow};

const KEEP_ALIVE: Duration = Duration::from_secs(3);
/// C code in `blocking` gets what it would on a main thread.
const STACK_SIZE: usize = 8 << 20;

/// Something for a thread to do. In `Isolated` mode it gets the thread's own thread pointer.
pub(super) type Duty = Box<dyn FnOnce(Option<ThreadPointer>) + Send>;

#[derive(Default)]
struct Spare {
    duty: SpinLock<Option<Duty>>,
    is_called: AtomicU32,
}

/// The latest comes last and is called first, so that a surplus reaches its time-out.
static SPARES: SpinLock<Vec<Arc<Spare>>> = SpinLock::new(Vec::new());
static HAS_SPARE: AtomicBool = AtomicBool::new(false);
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Why there is no thread for a duty.
pub(super) enum Refusal {
    AtLimit,
    System(io::Error),
}

pub(super) fn count() -> usize {
    COUNT.load(Relaxed)
}

pub(super) fn has_spare() -> bool {
    HAS_SPARE.load(Relaxed)
}

fn with_spares<T>(change: impl FnOnce(&mut Vec<Arc<Spare>>) -> T) -> T {
    let mut spares = SPARES.lock();
    let result = change(&mut spares);
    HAS_SPARE.store(!spares.is_empty(), Relaxed);
    result
}

/// Has a spare or a new thread carry out `duty`.
pub(super) fn assign(runtime: &'static Runtime, duty: Duty) -> Result<(), Refusal> {
    if let Some(spare) = with_spares(Vec::pop) {
        *spare.duty.lock() = Some(duty);
        spare.is_called.store(1, Release);
        sys::futex::wake(&spare.is_called);
        return Ok(());
    }
    let limit = runtime.lanes.len().saturating_add(runtime.max_threads);
    COUNT
        .fetch_update(Relaxed, Relaxed, |count| (count < limit).then_some(count + 1))
        .map_err(|_| Refusal::AtLimit)?;
    let main = move || {
        let _abort = AbortOnUnwind;
        overflow::with_signal_stack(|| match runtime.blocks {
            Some(_) => tls::as_host(|own| serve(duty, Some(own))),
            None => serve(duty, None),
        });
        COUNT.fetch_sub(1, Relaxed);
    };
    thread::Builder::new()
        .name("fibers".into())
        .stack_size(STACK_SIZE)
        .spawn(main)
        .map(drop)
        .map_err(|error| {
            COUNT.fetch_sub(1, Relaxed);
            Refusal::System(error)
        })
}

impl Refusal {
    /// Says, the first time for each kind, that fibers must now wait because of `cause`.
    pub(super) fn report(&self, runtime: &Runtime, cause: &str) {
        static SAID: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];
        match self {
            Self::AtLimit if !SAID[0].swap(true, Relaxed) => sys::report(format_args!(
                "max_threads ({}) is reached: {cause}, and others must wait. \
                 Raise it with FIBERS_MAX_THREADS or Config::max_threads",
                runtime.max_threads
            )),
            Self::System(error) if !SAID[1].swap(true, Relaxed) => {
                sys::report(format_args!(
                    "cannot start a thread ({error}): {cause}, and others must wait"
                ));
            }
            _ => {}
        }
    }
}

/// Fibers cannot be recovered from a carrier that has panicked.
pub(super) struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        if thread::panicking() {
            process::abort();
        }
    }
}

fn serve(first: Duty, own: Option<ThreadPointer>) {
    let spare = Arc::<Spare>::default();
    first(own);
    while let Some(duty) = wait_for_duty(&spare) {
        duty(own);
    }
}

fn wait_for_duty(spare: &Arc<Spare>) -> Option<Duty> {
    with_spares(|spares| spares.push(Arc::clone(spare)));
    let (mut keep_alive, mut deadline) = (KEEP_ALIVE, Deadline::after(KEEP_ALIVE));
    while spare.is_called.swap(0, Acquire) == 0 {
        if deadline.has_passed() {
            if !os_thread::has_children() && withdraw(spare) {
                return None;
            }
            // Look again ever more rarely, so that an idle process stays quiet.
            keep_alive *= 4;
            deadline = Deadline::after(keep_alive);
        }
        sys::futex::wait(&spare.is_called, 0, deadline.remaining());
    }
    spare.duty.lock().take()
}

/// Fails if the spare has just been called.
fn withdraw(spare: &Arc<Spare>) -> bool {
    with_spares(|spares| spares.extract_if(.., |other| Arc::ptr_eq(other, spare)).next().is_some())
}
