//! A lane is a turn at a CPU. There is a fixed number of them, and one carrier drives each.
//!
//! What is here belongs to the lane, and stays when a stuck carrier is replaced.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;

use super::run_queue::Remote;
use super::task::{Runnable, TaskRef};
use super::timers::Timers;
use super::{SpinGuard, SpinLock, idle, registry};
use crate::sys;

pub(super) struct Lane {
    pub(super) index: usize,
    tasks: SpinLock<Tasks>,
    backlog_length: AtomicUsize,
    favours_latest: AtomicBool,
    pub(super) timers: Timers,
    /// For how many nanoseconds its carrier was awake before its latest sleep, or has been since.
    pub(super) stint: AtomicU64,
    driver: CachePadded<SpinLock<Option<Arc<Remote>>>>,
}

#[derive(Default)]
pub(super) struct Tasks {
    /// New fibers, and what follows the carrier's own queue when that is full.
    backlog: VecDeque<Runnable>,
    pub(super) spawned: registry::List,
}

impl Lane {
    pub(super) fn new(index: usize) -> Self {
        Self {
            index,
            tasks: SpinLock::default(),
            backlog_length: AtomicUsize::new(0),
            favours_latest: AtomicBool::new(true),
            timers: Timers::new(),
            stint: AtomicU64::new(0),
            driver: CachePadded::default(),
        }
    }

    #[inline]
    pub(super) fn backlog_length(&self) -> usize {
        self.backlog_length.load(Relaxed)
    }

    #[inline]
    pub(super) fn with_backlog<T>(&self, f: impl FnOnce(&mut VecDeque<Runnable>) -> T) -> T {
        let backlog = &mut self.lock().backlog;
        let result = f(backlog);
        self.backlog_length.store(backlog.len(), Relaxed);
        result
    }

    #[inline]
    pub(super) fn lock(&self) -> SpinGuard<'_, Tasks> {
        self.tasks.lock()
    }

    /// Lists and queues a fiber that the lane's own carrier has spawned.
    #[inline]
    pub(super) fn add_spawned(&'static self, fiber: TaskRef) {
        let mut tasks = self.lock();
        tasks.spawned.insert(&fiber, self);
        tasks.backlog.push_back(Runnable::new(fiber));
        self.backlog_length.store(tasks.backlog.len(), Relaxed);
    }

    /// Queues fibers here from another thread, and sees that the driver is awake. Returns whether
    /// that is running another fiber, ahead of them.
    pub(super) fn send(&self, fibers: impl IntoIterator<Item = Runnable>) -> bool {
        for fiber in fibers {
            self.with_backlog(|backlog| backlog.push_back(fiber));
        }
        self.wake_driver()
    }

    /// `send`, to the head of the backlog, for fibers that have waited here before.
    pub(super) fn send_back(&self, fibers: Vec<Runnable>) {
        self.with_backlog(|backlog| {
            fibers.into_iter().rev().for_each(|fiber| backlog.push_front(fiber))
        });
        self.wake_driver();
    }

    /// Returns whether it is running a fiber.
    fn wake_driver(&self) -> bool {
        let driver = self.driver.lock();
        let Some(Remote { bed, running, .. }) = driver.as_deref() else { return false };
        sys::fence_after_locked_instruction();
        let (sleeper, is_busy) =
            (bed.is_occupied().then(|| Arc::clone(bed)), running.load(Relaxed) != 0);
        drop(driver);
        sleeper.inspect(|bed| idle::wake(bed));
        is_busy
    }

    /// Puts the fibers from a replaced carrier's queue at the head of the backlog.
    ///
    /// That carrier may be stuck on a lock whose holder has just been queued, behind thousands that
    /// would each cost a thread on the same lock. So every other time, the latest goes first.
    pub(super) fn inherit(&self, fibers: Vec<Runnable>) {
        const REACH: usize = 16_384;

        let favours_latest = self.favours_latest.fetch_not(Relaxed);
        self.with_backlog(|backlog| {
            fibers.into_iter().rev().for_each(|fiber| backlog.push_front(fiber));
            let has_started = |fiber: &Runnable| fiber.stack().is_some();
            if favours_latest
                && let Some(from_end) = backlog.iter().rev().take(REACH).position(has_started)
                && let Some(latest) = backlog.remove(backlog.len() - 1 - from_end)
            {
                backlog.push_front(latest);
            }
        });
    }

    pub(super) fn driver(&self) -> Option<Arc<Remote>> {
        self.driver.lock().clone()
    }

    pub(super) fn replace_driver(&self, driver: Arc<Remote>) -> Option<Arc<Remote>> {
        self.driver.lock().replace(driver)
    }
}
