//! Private futexes, which Rust code reaches through `syscall`.
//!
//! Fibers wait in the scheduler's queue, and OS threads in the kernel's. A wake goes to both.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{io, mem, ptr};

use errno::{errno, set_errno};
use libc::{
    FUTEX_CLOCK_REALTIME, FUTEX_CMP_REQUEUE, FUTEX_PRIVATE_FLAG, FUTEX_REQUEUE, FUTEX_WAIT,
    FUTEX_WAIT_BITSET, FUTEX_WAKE, FUTEX_WAKE_BITSET, FUTEX_WAKE_OP, c_int, c_long, timespec,
};

use super::time::End;
use super::{decline_if, hook};
use crate::sched::{Deadline, Outcome, Reason, Wait, futex, intercepted};
use crate::sys::interpose::next;
use crate::sys::{Direct, would_block};

/// A wake that is made by a raw system call reaches only the kernel. So a fiber looks at its word
/// again after this long, and then at doubling intervals.
const FIRST_RECHECK: Duration = Duration::from_millis(500);
const LONGEST_RECHECK: Duration = Duration::from_secs(64);

const EVERY_BIT: u32 = u32::MAX;

/// The arguments of the futex call. The caller leaves rubbish in those that it does not use.
struct Futex {
    word: *const AtomicU32,
    operation: c_int,
    value: u32,
    timeout: *const timespec,
    second_word: *const AtomicU32,
    bits: u32,
}

#[inline]
pub unsafe fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    // SAFETY: these are the caller's arguments.
    let plain = || unsafe { next::syscall(number, a, b, c, d, e, f) };
    match number {
        libc::SYS_futex if b as c_int & FUTEX_PRIVATE_FLAG != 0 => {
            let call = Futex {
                word: ptr::with_exposed_provenance(a),
                operation: b as c_int & !FUTEX_PRIVATE_FLAG,
                value: c as u32,
                timeout: ptr::with_exposed_provenance(d),
                second_word: ptr::with_exposed_provenance(e),
                bits: f as u32,
            };
            const WAIT_REALTIME: c_int = FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME;
            match call.operation {
                FUTEX_WAIT | FUTEX_WAIT_BITSET | WAIT_REALTIME => {
                    // SAFETY: the caller passes a word, and null or a time.
                    hook(plain, || unsafe { call.wait() })
                }
                // The kernel comes first: a thread that waits there may hold a lock of the scheduler.
                _ => call.wake_fibers_too(plain()),
            }
        }
        libc::SYS_clone | libc::SYS_clone3 => unless_child(plain()),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_fork => unless_child(plain()),
        _ => plain(),
    }
}

/// A raw fork runs no handlers, so nothing else tells the child that it has no runtime.
fn unless_child(process: c_long) -> c_long {
    if process == 0 {
        mem::forget(Direct::begin());
    }
    process
}

impl Futex {
    unsafe fn wait(&self) -> io::Result<c_long> {
        let has_bits = self.operation != FUTEX_WAIT;
        decline_if(self.word.is_null() || !self.word.is_aligned() || (has_bits && self.bits == 0))?;
        // SAFETY: the caller passes a word, and null or a time.
        let (word, timeout) = unsafe { (&*self.word, self.timeout.as_ref()) };
        let clock = match self.operation & FUTEX_CLOCK_REALTIME {
            0 => libc::CLOCK_MONOTONIC,
            _ => libc::CLOCK_REALTIME,
        };
        let end = timeout
            .map_or(Ok(End::Steady(Deadline::NEVER)), |time| End::new(clock, has_bits, time))?;
        if word.load(SeqCst) != self.value {
            return Err(would_block());
        }
        let mut recheck = FIRST_RECHECK;
        while let Some(deadline) = end.next_deadline() {
            let wait = Wait::new(Reason::Futex).until(deadline.min(Deadline::after(recheck)));
            if futex::wait(word, self.value, wait) == Outcome::Woken {
                return Ok(0);
            }
            recheck = LONGEST_RECHECK.min(2 * recheck);
        }
        Err(io::Error::from_raw_os_error(libc::ETIMEDOUT))
    }

    /// Follows up a call that has woken `threads` in the kernel, and returns its result.
    ///
    /// Each kind of waiter gets the whole count, so that neither can starve the other. Where the
    /// kernel would pick or move waiters, all fibers wake. Futexes allow such spurious wake-ups.
    fn wake_fibers_too(&self, threads: c_long) -> c_long {
        if threads < 0 {
            return threads;
        }
        let before = errno();
        let asked = (self.value as c_int).max(1) as usize;
        let wake_all = |word| intercepted::wake(word, usize::MAX);
        let fibers = match self.operation {
            FUTEX_WAKE => intercepted::wake(self.word, asked),
            FUTEX_WAKE_BITSET if self.bits == EVERY_BIT => intercepted::wake(self.word, asked),
            FUTEX_WAKE_BITSET | FUTEX_REQUEUE | FUTEX_CMP_REQUEUE => wake_all(self.word),
            FUTEX_WAKE_OP => wake_all(self.word) + wake_all(self.second_word),
            _ => 0,
        };
        set_errno(before);
        threads.max((threads as usize + fibers).min(asked) as c_long)
    }
}
