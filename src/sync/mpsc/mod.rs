//! [`std::sync::mpsc`] channels whose waiters park their fiber, and [`select`] over them.
//!
//! Either end may be on a fiber or on an OS thread. The error types are std's own. Cancellation
//! ends a `select`, but not a plain `send` or `recv`.

mod inbox;
mod queue;
mod receiver;
mod select;
mod sender;
mod shared;

use std::sync::Arc;

pub use std::sync::mpsc::*;

pub use receiver::{IntoIter, Iter, Receiver, TryIter};
pub use select::{Selectable, select, select_timeout};
pub use sender::{Sender, SyncSender};

use sender::SendingEnd;
use shared::{Channel, UNBOUNDED};

/// Creates a channel that buffers any number of values. See [`std::sync::mpsc::channel`].
#[must_use]
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let (end, receiver) = connect(UNBOUNDED);
    (Sender { end }, receiver)
}

/// Creates a channel that buffers up to `bound` values; with 0, each `send` waits for its `recv`.
/// See [`std::sync::mpsc::sync_channel`].
///
/// Unlike std's, the buffer is allocated as it fills, and waiting senders are served in order.
#[must_use]
pub fn sync_channel<T>(bound: usize) -> (SyncSender<T>, Receiver<T>) {
    let (end, receiver) = connect(bound);
    (SyncSender { end }, receiver)
}

fn connect<T>(bound: usize) -> (Arc<SendingEnd<T>>, Receiver<T>) {
    let channel = Arc::new(Channel::new(bound));
    (Arc::new(SendingEnd(Arc::clone(&channel))), Receiver::new(channel))
}
