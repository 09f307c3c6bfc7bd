//! What is particular to TCP streams.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use lib::net::{TcpListener, TcpStream};
use lib::thread;
use rstest::rstest;
use socket2::SockRef;

use super::{check, lib};
use crate::support::*;

define_tcp_pair!(lib);

#[test]
fn a_refused_connection_is_an_error() {
    check(|| {
        let (_reserved, address) = reserved_port();
        assert_eq!(kind(TcpStream::connect(address)), ErrorKind::ConnectionRefused);
        let timed = TcpStream::connect_timeout(&address, Duration::MAX);
        assert_eq!(kind(timed), ErrorKind::ConnectionRefused);
    });
}

#[test]
fn connect_timeout_gives_a_blocking_stream() {
    check(|| {
        let listener = TcpListener::bind(ANY_PORT).unwrap();
        let address = listener.local_addr().unwrap();
        let stream = TcpStream::connect_timeout(&address, Duration::MAX).unwrap();
        assert_eq!(stream.local_addr().unwrap(), listener.accept().unwrap().1);
        assert!(!SockRef::from(&stream).nonblocking().unwrap());
        let zero = TcpStream::connect_timeout(&address, Duration::ZERO);
        assert_eq!(kind(zero), ErrorKind::InvalidInput);
    });
}

#[cfg(target_os = "linux")]
#[rstest]
fn connect_timeout_expires(#[values(Duration::from_nanos(1), MOMENT)] timeout: Duration) {
    check(move || {
        let (_listener, address) = unresponsive_port();
        let start = Instant::now();
        let error = TcpStream::connect_timeout(&address, timeout).unwrap_err();
        assert!(start.elapsed() >= timeout);
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert_eq!(error.to_string(), "connection timed out");
    });
}

#[test]
fn peek_waits_and_leaves_the_data() {
    check(|| {
        let (reader, mut writer) = tcp_pair().unwrap();
        let writer = thread::spawn(move || {
            thread::sleep(MOMENT);
            writer.write_all(b"abc").map(|()| writer)
        });
        for _ in 0..2 {
            assert_eq!(reader.peek(&mut [0; 8]).unwrap(), 3);
        }
        assert_eq!(read_some(&reader), b"abc");
        writer.join().unwrap().unwrap();
    });
}

#[rstest]
fn urgent_data_does_not_hide_what_follows(#[values(false, true)] has_waited_before: bool) {
    check(move || {
        let (mut reader, mut writer) = tcp_pair().unwrap();
        writer.set_nodelay(true).unwrap();
        if has_waited_before {
            reader.set_read_timeout(Some(MOMENT)).unwrap();
            assert_times_out(MOMENT, || reader.read(&mut [0; 64]));
            reader.set_read_timeout(None).unwrap();
        }
        writer.write_all(b"abc").unwrap();
        SockRef::from(&writer).send_out_of_band(b"!").unwrap();
        writer.write_all(b"def").unwrap();
        // Lets the events be collected, so that none is left to make up for a skipped read.
        thread::sleep(MOMENT);
        assert_eq!(read_at_least(&reader, 6), b"abcdef");
    });
}

#[rstest]
#[case::nonblocking(|stream: &TcpStream| stream.set_nonblocking(true))]
#[case::shortest_timeout(|stream: &TcpStream| stream.set_read_timeout(Some(Duration::from_nanos(1))))]
fn data_that_has_arrived_is_read_however_impatiently(
    #[case] lose_patience: fn(&TcpStream) -> std::io::Result<()>,
) {
    check(move || {
        let (mut reader, mut writer) = tcp_pair().unwrap();
        writer.set_nodelay(true).unwrap();
        lose_patience(&reader).unwrap();
        for _ in 0..5 {
            assert_eq!(kind(reader.read(&mut [0; 8])), ErrorKind::WouldBlock);
            for message in [b"one", b"two"] {
                writer.write_all(message).unwrap();
                while reader.peek(&mut [0; 8]).is_err() {}
                assert_eq!(read_some(&reader), message);
            }
        }
    });
}

#[test]
fn a_reset_wakes_a_reader() {
    check(|| {
        let (mut reader, peer) = tcp_pair().unwrap();
        SockRef::from(&peer).set_linger(Some(Duration::ZERO)).unwrap();
        thread::spawn(move || {
            thread::sleep(MOMENT);
            drop(peer);
        });
        assert_eq!(kind(reader.read(&mut [0; 8])), ErrorKind::ConnectionReset);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_reset_during_a_write_is_left_for_the_next_call() {
    harness::in_child(&[("FIBERS_CARRIERS", "1")], || {
        check(|| {
            let (mut writer, peer) = tcp_pair().unwrap();
            // Closing with input unread resets the connection.
            thread::spawn(move || peer.peek(&mut [0]).map(|_| thread::sleep(MOMENT)));
            let sent = writer.write(&vec![0; 64 << 20]).unwrap();
            assert!(0 < sent && sent < 64 << 20);
            assert_eq!(kind(writer.read(&mut [0; 8])), ErrorKind::ConnectionReset);
        });
    });
}

#[test]
fn options_reach_the_socket() {
    check(|| {
        let (client, server) = tcp_pair().unwrap();
        assert_eq!(client.peer_addr().unwrap(), server.local_addr().unwrap());
        assert!(!client.nodelay().unwrap());
        client.set_nodelay(true).unwrap();
        assert!(client.nodelay().unwrap());
        client.set_ttl(42).unwrap();
        assert_eq!(client.ttl().unwrap(), 42);
        assert!(client.take_error().unwrap().is_none());
    });
}

#[cfg(target_os = "linux")]
#[test]
fn quickack_is_set_on_our_streams_and_on_those_of_std() {
    use lib::os::linux::net::TcpStreamExt;

    fn toggle(stream: impl TcpStreamExt) {
        for quick in [false, true] {
            stream.set_quickack(quick).unwrap();
            assert_eq!(stream.quickack().unwrap(), quick);
        }
    }
    check(|| {
        let (client, server) = tcp_pair().unwrap();
        toggle(client.try_clone().unwrap());
        toggle(std::net::TcpStream::from(std::os::fd::OwnedFd::from(server)));
    });
}

#[test]
fn debug_shows_both_ends() {
    check(|| {
        let (stream, _peer) = tcp_pair().unwrap();
        let (local, peer) = (stream.local_addr().unwrap(), stream.peer_addr().unwrap());
        let fd = stream.as_raw_fd();
        assert_eq!(
            format!("{stream:?}"),
            format!("TcpStream {{ addr: {local}, peer: {peer}, fd: {fd} }}")
        );
    });
}
