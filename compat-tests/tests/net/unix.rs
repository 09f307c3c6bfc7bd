//! What is particular to Unix sockets on Linux.

#![cfg(target_os = "linux")]

use std::io::{ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lib::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use lib::thread;
use rstest::rstest;
use socket2::{Domain, MsgHdr, SockAddr, SockRef, Socket, Type};

use super::{check, lib};
use crate::support::*;

/// After a wait, a fiber hears of later changes only.
fn wait_once(mut reader: &UnixStream) {
    reader.set_read_timeout(Some(MOMENT)).unwrap();
    assert_times_out(MOMENT, || reader.read(&mut [0; 64]));
    reader.set_read_timeout(None).unwrap();
}

/// Sends `bytes` along with the socket's own descriptor.
fn send_with_descriptor(socket: &UnixStream, bytes: &[u8]) {
    let fd = socket.as_raw_fd().to_ne_bytes();
    let length = (size_of::<libc::cmsghdr>() + fd.len()).to_ne_bytes();
    let (level, kind) = (libc::SOL_SOCKET.to_ne_bytes(), libc::SCM_RIGHTS.to_ne_bytes());
    let control = [&length[..], &level, &kind, &fd].concat();
    let buffers = [IoSlice::new(bytes)];
    let message = MsgHdr::new().with_buffers(&buffers).with_control(&control);
    assert_eq!(SockRef::from(socket).sendmsg(&message, 0).unwrap(), bytes.len());
}

#[rstest]
fn a_passed_descriptor_does_not_hide_what_follows(#[values(false, true)] vectored: bool) {
    check(move || {
        let (mut reader, mut writer) = UnixStream::pair().unwrap();
wait_once(&reader);
        send_with_descriptor(&writer, b"abc");
        writer.write_all(b"de").unwrap();
        // Lets the events be collected, so that none is left to make up for a skipped read.
        thread::sleep(MOMENT);
        let count = match vectored {
            true => reader.read_vectored(&mut [IoSliceMut::new(&mut [0; 64])]),
            false => reader.read(&mut [0; 64]),
        };
        assert_eq!(count.unwrap(), 3);
        assert_eq!(read_some(&reader), b"de");
    });
}

#[test]
fn urgent_data_does_not_hide_what_follows() {
    check(|| {
        let (reader, mut writer) = UnixStream::pair().unwrap();
wait_once(&reader);
        writer.write_all(b"abc").unwrap();
        // Linux takes it from 5.15, if it is built to.
        if let Err(error) = SockRef::from(&writer).send_out_of_band(b"!") {
            assert_eq!(error.raw_os_error(), Some(libc::EOPNOTSUPP));
        }
        writer.write_all(b"def").unwrap();
        thread::sleep(MOMENT);
        assert_eq!(read_at_least(&reader, 6), b"abcdef");
    });
}

#[test]
fn a_packet_does_not_hide_the_next() {
    check(|| {
        let directory = tempfile::tempdir().unwrap();
        let address = SockAddr::unix(directory.path().join("socket")).unwrap();
        let [listener, client] =
            [(); 2].map(|()| Socket::new(Domain::UNIX, Type::SEQPACKET, None).unwrap());
        listener.bind(&address).and_then(|()| listener.listen(1)).unwrap();
        client.connect(&address).unwrap();
        let (reader, _) = UnixListener::from(OwnedFd::from(listener)).accept().unwrap();
        wait_once(&reader);
        for packet in [b"abc", b"def"] {
            client.send(packet).unwrap();
        }
        thread::sleep(MOMENT);
        assert_eq!([read_some(&reader), read_some(&reader)], [b"abc", b"def"]);
    });
}

/// Makes `call` on another thread, and then does `act`, which must end its wait.
fn ended_by<T: Send>(act: impl FnOnce(), call: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let waiter = scope.spawn(call);
        thread::sleep(MOMENT);
        act();
        waiter.join().unwrap()
    })
}

#[rstest]
fn shutting_one_direction_ends_a_write(#[values(false, true)] is_by_peer: bool) {
    check(move || {
        let (writer, peer) = UnixStream::pair().unwrap();
        let shut_down = || match is_by_peer {
            true => peer.shutdown(Shutdown::Read).unwrap(),
            false => writer.shutdown(Shutdown::Write).unwrap(),
        };
        let result = ended_by(shut_down, || (&writer).write_all(&vec![0; 16 << 20]));
        assert_eq!(kind(result), ErrorKind::BrokenPipe);
    });
}

/// Sends datagrams of `length` bytes until the next would wait.
fn fill_with_datagrams(sender: &UnixDatagram, length: usize) {
    sender.set_nonblocking(true).unwrap();
    while sender.send(&vec![0; length]).is_ok() {}
    sender.set_nonblocking(false).unwrap();
}

#[test]
fn shutting_one_direction_ends_a_send() {
    check(|| {
        let (sender, _receiver) = UnixDatagram::pair().unwrap();
        fill_with_datagrams(&sender, 1);
        let result = ended_by(|| sender.shutdown(Shutdown::Write).unwrap(), || sender.send(b"x"));
        assert_eq!(kind(result), ErrorKind::BrokenPipe);
    });
}

/// The sender's own buffer has room, but is too full to poll as writable.
#[test]
fn one_free_place_in_the_receivers_queue_ends_a_send() {
    check(|| {
        let directory = tempfile::tempdir().unwrap();
        let [idle, full] = ["idle", "full"].map(|name| directory.path().join(name));
        let [_idle, receiver] = [&idle, &full].map(|path| UnixDatagram::bind(path).unwrap());
        let [sender, others @ ..] = [(); 9].map(|()| UnixDatagram::unbound().unwrap());
        let third = SockRef::from(&sender).send_buffer_size().unwrap() / 3;
        sender.send_to(&vec![0; third], &idle).unwrap();
        sender.connect(&full).unwrap();
        for other in &others {
            other.connect(&full).unwrap();
            fill_with_datagrams(other, 1);
        }
        let result = ended_by(|| _ = receiver.recv(&mut [0]).unwrap(), || sender.send(b"x"));
        assert_eq!(result.unwrap(), 1);
    });
}

/// Binds as C does, with the size of the whole structure and perhaps no room for a terminator.
fn bind_unterminated(socket: &UnixDatagram, path: &Path) {
    // SAFETY: zeroes are a valid address, and the length is its size.
    let result = unsafe {
        let mut address: libc::sockaddr_un = mem::zeroed();
        address.sun_family = libc::AF_UNIX as _;
        for (to, from) in address.sun_path.iter_mut().zip(path.as_os_str().as_bytes()) {
            *to = *from as _;
        }
        libc::bind(socket.as_raw_fd(), (&raw const address).cast(), size_of_val(&address) as _)
    };
    assert_eq!(result, 0);
}

#[rstest]
fn a_datagram_from_a_long_path_arrives(#[values(100, 107, 108)] length: usize) {
    check(move || {
        let directory = tempfile::tempdir().unwrap();
        let to = directory.path().join("to");
        let from = directory.path().join("x".repeat(length - directory.path().as_os_str().len() - 1));
        let (receiver, sender) = (UnixDatagram::bind(&to).unwrap(), UnixDatagram::unbound().unwrap());
        bind_unterminated(&sender, &from);
        sender.send_to(b"abc", &to).unwrap();

        let (count, address) = receiver.recv_from(&mut [0; 8]).unwrap();
        assert_eq!(count, 3);
        let is_named = length < 108 || !fibers::is_fiber();
        assert_eq!(address.as_pathname(), is_named.then_some(&*from));
        assert_eq!(receiver.send_to_addr(b"reply", &address).is_ok(), length < 108);
    });
}
