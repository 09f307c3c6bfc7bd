//! The one runtime of the process: settled on first use, and started on the first spawn.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::{io, iter, thread};

use crossbeam_deque::Injector;
use crossbeam_utils::CachePadded;
use once_cell::sync::OnceCell;

use super::inspect::Dump;
use super::lane::Lane;
use super::pool::Pool;
use super::run_queue::Remote;
use super::settings::{IdleHook, Mode, Settings};
use super::stacks::Class;
use super::task::Runnable;
use super::threads::{self, Refusal};
use super::{drive, futex, idle, local, mishap, monitor, reactor};
use crate::sys::tls::Blocks;
use crate::sys::{self, Mutex};

static RUNTIME: OnceCell<Runtime> = OnceCell::new();
static IS_FORKED: AtomicBool = AtomicBool::new(false);
static OUTSIDE_SPAWNS: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));

pub(crate) struct Runtime {
    mode: Mode,
    /// Present in `Isolated` mode.
    pub(super) blocks: Option<Blocks>,
    pub(super) lanes: Box<[CachePadded<Lane>]>,
    /// Fibers from threads that are not carriers.
    pub(super) injector: Injector<Runnable>,
    pub(super) carriers: Carriers,
    pub(super) pool: Pool,
    pub(super) stack_size: usize,
    pub(super) max_threads: usize,
    pub(super) logs_stalls: bool,
    pub(super) on_idle: Option<IdleHook>,
    is_started: AtomicBool,
    /// How many of the monitor and the first carriers have their threads.
    threads_started: Mutex<usize>,
}

#[inline]
pub(crate) fn get() -> io::Result<&'static Runtime> {
    RUNTIME.get_or_try_init(|| Runtime::new(Settings::default()))
}

#[inline]
pub(super) fn existing() -> Option<&'static Runtime> {
    RUNTIME.get()
}

pub(crate) fn init(settings: Settings) -> io::Result<()> {
    let mut settings = Some(settings);
    let runtime = RUNTIME.get_or_try_init(|| Runtime::new(settings.take().unwrap_or_default()))?;
    match settings {
        Some(_) => Err(io::Error::new(
            io::ErrorKind::AlreadyExists,
            "the fibers runtime has started already",
        )),
        None if runtime.has_fibers() => runtime.start(),
        None => Ok(()),
    }
}

/// Whether this is the child of a `fork`, which has none of the runtime's threads.
#[inline]
pub(crate) fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

pub(super) fn count_outside_spawn() {
    OUTSIDE_SPAWNS.fetch_add(1, Relaxed);
}

impl Runtime {
    #[cold]
    fn new(settings: Settings) -> io::Result<Self> {
        let settings = settings.with_environment()?;
        let stack_size = settings.stack_size.unwrap_or(256 << 10);
        Class::holding(stack_size)?;
        if let Some(signal) = settings.dump_signal {
            Dump::print_on(signal).map_err(|error| {
                io::Error::new(error.kind(), format!("cannot wait for {signal}: {error}"))
            })?;
        }
        let (mode, blocks) = choose_mode(settings.mode)?;
        if blocks.is_none() {
            sys::tls::rule_out_blocks();
        }
        // Without fibers, one carrier polls for the threads that wait inside a region.
        let lanes = if mode == Mode::Threads { 1 } else { settings.carriers() };
        if mode != Mode::Threads {
            mishap::install_reporters();
        }
        extern "C" fn in_child() {
            IS_FORKED.store(true, Relaxed);
            local::forget_carrier();
            // SAFETY: the child has only this thread, which is in `fork`.
            unsafe { futex::forget_waiters() };
        }
        sys::after_fork(in_child);
        Ok(Self {
            mode,
            blocks,
            lanes: (0..lanes).map(|index| CachePadded::new(Lane::new(index))).collect(),
            injector: Injector::new(),
            carriers: Carriers::default(),
            pool: Pool::new(lanes),
            stack_size,
            max_threads: settings.max_threads.unwrap_or(10_000),
            logs_stalls: settings.logs_stalls.unwrap_or(false),
            on_idle: settings.on_idle,
            is_started: AtomicBool::new(false),
            threads_started: Mutex::new(0),
        })
    }

    #[inline]
    pub(crate) fn mode(&self) -> Mode {
        if is_forked() { Mode::Threads } else { self.mode }
    }

    #[inline]
    pub(super) fn has_fibers(&self) -> bool {
        self.mode() != Mode::Threads
    }

    #[inline]
    pub(super) fn is_pinned(&self) -> bool {
        self.mode == Mode::Pinned
    }

    /// Starts the runtime's threads. After a failure, the next call goes on from where it was.
    #[inline]
    pub(super) fn start(&'static self) -> io::Result<()> {
        if self.is_started.load(Acquire) { Ok(()) } else { self.start_threads() }
    }

    #[cold]
    fn start_threads(&'static self) -> io::Result<()> {
        let mut started = self.threads_started.lock();
        if *started == 0 {
            // If this fails, so may the first wait for a descriptor, which tries again.
            let _ = reactor::open();
            thread::Builder::new()
                .name("fibers-monitor".into())
                .spawn(move || monitor::run(self))
                .map_err(cannot_start)?;
            *started = 1;
        }
        for lane in &self.lanes[*started - 1..] {
            match threads::assign(self, Box::new(move |own| drive::drive(self, lane, own))) {
                Ok(()) => *started += 1,
                Err(Refusal::System(error)) => return Err(cannot_start(error)),
                Err(Refusal::AtLimit) => {
                    return Err(cannot_start(io::ErrorKind::WouldBlock.into()));
                }
            }
        }
        self.is_started.store(true, Release);
        Ok(())
    }

    pub(super) fn inject(&self, fiber: Runnable) {
        self.injector.push(fiber);
        idle::offer_injected();
    }
}

fn choose_mode(wanted: Option<Mode>) -> io::Result<(Mode, Option<Blocks>)> {
    if wanted != Some(Mode::Threads) && allocator_can_park() {
        report_threads("the global allocator takes a lock from `fibers`; give it the real std's");
        return Ok((Mode::Threads, None));
    }
    Ok(match wanted {
        Some(Mode::Pinned) if sys::context::CAN_SWITCH => (Mode::Pinned, None),
        Some(Mode::Pinned | Mode::Threads) => (Mode::Threads, None),
        _ => match Blocks::new() {
            Ok(blocks) => (Mode::Isolated, Some(blocks)),
            Err(unavailable) => {
                if unavailable.is_surprise {
                    // The self-check needs threads. A passing lack of them must not settle the mode.
                    thread::Builder::new().spawn(|| ()).map_err(cannot_start)?;
                }
                if unavailable.is_surprise || wanted.is_some() {
                    report_threads(&unavailable.cause);
                }
                (Mode::Threads, None)
            }
        },
    })
}

/// The scheduler allocates at points where a fiber must not switch. A swap of the whole crate
/// also swaps the locks of an allocator that is defined in it.
fn allocator_can_park() -> bool {
    // One with a cache for each thread locks only for large blocks, or when that cache runs out.
    let sizes = iter::repeat_n(64, 256).chain((3..=16).map(|power| 1 << power));
    local::cooperates(|| drop(black_box(sizes.map(Vec::<u8>::with_capacity).collect::<Vec<_>>())))
}

fn report_threads(cause: &str) {
    sys::report(format_args!("each fiber will be an OS thread, because {cause}"));
}

fn cannot_start(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot start the runtime's threads: {error}"))
}

/// The carriers that exist, replaced ones included, and the counts of those that are gone.
#[derive(Default)]
pub(super) struct Carriers {
    roll: Mutex<(HashMap<usize, Arc<Remote>>, Counts)>,
    pub(super) rescues: AtomicU64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub(super) spawns: u64,
    pub(super) switches: u64,
    pub(super) steals: u64,
}

impl Counts {
    fn plus(self, carrier: &Remote) -> Self {
        Self {
            spawns: self.spawns + carrier.spawns.get(),
            switches: self.switches + carrier.switches.get(),
            steals: self.steals + carrier.steals.get(),
        }
    }
}

impl Carriers {
    pub(super) fn enrol(&self, carrier: &Arc<Remote>) {
        self.roll.lock().0.insert(Arc::as_ptr(carrier).addr(), Arc::clone(carrier));
    }

    pub(super) fn retire(&self, carrier: &Arc<Remote>) {
        let (live, counts) = &mut *self.roll.lock();
        live.remove(&Arc::as_ptr(carrier).addr());
        *counts = counts.plus(carrier);
    }

    /// The carriers of the moment, and the counts since the start.
    pub(super) fn census(&self) -> (Vec<Arc<Remote>>, Counts) {
        let (live, retired) = &*self.roll.lock();
        let before = Counts { spawns: retired.spawns + OUTSIDE_SPAWNS.load(Relaxed), ..*retired };
        (
            live.values().cloned().collect(),
            live.values().fold(before, |counts, carrier| counts.plus(carrier)),
        )
    }
}
