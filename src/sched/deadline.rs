//! Points in time for waits to end at.

use std::time::Duration;

use crate::sys;

/// Nanoseconds on the scheduler's clock. One too far off to count, some 580 years, never comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline(pub(super) u64);

impl Deadline {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    #[inline]
    pub(crate) fn after(duration: Duration) -> Self {
        Self(sys::now().saturating_add(duration.as_nanos().try_into().unwrap_or(u64::MAX)))
    }

    #[inline]
    pub(crate) fn after_optional(duration: Option<Duration>) -> Self {
        duration.map_or(Self::NEVER, Self::after)
    }

    /// The end of a socket's time-out, which is up to 0.4% late. The kernel allows itself 12%.
    ///
    /// Most such waits end long before. With the same deadline, they share one slot of the timers.
    #[cfg(unix)]
    #[inline]
    pub(crate) fn loosely_after(timeout: Duration) -> Self {
        let slack = u64::try_from(timeout.as_nanos()).unwrap_or(0) / 512;
        Self(Self::after(timeout).0 | (slack.next_power_of_two() - 1))
    }

    #[inline]
    pub(crate) fn has_passed(self) -> bool {
        self != Self::NEVER && self.0 <= sys::now()
    }

    /// `None` for a deadline that never comes.
    pub(crate) fn remaining(self) -> Option<Duration> {
        (self != Self::NEVER).then(|| Duration::from_nanos(self.0.saturating_sub(sys::now())))
    }
}
