//! The scheduler: what runs where, and how anything waits. `docs/architecture.md` has the map.

#[cfg(unix)]
mod backoff;
mod blocking;
mod carrier;
mod deadline;
mod drive;
pub(crate) mod futex;
mod idle;
pub(crate) mod inspect;
pub(crate) mod intercepted;
mod join;
mod lane;
mod linger;
mod local;
mod mishap;
mod monitor;
mod occupancy;
mod pacer;
#[cfg(unix)]
mod polled;
mod pool;
mod reactor;
pub(crate) mod region;
mod registry;
mod run_queue;
pub(crate) mod runtime;
pub(crate) mod settings;
mod spawn;
mod spin_lock;
mod stacks;
mod steal;
mod task;
mod threads;
mod timers;
mod wait;
mod wait_list;
mod wait_state;
mod wakeup;

#[cfg(unix)]
pub(crate) use backoff::Backoff;
pub(crate) use blocking::blocking;
pub(crate) use carrier::{cooperate, yield_now};
pub(crate) use deadline::Deadline;
pub(crate) use join::{Group, Join};
pub(crate) use local::{as_waiting, current, is_fiber, on_carrier_thread_locals, park};
#[cfg(unix)]
pub(crate) use polled::{Polled, waits_in_reactor, would_block};
#[cfg(unix)]
pub(crate) use reactor::Direction;
pub use region::Cancelled;
pub(crate) use region::{cancellation_error, check_cancelled};
pub(crate) use runtime::is_forked;
pub(crate) use spawn::{Options, spawn};
pub(crate) use spin_lock::{SpinGuard, SpinLock};
pub(crate) use task::TaskRef;
pub use wait::Reason;
pub(crate) use wait::{Wait, sleep};
pub(crate) use wait_list::{WaitList, wait_in};
pub(crate) use wait_state::Outcome;
pub(crate) use wakeup::Wakeups;
