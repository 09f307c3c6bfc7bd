//! Sending and receiving datagrams.

use std::io;
use std::os::fd::AsFd;

use super::{Socket, retry_with_backoff, would_block};
use crate::sched::{self, Direction, Reason};
use crate::sys::socket::{self as sys, Flags};
use crate::sys::socket_address::RawAddress;

impl<T: AsFd> Socket<T> {
    pub(crate) fn recv(&self, buf: &mut [u8], how: Flags) -> io::Result<usize> {
        self.receiving_datagram(|flags| sys::recv(self.fd(), buf, flags.and(how)))
    }

    pub(crate) fn recv_from(&self, buf: &mut [u8], how: Flags) -> io::Result<(usize, RawAddress)> {
        self.receiving_datagram(|flags| sys::recv_from(self.fd(), buf, flags.and(how)))
    }

    fn receiving_datagram<R>(&self, mut call: impl FnMut(Flags) -> io::Result<R>) -> io::Result<R> {
        self.receiving(|flags| {
            let result = call(flags);
            // Only an exposed socket can have been shut down. After that, no call waits.
            if would_block(&result)
                && self.shared.is_exposed()
                && sys::hides_end_of_input(self.fd())?
            {
                return call(Flags::NONE);
            }
            result
        })
    }

    pub(crate) fn send(&self, buf: &[u8]) -> io::Result<usize> {
        self.sending(|flags| sys::send(self.fd(), buf, flags))
    }

    pub(crate) fn send_to(&self, buf: &[u8], address: &RawAddress) -> io::Result<usize> {
        let call = |flags| sys::send_to(self.fd(), buf, address, flags);
        if address.is_unix() && sched::waits_in_reactor() {
            // Room in a receiver's queue is announced only to the sockets connected to it.
            let limit = || self.limit(Direction::Write);
            return retry_with_backoff(Reason::Write, limit, || call(SEND_NOW));
        }
        self.sending(call)
    }

    fn sending(&self, call: impl Fn(Flags) -> io::Result<usize>) -> io::Result<usize> {
        if sched::waits_in_reactor() {
            self.drive_send_rechecking(|| call(SEND_NOW))
        } else {
            call(Flags::NO_SIGPIPE)
        }
    }
}

const SEND_NOW: Flags = Flags::SEND_NOW.and(Flags::NO_SIGPIPE);
