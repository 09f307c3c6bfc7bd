//! A TLS block for each fiber, on glibc 2.34 and later.
//!
//! With its own block and thread pointer, a fiber is a thread to the compiler and to libc. glibc
//! has no interface for this, so `layout` finds and checks all that we rely on at start-up.

mod block;
mod layout;
mod loader;
mod overrides;
mod probe;
mod robust;
mod setxid;
mod snapshot;

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};

pub(crate) use block::Blocks;
pub(crate) use overrides::rule_out_blocks;
pub(crate) use setxid::as_host;

/// Why fibers cannot have TLS blocks here.
pub(crate) struct Unavailable {
    pub(crate) cause: String,
    /// Whether this platform should have had them.
    pub(crate) is_surprise: bool,
}

/// How far the thread pointer is above glibc's descriptor of the thread.
static ABOVE_DESCRIPTOR: AtomicUsize = AtomicUsize::new(0);
/// 1 where only a system call can load the thread pointer.
static NEEDS_SYSTEM_CALL: AtomicUsize = AtomicUsize::new(0);
/// The offsets of malloc's two thread-locals: its cache and its arena.
static MALLOC_STATE: [AtomicIsize; 2] = [const { AtomicIsize::new(0) }; 2];

/// The offset of the word that libc's wrappers of blocking calls use, for `pthread_cancel`.
static CANCEL_STATE: AtomicIsize = AtomicIsize::new(0);

/// The address by which code finds the thread-locals of one thread or fiber.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ThreadPointer(NonNull<u8>);

// SAFETY: it is only an address, and each use of it is unsafe.
unsafe impl Send for ThreadPointer {}
// SAFETY: as above.
unsafe impl Sync for ThreadPointer {}

impl ThreadPointer {
    fn current() -> Self {
        // SAFETY: `pthread_self` has no preconditions.
        let descriptor = unsafe { libc::pthread_self() } as usize;
        let pointer =
            std::ptr::with_exposed_provenance_mut(descriptor + ABOVE_DESCRIPTOR.load(Relaxed));
        Self(NonNull::new(pointer).expect("every thread has a descriptor"))
    }

    /// The form that the assembly routines load.
    #[inline]
    pub(super) fn operand(self) -> usize {
        self.0.as_ptr().expose_provenance() | NEEDS_SYSTEM_CALL.load(Relaxed)
    }

    #[inline]
    fn at<T>(self, offset: isize) -> *mut T {
        self.0.as_ptr().wrapping_offset(offset).cast()
    }

    fn offset_of<T>(self, address: *const T) -> isize {
        address.addr().wrapping_sub(self.0.addr().get()) as isize
    }
}

/// Hands malloc's per-thread state to the block that this OS thread runs on next.
///
/// No switch happens inside malloc, so its cache can stay with the OS thread. It then stays warm,
/// and a fiber has none of its own to pay for or to leak.
///
/// # Safety
/// Both blocks are live, and no other thread runs on either.
#[inline(always)]
pub(super) unsafe fn carry_malloc_state(from: ThreadPointer, to: ThreadPointer) {
    for offset in &MALLOC_STATE {
        let offset = offset.load(Relaxed);
        // SAFETY: the self-check found a word at this offset of every block.
        unsafe { to.at::<usize>(offset).write(from.at::<usize>(offset).read()) };
    }
}

/// Starts fetching the lines of `block` that every fiber uses, and the thread-local that `ours`
/// has at `address`.
#[inline]
pub(super) fn prefetch(block: ThreadPointer, ours: ThreadPointer, address: usize) {
    let thread_local = ours.offset_of(std::ptr::without_provenance::<u8>(address));
    let (malloc, cancel) = (MALLOC_STATE[0].load(Relaxed), CANCEL_STATE.load(Relaxed));
    for offset in [0, malloc, cancel, thread_local, thread_local + 8] {
        super::prefetch(block.at::<u8>(offset));
    }
}
