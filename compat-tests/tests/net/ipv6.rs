//! Sockets on the IPv6 loopback address. They are skipped on a host without one.

use std::io::{ErrorKind, Write};
use std::net::Ipv6Addr;
use std::time::Duration;

use lib::net::{TcpListener, TcpStream, UdpSocket};
use lib::thread;
use rstest::rstest;

use super::{check, lib};
use crate::support::{MOMENT, kind, read_all};

const ANY_PORT: &str = "[::1]:0";

fn check_with_ipv6(body: impl Fn() + Clone + Send + 'static) {
    match std::net::UdpSocket::bind(ANY_PORT) {
        Ok(_) => check(body),
        Err(error) => eprintln!("skipped, for lack of IPv6: {error}"),
    }
}

#[rstest]
fn tcp_connects_and_names_both_ends(#[values(false, true)] with_timeout: bool) {
    check_with_ipv6(move || {
        let listener = TcpListener::bind(ANY_PORT).unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(address.ip(), Ipv6Addr::LOCALHOST);
        let client = thread::spawn(move || {
            thread::sleep(MOMENT);
            let mut stream = match with_timeout {
                true => TcpStream::connect_timeout(&address, Duration::MAX).unwrap(),
                false => TcpStream::connect(address).unwrap(),
            };
            stream.write_all(b"abc").unwrap();
            (stream.local_addr().unwrap(), stream.peer_addr().unwrap())
        });
        let (stream, peer) = listener.accept().unwrap();
        assert_eq!(read_all(stream), b"abc");
        assert_eq!(client.join().unwrap(), (peer, address));
    });
}

#[test]
fn udp_names_the_sender() {
    check_with_ipv6(|| {
        let [receiver, sender] = [ANY_PORT; 2].map(|address| UdpSocket::bind(address).unwrap());
        let (to, from) = (receiver.local_addr().unwrap(), sender.local_addr().unwrap());
        thread::spawn(move || {
            thread::sleep(MOMENT);
            sender.send_to(b"abc", to).unwrap();
        });
        assert_eq!(receiver.peek_from(&mut [0; 8]).unwrap(), (3, from));
        assert_eq!(receiver.recv_from(&mut [0; 8]).unwrap(), (3, from));
    });
}

#[test]
fn an_ipv4_socket_cannot_send_to_ipv6() {
    check_with_ipv6(|| {
        let to = UdpSocket::bind(ANY_PORT).unwrap().local_addr().unwrap();
        let ours = UdpSocket::bind(crate::support::ANY_PORT).unwrap().send_to(b"", to);
        let theirs = std::net::UdpSocket::bind(crate::support::ANY_PORT).unwrap().send_to(b"", to);
        assert_eq!(ours.unwrap_err().raw_os_error(), theirs.unwrap_err().raw_os_error());
    });
}

#[test]
fn multicast_options_reach_the_socket() {
    /// Its scope is one interface, so joining it is announced to no one.
    const GROUP: Ipv6Addr = Ipv6Addr::new(0xff01, 0, 0, 0, 0, 0, 0, 0x114);

    check_with_ipv6(|| {
        let socket = UdpSocket::bind(ANY_PORT).unwrap();
        for hears_itself in [false, true] {
            socket.set_multicast_loop_v6(hears_itself).unwrap();
            assert_eq!(socket.multicast_loop_v6().unwrap(), hears_itself);
        }
        let name = if cfg!(target_os = "linux") { c"lo" } else { c"lo0" };
        // SAFETY: the name is terminated.
        let loopback = unsafe { libc::if_nametoindex(name.as_ptr()) };
        assert_ne!(loopback, 0);
        socket.join_multicast_v6(&GROUP, loopback).unwrap();
        assert_eq!(kind(socket.join_multicast_v6(&GROUP, loopback)), ErrorKind::AddrInUse);
        socket.leave_multicast_v6(&GROUP, loopback).unwrap();
        assert_eq!(kind(socket.leave_multicast_v6(&GROUP, loopback)), ErrorKind::AddrNotAvailable);
    });
}
