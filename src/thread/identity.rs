//! Who a fiber or a thread is.

use std::fmt;
use std::num::NonZero;
use std::panic::{RefUnwindSafe, UnwindSafe};

use crate::sched::{self, TaskRef};

/// The calling fiber or OS thread.
#[must_use]
#[inline]
pub fn current() -> Thread {
    Thread(sched::current())
}

/// Tells a fiber or a thread from every other that the process ever has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadId(pub(crate) NonZero<u64>);

/// A handle to a fiber or an OS thread. See [`std::thread::Thread`].
#[derive(Clone)]
#[repr(transparent)]
pub struct Thread(pub(crate) TaskRef);

impl UnwindSafe for Thread {}
impl RefUnwindSafe for Thread {}

impl Thread {
    pub(super) fn from_ref(task: &TaskRef) -> &Self {
        // SAFETY: `Thread` is a transparent wrapper.
        unsafe { &*std::ptr::from_ref(task).cast() }
    }

    /// Its id, which never changes.
    #[must_use]
    pub fn id(&self) -> ThreadId {
        ThreadId(NonZero::new(self.0.id).expect("ids start at one"))
    }

    /// The name that [`Builder::name`](super::Builder::name) gave it, or that std has for it.
    #[must_use]
    pub fn name(&self) -> Option<&str> {
        self.0.thread_name()
    }

    /// Ends its current [`park`](super::park), or else its next.
    #[inline]
    pub fn unpark(&self) {
        self.0.unpark();
    }
}

impl fmt::Debug for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Thread")
            .field("id", &self.id())
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
