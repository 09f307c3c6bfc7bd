//! All that is specific to an operating system or a CPU.
//!
//! Where a target lacks a facility, a module from `absent/` stands in with the same interface, so
//! that the scheduler is the same code everywhere.

#[cfg_attr(not(unix), path = "absent/c_library.rs")]
mod c_library;
mod clock;
#[cfg_attr(
    not(all(
        unix,
        not(target_os = "cygwin"),
        any(target_arch = "x86_64", target_arch = "aarch64"),
        target_pointer_width = "64"
    )),
    path = "absent/context.rs"
)]
pub(crate) mod context;
#[cfg(unix)]
pub(crate) mod descriptor;
mod direct;
mod feature;
pub(crate) mod futex;
pub(crate) mod guard;
#[cfg(all(
    feature = "intercept",
    target_os = "linux",
    target_env = "gnu",
    target_pointer_width = "64"
))]
pub(crate) mod interpose;
#[cfg_attr(not(unix), path = "absent/memory.rs")]
pub(crate) mod memory;
#[cfg(unix)]
pub(crate) mod nowait;
pub(crate) mod os_thread;
#[cfg_attr(not(unix), path = "absent/overflow.rs")]
pub(crate) mod overflow;
#[cfg(unix)]
pub(crate) mod poll;
pub(crate) mod poller;
pub(crate) mod signal;
#[cfg(unix)]
pub(crate) mod socket;
#[cfg(unix)]
pub(crate) mod socket_address;
pub(crate) mod stack;
#[cfg_attr(
    not(all(
        target_os = "linux",
        target_env = "gnu",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        target_pointer_width = "64"
    )),
    path = "absent/tls.rs"
)]
pub(crate) mod tls;

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{compiler_fence, fence};

pub(crate) use c_library::{after_fork, errno, set_errno, write_stderr};
pub(crate) use clock::now;
pub(crate) use direct::{Direct, Mutex};
pub(crate) use feature::Feature;

/// Turns a C function's -1 into the error in `errno`.
pub(crate) fn cvt<T: From<i8> + PartialEq>(result: T) -> io::Result<T> {
    if result == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The error of a call that has timed out, or that may not wait.
#[cfg(unix)]
pub(crate) fn would_block() -> io::Error {
    io::Error::from_raw_os_error(libc::EAGAIN)
}

/// Prints a line from the runtime itself.
pub(crate) fn report(message: std::fmt::Arguments<'_>) {
    write_stderr(format!("fibers: {message}\n").as_bytes());
}

/// A `SeqCst` fence, for a caller that has run a locked instruction since the stores that it orders.
/// On x86 that instruction was one already.
#[inline(always)]
pub(crate) fn fence_after_locked_instruction() {
    if cfg!(target_arch = "x86_64") { compiler_fence(SeqCst) } else { fence(SeqCst) }
}

/// Hints that the memory at `address`, which need not be valid, will be used soon.
#[inline(always)]
pub(crate) fn prefetch<T>(#[allow(unused_variables)] address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 CPU has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}
