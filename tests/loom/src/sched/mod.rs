//! The scheduler: the library's files where there is a `path`, and stand-ins for the rest.

#[path = "../../../../src/sched/deadline.rs"]
mod deadline;
#[path = "../../../../src/sched/drive.rs"]
mod drive;
#[path = "../../../../src/sched/futex.rs"]
pub(crate) mod futex;
#[path = "../../../../src/sched/idle.rs"]
mod idle;
#[path = "../../../../src/sched/lane.rs"]
mod lane;
#[path = "../../../../src/sched/linger.rs"]
mod linger;
#[path = "../../../../src/sched/occupancy.rs"]
mod occupancy;
#[path = "../../../../src/sched/polled.rs"]
mod polled;
#[path = "../../../../src/sched/reactor.rs"]
mod reactor;
#[path = "../../../../src/sched/region.rs"]
pub(crate) mod region;
#[path = "../../../../src/sched/spin_lock.rs"]
mod spin_lock;
#[path = "../../../../src/sched/task/mod.rs"]
mod task;
#[path = "../../../../src/sched/timers.rs"]
mod timers;
#[path = "../../../../src/sched/wait.rs"]
mod wait;
#[path = "../../../../src/sched/wait_list.rs"]
mod wait_list;
#[path = "../../../../src/sched/wait_state.rs"]
mod wait_state;
#[path = "../../../../src/sched/wakeup.rs"]
mod wakeup;

mod carrier;
mod local;
pub(crate) mod models;
mod stand_ins;

pub(crate) use carrier::cooperate;
pub(crate) use deadline::Deadline;
pub(crate) use local::is_fiber;
pub use region::Cancelled;
pub(crate) use region::{cancellation_error, check_cancelled};
pub(crate) use runtime::is_forked;
pub(crate) use spin_lock::{SpinGuard, SpinLock};
use stand_ins::{monitor, registry, run_queue, runtime, stacks, steal};
pub use wait::Reason;
pub(crate) use wait::{Wait, sleep};
pub(crate) use wait_list::{WaitList, wait_in};
pub(crate) use wait_state::Outcome;
pub(crate) use wakeup::Wakeups;
