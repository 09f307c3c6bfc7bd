//! Marks the code whose libc calls `intercept!` must leave alone.
//!
//! A hook may park its fiber, or enter the scheduler to wake one. Neither is safe in a signal
//! handler, or in the runtime itself, where even an allocation can end up in a hook.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::{self, PoisonError};

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// While one exists, its maker's calls go directly to libc. Without the feature it does nothing.
#[must_use]
pub(crate) struct Direct(());

impl Direct {
    #[inline(always)]
    pub(crate) fn begin() -> Self {
        if cfg!(feature = "intercept") {
            DEPTH.set(DEPTH.get() + 1);
        }
        Self(())
    }

    #[inline(always)]
    pub(crate) fn during<T>(f: impl FnOnce() -> T) -> T {
        let _direct = Self::begin();
        f()
    }

    #[inline(always)]
    pub(crate) fn is_in_force() -> bool {
        cfg!(feature = "intercept") && DEPTH.get() != 0
    }
}

impl Drop for Direct {
    #[inline(always)]
    fn drop(&mut self) {
        if cfg!(feature = "intercept") {
            DEPTH.set(DEPTH.get() - 1);
        }
    }
}

/// The runtime's lock for sections too long to spin on. It always blocks the OS thread.
///
/// parking_lot's will not do. An intercepted fiber may be parked inside that crate, in the middle
/// of using its thread-local waiter record or holding a lock of its global table.
#[derive(Default)]
pub(crate) struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        let _direct = Direct::begin();
        MutexGuard { value: self.0.lock().unwrap_or_else(PoisonError::into_inner), _direct }
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let _direct = Direct::begin();
        self.0.try_lock().ok().map(|value| MutexGuard { value, _direct })
    }
}

pub(crate) struct MutexGuard<'a, T> {
    value: sync::MutexGuard<'a, T>,
    _direct: Direct,
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
