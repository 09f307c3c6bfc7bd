//! Making and accepting connections. Neither call has a flag that forbids waiting.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use super::{Socket, retry_with_backoff};
use crate::sched::{self, Deadline, Direction, Polled, Reason};
use crate::sys::socket::{self as sys, Connecting};
use crate::sys::socket_address::RawAddress;
use crate::sys::would_block;

impl<T: AsFd + From<OwnedFd>> Socket<T> {
    /// Connects a new stream socket, waiting in the reactor. Gives `WouldBlock` at the deadline.
    pub(crate) fn connect(address: &RawAddress, deadline: Deadline) -> io::Result<Self> {
        let socket = Connecting::new(address)?;
        let limit = || Ok(deadline);
        // A Unix listener whose backlog is full turns us away, and never says when it has room.
        let connected = retry_with_backoff(Reason::Connect, limit, || socket.start(address))?;
        if !connected {
            let handshake = Polled::new(socket.as_fd());
            handshake.drive(Direction::Write, Reason::Connect, limit, || socket.outcome())?;
        }
        Ok(Socket::new(socket.finish()?.into()))
    }
}

impl<T: AsFd> Socket<T> {
    /// Waits for a connection, and takes it with std's `accept`.
    pub(crate) fn accept<S: AsFd, A>(
        &self,
        accept: fn(&T) -> io::Result<(S, A)>,
    ) -> io::Result<(Socket<S>, A)> {
        let (stream, peer) = if sched::waits_in_reactor() {
            let limit = || self.limit(Direction::Read);
            self.io.drive(Direction::Read, Reason::Accept, limit, || self.accept_now(accept))?
        } else {
            let _accepting = self.shared.accepting.read();
            accept(self.std())?
        };
        let shared = Arc::new(self.shared.for_accepted(stream.as_fd()));
        Ok((Socket { io: Polled::new(stream), shared }, peer))
    }

    /// Calls `accept` only if a connection is queued, which no other handle of ours can then take.
    ///
    /// `O_NONBLOCK` would be seen by everyone who shares the listener, and is no cheaper: Linux
    /// builds a whole socket before it finds the queue empty. If another process gets in between,
    /// this blocks until the next connection, and the carrier is replaced.
    fn accept_now<R>(&self, accept: fn(&T) -> io::Result<R>) -> io::Result<R> {
        loop {
            let turn = self.shared.accepting.try_write().ok();
            if !sys::can_accept(self.fd())? {
                return Err(would_block());
            }
            if turn.is_some() {
                return accept(self.std());
            }
            // Someone is about to take a connection. If there are more, no new event will say so.
            sched::yield_now();
        }
    }
}
