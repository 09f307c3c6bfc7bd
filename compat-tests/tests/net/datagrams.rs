//! UDP and Unix datagram sockets.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Shutdown, SocketAddr};

use lib::net::UdpSocket;
use lib::os::unix::net::UnixDatagram;
use lib::thread;
use rstest::rstest;

use super::{check, lib};
use crate::support::*;

fn udp() -> (UdpSocket, SocketAddr) {
    let socket = UdpSocket::bind(ANY_PORT).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

#[test]
fn udp_keeps_datagrams_apart_and_names_the_sender() {
    check(|| {
        let ((receiver, to), (sender, from)) = (udp(), udp());
        thread::spawn(move || {
            thread::sleep(MOMENT);
            for message in ["too long", "", "end"] {
                assert_eq!(sender.send_to(message.as_bytes(), to).unwrap(), message.len());
            }
        });
        let mut buffer = [0; 4];
        assert_eq!(receiver.peek_from(&mut buffer).unwrap(), (4, from));
        assert_eq!(receiver.peek(&mut buffer).unwrap(), 4);
        assert_eq!(receiver.recv_from(&mut buffer).unwrap(), (4, from));
        assert_eq!(&buffer, b"too ");
        assert_eq!(receiver.recv_from(&mut buffer).unwrap(), (0, from));
        assert_eq!(receiver.recv(&mut buffer).unwrap(), 3);
    });
}

#[test]
fn connected_udp_talks_to_its_peer() {
    check(|| {
        let ((one, _), (other, address)) = (udp(), udp());
        assert_eq!(kind(one.peer_addr()), ErrorKind::NotConnected);
        assert_eq!(one.send(b"x").unwrap_err().raw_os_error(), Some(libc::EDESTADDRREQ));
        one.connect(address).unwrap();
        assert_eq!(one.peer_addr().unwrap(), address);
        assert_eq!(one.send(&[0; 70_000]).unwrap_err().raw_os_error(), Some(libc::EMSGSIZE));
        one.send(b"ping").unwrap();
        assert_eq!(other.recv(&mut [0; 8]).unwrap(), 4);
    });
}

#[test]
fn a_refusal_wakes_a_udp_receiver() {
    check(|| {
        let ((socket, _), (deaf, address)) = (udp(), udp());
        // It holds the port, and listens to no one but itself.
        deaf.connect(address).unwrap();
        socket.connect(address).unwrap();
        thread::scope(|scope| {
            let receiver = scope.spawn(|| socket.recv(&mut [0; 8]));
            thread::sleep(MOMENT);
            socket.send(b"anyone?").unwrap();
            assert_eq!(kind(receiver.join().unwrap()), ErrorKind::ConnectionRefused);
        });
    });
}

#[test]
fn udp_clones_share_timeouts_and_mode() {
    check(|| {
        let (socket, _) = udp();
        let clone = socket.try_clone().unwrap();
        socket.set_read_timeout(Some(MOMENT)).unwrap();
        assert_times_out(MOMENT, || clone.recv_from(&mut [0; 8]));
        clone.set_read_timeout(None).unwrap();
        clone.set_nonblocking(true).unwrap();
        assert_eq!(kind(socket.peek(&mut [0; 8])), ErrorKind::WouldBlock);
    });
}

#[test]
fn udp_options_reach_the_socket() {
    check(|| {
        let (socket, _) = udp();
        socket.set_broadcast(true).unwrap();
        socket.set_ttl(42).unwrap();
        socket.set_multicast_ttl_v4(7).unwrap();
        socket.set_multicast_loop_v4(false).unwrap();
        assert!(socket.broadcast().unwrap());
        assert_eq!(socket.ttl().unwrap(), 42);
        assert_eq!(socket.multicast_ttl_v4().unwrap(), 7);
        assert!(!socket.multicast_loop_v4().unwrap());
    });
}

#[test]
fn a_multicast_group_is_joined_and_left_on_loopback() {
    check(|| {
        let (socket, _) = udp();
        let (group, interface) = (&Ipv4Addr::new(239, 255, 0, 114), &Ipv4Addr::LOCALHOST);
        socket.join_multicast_v4(group, interface).unwrap();
        assert_eq!(kind(socket.join_multicast_v4(group, interface)), ErrorKind::AddrInUse);
        socket.leave_multicast_v4(group, interface).unwrap();
        assert_eq!(kind(socket.leave_multicast_v4(group, interface)), ErrorKind::AddrNotAvailable);
    });
}

#[test]
fn unix_datagrams_name_their_sender() {
    check(|| {
        let directory = tempfile::tempdir().unwrap();
        let (to, from) = (directory.path().join("to"), directory.path().join("from"));
        let (receiver, named) =
            (UnixDatagram::bind(&to).unwrap(), UnixDatagram::bind(&from).unwrap());
        let unnamed = UnixDatagram::unbound().unwrap();
        assert_eq!(kind(named.send_to(b"", directory.path().join("nobody"))), ErrorKind::NotFound);

        named.send_to(b"one", &to).unwrap();
        unnamed.connect(&to).unwrap();
        unnamed.send(b"four").unwrap();
        let (count, sender) = receiver.recv_from(&mut [0; 8]).unwrap();
        assert_eq!((count, sender.as_pathname()), (3, Some(&*from)));
        let (count, nobody) = receiver.recv_from(&mut [0; 8]).unwrap();
        assert_eq!((count, nobody.is_unnamed()), (4, true));

        receiver.send_to_addr(b"reply", &sender).unwrap();
        assert_eq!(named.recv(&mut [0; 8]).unwrap(), 5);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn abstract_names_survive_the_trip() {
    use lib::os::linux::net::SocketAddrExt;
    use lib::os::unix::net::{SocketAddr, UnixListener, UnixStream};

    check(|| {
        let unique = tempfile::tempdir().unwrap();
        let name = format!("with\0nul{}", unique.path().file_name().unwrap().display());
        let address = SocketAddr::from_abstract_name(&name).unwrap();
        let socket = UnixDatagram::bind_addr(&address).unwrap();
        socket.send_to_addr(b"x", &address).unwrap();
        let (_, sender) = socket.recv_from(&mut [0; 8]).unwrap();
        assert_eq!(sender.as_abstract_name(), Some(name.as_bytes()));

        let _listener = UnixListener::bind_addr(&address).unwrap();
        let peer = UnixStream::connect_addr(&address).unwrap().peer_addr().unwrap();
        assert_eq!(peer.as_abstract_name(), Some(name.as_bytes()));
    });
}

#[cfg(target_os = "linux")]
#[rstest]
fn a_unix_sender_waits_for_room(#[values(false, true)] connected: bool) {
    check(move || {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("socket");
        let (receiver, sender) =
            (UnixDatagram::bind(&path).unwrap(), UnixDatagram::unbound().unwrap());
        if connected {
            sender.connect(&path).unwrap();
        }
        let send = |number: usize| match connected {
            true => sender.send(&number.to_le_bytes()),
            false => sender.send_to(&number.to_le_bytes(), &path),
        };
        sender.set_nonblocking(true).unwrap();
        let queued = (0..).take_while(|&number| send(number).is_ok()).count();
        sender.set_nonblocking(false).unwrap();
        sender.set_write_timeout(Some(MOMENT)).unwrap();
        assert_times_out(MOMENT, || send(queued));
        sender.set_write_timeout(None).unwrap();

        thread::scope(|scope| {
            scope.spawn(|| (queued..queued + 200).try_for_each(|n| send(n).map(drop)).unwrap());
            thread::sleep(MOMENT);
            for number in 0..queued + 200 {
                let mut message = 0usize.to_le_bytes();
                receiver.recv(&mut message).unwrap();
                assert_eq!(usize::from_le_bytes(message), number);
            }
        });
    });
}

#[test]
fn shutdown_ends_a_wait_for_a_unix_datagram() {
    check(|| {
        let (socket, _peer) = UnixDatagram::pair().unwrap();
        thread::scope(|scope| {
            let receiver = scope.spawn(|| socket.recv(&mut [0; 8]));
            thread::sleep(MOMENT);
            socket.try_clone().unwrap().shutdown(Shutdown::Read).unwrap();
            assert_eq!(receiver.join().unwrap().unwrap(), 0);
        });
        assert_eq!(socket.recv_from(&mut [0; 8]).unwrap().0, 0);
    });
}
