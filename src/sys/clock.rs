//! The scheduler's clock.

/// Nanoseconds on the clock that `Instant` reads, from an arbitrary start.
#[cfg(target_os = "linux")]
#[inline]
pub(crate) fn now() -> u64 {
    read(libc::CLOCK_MONOTONIC).expect("Linux has a monotonic clock")
}

/// Nanoseconds on the clock that `Instant` reads, from an arbitrary start.
#[cfg(not(target_os = "linux"))]
pub(crate) fn now() -> u64 {
    use std::time::Instant;
    static START: once_cell::sync::Lazy<Instant> = once_cell::sync::Lazy::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

#[cfg(target_os = "linux")]
#[inline]
pub(super) fn read(clock: libc::clockid_t) -> Option<u64> {
    let mut time = timespec(std::time::Duration::ZERO);
    // SAFETY: `time` is valid to write.
    let known = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    known.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// A time-out for the kernel. One too long for it ends early, so callers wait in a loop.
#[cfg(target_os = "linux")]
#[inline]
pub(super) fn timespec(duration: std::time::Duration) -> libc::timespec {
    // SAFETY: it is plain integers, some of which are private padding.
    let mut time: libc::timespec = unsafe { std::mem::zeroed() };
    (time.tv_sec, time.tv_nsec) =
        (duration.as_secs().min(i32::MAX as u64) as _, duration.subsec_nanos() as _);
    time
}
