//! Waiting for file locks, which cannot be polled.
//!
//! Fibers that want the same lock queue for a seat, and the one that has it waits in the kernel,
//! on a pool thread. So on Linux a contended file costs a thread, however many wait for it.
//!
//! A lock belongs to an open file and not to a caller, so a fiber must not queue behind one that
//! waits for the lock that its own handle has got meanwhile. Those on one descriptor therefore
//! first queue among themselves, and a handle that may have clones skips the file's queue.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use crate::sched::{self, Deadline, Reason, Wait, futex};
use crate::sync::Mutex;
use crate::sys::descriptor::FAILED_UPGRADE_UNLOCKS;

/// Nothing tells a queued fiber if its handle gets the lock by other means, such as `try_lock`.
const RECHECK: Duration = Duration::from_secs(1);

const FREE: u32 = 0;
const TAKEN: u32 = 1;

/// A seat guards no data, and is here only while it is wanted.
static SEATS: Mutex<BTreeMap<(Queue, Sharing), Arc<AtomicU32>>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Queue {
    Descriptor(RawFd),
    File { device: u64, inode: u64 },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sharing {
    Exclusive,
    Shared,
}

/// A lock to take.
pub(super) struct Request<'a> {
    pub(super) file: &'a File,
    pub(super) sharing: Sharing,
    pub(super) is_only_handle: bool,
}

impl Request<'_> {
    pub(super) fn lock(&self) -> io::Result<()> {
        if !sched::is_fiber() {
            return self.lock_plainly();
        }
        sched::cooperate();
        self.try_lock().unwrap_or_else(|| self.lock_contended())
    }

    fn lock_contended(&self) -> io::Result<()> {
        let in_kernel = || sched::blocking(|| self.lock_plainly());
        self.when_seated(Queue::Descriptor(self.file.as_raw_fd()), || match self.file.metadata() {
            Ok(file) if self.may_queue_for_file() => {
                self.when_seated(Queue::File { device: file.dev(), inode: file.ino() }, in_kernel)
            }
            _ => in_kernel(),
        })
    }

    /// A handle that still has a shared lock would hold up the very fiber that it queues behind.
    fn may_queue_for_file(&self) -> bool {
        self.is_only_handle && (FAILED_UPGRADE_UNLOCKS || self.sharing == Sharing::Shared)
    }

    /// Calls `wait` from the seat of `queue`, unless the lock is had before that.
    fn when_seated(&self, queue: Queue, wait: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let seats = || SEATS.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (queue, self.sharing);
        let seat = Arc::clone(seats().entry(key).or_insert_with(|| Arc::new(FREE.into())));
        let result = loop {
            if seat.swap(TAKEN, Relaxed) == FREE {
                let result = wait();
                seat.store(FREE, Relaxed);
                break result;
            }
            let turn = Wait::new(Reason::Descriptor).until(Deadline::after(RECHECK));
            futex::wait(&seat, TAKEN, turn);
            if let Some(result) = self.try_lock() {
                break result;
            }
        };
        // Also after a wake-up that did not need the seat, which would otherwise stay empty.
        futex::wake_one(&*seat);
        let mut seats = seats();
        drop(seat);
        if Arc::strong_count(&seats[&key]) == 1 {
            seats.remove(&key);
        }
        result
    }

    fn lock_plainly(&self) -> io::Result<()> {
        match self.sharing {
            Sharing::Exclusive => self.file.lock(),
            Sharing::Shared => self.file.lock_shared(),
        }
    }

    /// `None` if the lock is held.
    fn try_lock(&self) -> Option<io::Result<()>> {
        let attempt = match self.sharing {
            Sharing::Exclusive => self.file.try_lock(),
            Sharing::Shared => self.file.try_lock_shared(),
        };
        match attempt {
            Err(TryLockError::WouldBlock) => None,
            result => Some(result.map_err(io::Error::from)),
        }
    }
}
