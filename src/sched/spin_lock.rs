//! The lock under all waiting. It keeps no owner or waiters, so it means the same on any fiber or thread.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;
use std::{hint, thread};

use crate::sys::{self, Direct};

/// A lock for a few instructions. Its holder must not wait, yield or run a user's code.
#[derive(Default)]
pub(crate) struct SpinLock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the lock lends the value to one thread at a time.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self { locked: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn lock(&self) -> SpinGuard<'_, T> {
        let _direct = Direct::begin();
        if self.locked.swap(true, Acquire) {
            lock_contended(&self.locked);
        }
        SpinGuard { lock: self, value: PhantomData, _direct }
    }

    /// Unlocks, and leaks the value for `fresh`. One that is unlocked and passes `keep` is not
    /// written to, so that after a `fork` its page is not copied.
    ///
    /// # Safety
    /// Nothing will use an existing guard again, and no other thread uses the lock meanwhile.
    pub(super) unsafe fn reset_unless(&self, keep: impl FnOnce(&T) -> bool, fresh: T) {
        // SAFETY: the caller has the value to itself, and a half-changed one is not read.
        unsafe {
            if self.locked.load(Relaxed) || !keep(&*self.value.get()) {
                self.value.get().write(fresh);
                self.locked.store(false, Release);
            }
        }
    }
}

#[cold]
fn lock_contended(locked: &AtomicBool) {
    while !wait_briefly(|| !locked.load(Relaxed) && !locked.swap(true, Acquire)) {}
}

/// Whether `is_done` comes true soon. It depends on a few instructions of another thread.
#[inline]
pub(super) fn wait_briefly(mut is_done: impl FnMut() -> bool) -> bool {
    (0..=32).any(|attempt| {
        is_done() || {
            pause(attempt);
            false
        }
    })
}

#[cold]
fn pause(attempt: u32) {
    match attempt {
        0..16 => (0..1 << attempt.min(3)).for_each(|_| hint::spin_loop()),
        // The kernel has preempted the other thread.
        16..32 => thread::yield_now(),
        // Only a sleep gives way to one of lower priority.
        _ => sys::futex::wait(&AtomicU32::new(0), 0, Some(Duration::from_micros(50))),
    }
}

pub(crate) struct SpinGuard<'a, T> {
    lock: &'a SpinLock<T>,
    value: PhantomData<&'a mut T>,
    _direct: Direct,
}

impl<'a, T> SpinGuard<'a, T> {
    /// Unlocks, and returns the lock for taking again.
    #[inline]
    pub(super) fn unlock(guard: Self) -> &'a SpinLock<T> {
        guard.lock
    }
}

impl<T> Deref for SpinGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: we hold the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for SpinGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we hold the lock.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for SpinGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.lock.locked.store(false, Release);
    }
}
