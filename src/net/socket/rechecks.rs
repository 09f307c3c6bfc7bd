//! Ends the waits to send that the poller would never end.
//!
//! Linux wakes a thread that waits to send on a Unix socket in two cases that `poll` does not
//! report: when either end shuts down that direction alone, and when the receiver's queue gets a
//! place while the sender's own buffer is over a quarter full. So a fiber also tries now and then.

use std::io;
use std::time::Duration;

use crate::sched::{Backoff, Deadline, would_block};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Cuts a wait into several.
pub(crate) struct Rechecks {
    deadline: Deadline,
    backoff: Backoff,
}

impl Rechecks {
    pub(crate) fn until(deadline: Deadline) -> Self {
        Rechecks { deadline, backoff: Backoff::between(FIRST_PAUSE, LONGEST_PAUSE) }
    }

    /// When the next wait ends.
    pub(crate) fn next_deadline(&self) -> Deadline {
        self.deadline.min(self.backoff.next_check())
    }

    /// Whether another wait follows the one that gave `result`.
    pub(crate) fn go_on_after<R>(&self, result: &io::Result<R>) -> bool {
        would_block(result) && !self.deadline.has_passed()
    }
}
