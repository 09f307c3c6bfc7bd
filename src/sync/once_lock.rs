use std::{fmt, mem};

use super::Once;

/// A [`std::sync::OnceLock`] whose waiters park their fiber. The initialiser may itself wait.
pub struct OnceLock<T> {
    /// Lets one caller at a time fill `cell`, so that no one ever waits inside it.
    gate: Once,
    cell: std::sync::OnceLock<T>,
}

impl<T> OnceLock<T> {
    /// Creates an empty cell.
    #[must_use]
    #[inline]
    pub const fn new() -> Self {
        Self::from_std(std::sync::OnceLock::new())
    }

    /// Takes over std's cell, full or empty.
    #[inline]
    pub const fn from_std(cell: std::sync::OnceLock<T>) -> Self {
        Self { gate: Once::new(), cell }
    }

    /// Turns into std's cell, full or empty.
    pub fn into_std(self) -> std::sync::OnceLock<T> {
        self.cell
    }

    /// The value, if there is one yet. It never waits.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.cell.get()
    }

    /// The value, if there is one, to change.
    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.cell.get_mut()
    }

    /// Waits until there is a value.
    #[inline]
    pub fn wait(&self) -> &T {
        self.get().unwrap_or_else(|| {
            self.gate.wait_force();
            self.cell.wait()
        })
    }

    /// Stores `value`, or gives it back if the cell is full. See [`std::sync::OnceLock::set`].
    #[inline]
    pub fn set(&self, value: T) -> Result<(), T> {
        let mut result = Err(value);
        if self.get().is_none() {
            self.gate.call_once_force(|_| {
                result = mem::replace(&mut result, Ok(())).or_else(|value| self.cell.set(value));
            });
        }
        result
    }

    /// The value, which `f` makes if there is none. See [`std::sync::OnceLock::get_or_init`].
    #[inline]
    pub fn get_or_init<F>(&self, f: F) -> &T
    where
        F: FnOnce() -> T,
    {
        self.get().unwrap_or_else(|| self.initialize(f))
    }

    #[cold]
    fn initialize(&self, f: impl FnOnce() -> T) -> &T {
        self.gate.call_once_force(|_| _ = self.cell.get_or_init(f));
        self.cell.wait()
    }

    /// Returns the value, if there is one.
    #[inline]
    pub fn into_inner(self) -> Option<T> {
        self.cell.into_inner()
    }

    /// Empties the cell, and returns what it held.
    #[inline]
    pub fn take(&mut self) -> Option<T> {
        mem::take(self).into_inner()
    }
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: fmt::Debug> fmt::Debug for OnceLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cell.fmt(f)
    }
}

impl<T: Clone> Clone for OnceLock<T> {
    fn clone(&self) -> Self {
        Self::from_std(self.cell.clone())
    }
}

impl<T> From<T> for OnceLock<T> {
    fn from(value: T) -> Self {
        Self::from_std(value.into())
    }
}

impl<T: PartialEq> PartialEq for OnceLock<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cell == other.cell
    }
}

impl<T: Eq> Eq for OnceLock<T> {}
