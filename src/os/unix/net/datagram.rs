use std::io;
use std::net::Shutdown;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;

use crate::net::socket::{Socket, forward, socket_basics, timeouts};
use crate::sched;
use crate::sys::socket::Flags;
use crate::sys::socket_address::{from_unix, to_unix};

/// A Unix datagram socket whose waits park the fiber. See [`std::os::unix::net::UnixDatagram`].
pub struct UnixDatagram(Socket<net::UnixDatagram>);

impl UnixDatagram {
    /// Makes a socket at `path`, which must not exist yet.
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<UnixDatagram> {
        net::UnixDatagram::bind(path).map(Socket::new).map(UnixDatagram)
    }

    /// Makes a socket at an address.
    pub fn bind_addr(socket_addr: &SocketAddr) -> io::Result<UnixDatagram> {
        net::UnixDatagram::bind_addr(socket_addr).map(Socket::new).map(UnixDatagram)
    }

    /// Makes a socket that has no address.
    pub fn unbound() -> io::Result<UnixDatagram> {
        net::UnixDatagram::unbound().map(Socket::new).map(UnixDatagram)
    }

    /// Makes two unnamed sockets that are connected to each other.
    pub fn pair() -> io::Result<(UnixDatagram, UnixDatagram)> {
        let (one, other) = net::UnixDatagram::pair()?;
        Ok((UnixDatagram(Socket::new(one)), UnixDatagram(Socket::new(other))))
    }

    /// Chooses the peer that `send` sends to, and the only one to receive from.
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        self.0.std().connect(path)
    }

    /// Sends one datagram to the peer.
    pub fn send(&self, buf: &[u8]) -> io::Result<usize> {
        self.0.send(buf)
    }

    /// Sends one datagram to the socket at `path`.
    pub fn send_to<P: AsRef<Path>>(&self, buf: &[u8], path: P) -> io::Result<usize> {
        self.send_to_addr(buf, &SocketAddr::from_pathname(path)?)
    }

    /// Sends one datagram to the socket at an address.
    ///
    /// While the receiver's queue is full, a fiber tries again at intervals of up to 40 ms. In
    /// [`send`](Self::send) it is woken as soon as there is room.
    pub fn send_to_addr(&self, buf: &[u8], socket_addr: &SocketAddr) -> io::Result<usize> {
        self.0.send_to(buf, &from_unix(socket_addr)?)
    }

    /// Waits for one datagram. Whatever does not fit in `buf` is lost.
    pub fn recv(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.0.recv(buf, Flags::NONE)
    }

    /// Like [`recv`](Self::recv), and tells who sent the datagram.
    ///
    /// On a fiber, a sender whose path is too long for [`SocketAddr::from_pathname`] is unnamed.
    pub fn recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        if !sched::waits_in_reactor() {
            return self.0.std().recv_from(buf);
        }
        let (count, sender) = self.0.recv_from(buf, Flags::NONE)?;
        Ok((count, to_unix(&sender)?))
    }

    /// Ends receiving, sending or both for every handle, and wakes those who wait to do so.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        // Receivers look for a shutdown only on an exposed socket.
        self.0.expose();
        self.0.std().shutdown(how)
    }

    timeouts!(std::os::unix::net::UnixDatagram);

    forward! { std::os::unix::net::UnixDatagram;
        /// Like [`connect`](Self::connect), given an address.
        fn connect_addr(socket_addr: &SocketAddr) -> ();
        /// The address that this is bound to.
        fn local_addr() -> SocketAddr;
        /// The address of the peer.
        fn peer_addr() -> SocketAddr;
    }
}

socket_basics!(UnixDatagram, std::os::unix::net::UnixDatagram);
