//! Looks at the fibers of a running program.
//!
//! Nothing is stopped, and nothing is recorded for this but the reason and the start of each wait.
//! Fibers are looked at one after another, so the result is not of a single instant.

mod backtrace;
mod dump;

mod metrics;

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

pub use backtrace::{Backtrace, Frame};
pub use dump::{Dump, FiberInfo};
pub use metrics::Metrics;

use super::runtime::{self, Runtime};
use super::task::TaskRef;
use super::{Reason, join, registry};

/// What a fiber is doing.
///
/// # Examples
/// ```
/// use fibers::runtime::{Reason, State};
///
/// assert_eq!(State::Waiting(Reason::Mutex).to_string(), "waiting for a mutex");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// It is on a thread: computing, or blocked in a call that does not park.
    Running,
    /// It is queued for a carrier, and may not have started yet.
    Ready,
    /// It is parked.
    Waiting(Reason),
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self {
            Self::Running => return f.write_str("running"),
            Self::Ready => return f.write_str("ready"),
            Self::Waiting(reason) => reason,
        };
        f.write_str(match reason {
            Reason::Mutex => "waiting for a mutex",
            Reason::Condvar => "waiting on a condition variable",
            Reason::RwLock => "waiting for a read-write lock",
            Reason::Barrier => "waiting at a barrier",
            Reason::Once => "waiting for an initialisation",
            Reason::Semaphore => "waiting for a permit",
            Reason::ChannelSend => "waiting to send on a channel",
            Reason::ChannelRecv => "waiting to receive from a channel",
            Reason::Select => "waiting in a select",
            Reason::Join => "waiting to join",
            Reason::Scope => "waiting for its scope",
            Reason::Park => "waiting for an unpark",
            Reason::Sleep => "sleeping",
            Reason::Read => "waiting to read",
            Reason::Write => "waiting to write",
            Reason::Accept => "waiting to accept",
            Reason::Connect => "waiting to connect",
            Reason::Child => "waiting for a child process",
            Reason::Descriptor => "waiting for a descriptor",
            Reason::Blocking => "waiting for a blocking call",
            Reason::Future => "waiting for a future",
            Reason::Futex => "waiting on a futex",
        })
    }
}

/// The runtime, if it has been settled. The child of a `fork` has only its remains.
fn live_runtime() -> Option<&'static Runtime> {
    runtime::existing().filter(|_| !runtime::is_forked())
}

/// Visits each spawned task that has not ended.
fn for_each_live(mut visit: impl FnMut(&TaskRef, State)) {
    let carriers = live_runtime().map(|runtime| runtime.carriers.census().0).unwrap_or_default();
    let running: HashSet<u64> =
        carriers.iter().map(|carrier| carrier.running.load(Relaxed)).collect();
    registry::for_each(|task| {
        if join::has_exited(task) || (task.is_fiber() && runtime::is_forked()) {
            return;
        }
        let state = if task.wait.is_waiting() {
            State::Waiting(task.last_wait().0)
        } else if !task.is_fiber() || running.contains(&task.id) {
            State::Running
        } else {
            State::Ready
        };
        visit(task, state);
    });
}
