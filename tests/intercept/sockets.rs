//! Socket calls give on a fiber what they give on a thread.

use std::ffi::c_int;
use std::io::{ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::net::{Shutdown, TcpStream, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixStream};
use std::time::Duration;
use std::{mem, ptr};

use harness::{assert_parks, off_and_on_fiber};
use libc::{EAGAIN, MSG_DONTWAIT, MSG_PEEK, MSG_WAITALL};
use socket2::{Domain, SockAddr, SockRef, Socket, Type};

use crate::support::{MOMENT, listener, outcome, pattern, takes_a_moment, tcp_pair, while_later};

/// More than a socket's buffers hold.
const LARGE: usize = 16 << 20;

fn recv(socket: &impl AsRawFd, length: usize, flags: c_int) -> Result<Vec<u8>, c_int> {
    let mut bytes = vec![0; length];
    // SAFETY: the buffer is that long.
    let count = outcome(unsafe {
        libc::recv(socket.as_raw_fd(), bytes.as_mut_ptr().cast(), length, flags)
    })?;
    bytes.truncate(count);
    Ok(bytes)
}

fn reset(stream: TcpStream) {
    SockRef::from(&stream).set_linger(Some(Duration::ZERO)).unwrap();
}

/// A Unix socket with a name that the kernel picks.
fn bound_unix(kind: Type) -> (Socket, SockAddr) {
    let socket = Socket::new(Domain::UNIX, kind, None).unwrap();
    socket.bind(&SockAddr::unix("").unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

#[test]
fn calls_that_may_not_wait_do_not() {
    off_and_on_fiber(|| {
        let (mut near, _far) = tcp_pair();
        assert_eq!(recv(&near, 1, MSG_DONTWAIT), Err(EAGAIN));
        near.set_nonblocking(true).unwrap();
        assert_eq!(recv(&near, 1, 0), Err(EAGAIN));
        assert_eq!(recv(&near, 1, MSG_WAITALL | MSG_PEEK), Err(EAGAIN));
        assert!(near.write(&pattern(LARGE)).unwrap() < LARGE);

        let listener = listener();
        listener.set_nonblocking(true).unwrap();
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    });
}

#[test]
fn time_outs_expire_and_leave_the_socket_usable() {
    off_and_on_fiber(|| {
        let (mut near, mut far) = UnixStream::pair().unwrap();
        near.set_read_timeout(Some(MOMENT)).unwrap();
        near.set_write_timeout(Some(MOMENT)).unwrap();
        assert_eq!(takes_a_moment(|| recv(&near, 1, 0)), Err(EAGAIN));
        far.write_all(b"ab").unwrap();
        assert_eq!(takes_a_moment(|| recv(&near, 3, MSG_WAITALL)).unwrap(), b"ab");

        let large = pattern(LARGE);
        let sent = takes_a_moment(|| near.write(&large)).unwrap();
        assert_eq!(
            takes_a_moment(|| near.write(&large)).unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
        assert!(recv(&far, LARGE, MSG_DONTWAIT).unwrap() == large[..sent]);

        let listener = listener();
        SockRef::from(&listener).set_read_timeout(Some(MOMENT)).unwrap();
        assert_eq!(takes_a_moment(|| listener.accept()).unwrap_err().kind(), ErrorKind::WouldBlock);
    });
}

#[test]
fn only_tcp_takes_a_time_out_for_the_end_of_an_empty_read() {
    off_and_on_fiber(|| {
        let ((tcp, _far), (unix, _peer)) = (tcp_pair(), UnixStream::pair().unwrap());
        tcp.set_read_timeout(Some(MOMENT)).and(unix.set_read_timeout(Some(MOMENT))).unwrap();
        assert_eq!(takes_a_moment(|| recv(&tcp, 0, 0)), Ok(vec![]));
        assert_eq!(takes_a_moment(|| recv(&unix, 0, 0)), Err(EAGAIN));
        tcp.set_nonblocking(true).unwrap();
        assert_eq!(recv(&tcp, 0, 0), Err(EAGAIN));
    });
}

#[test]
fn one_write_and_one_full_read_move_everything() {
    off_and_on_fiber(|| {
        let ((mut near, far), large) = (tcp_pair(), pattern(LARGE));
        let (head, tail) = large.split_at(LARGE / 3);
        let receive = || assert!(recv(&far, LARGE, MSG_WAITALL).unwrap() == large);
        assert_eq!(while_later(receive, || near.write(&large)).unwrap(), LARGE);
        let parts = [head, &[], tail].map(IoSlice::new);
        assert_eq!(while_later(receive, || near.write_vectored(&parts)).unwrap(), LARGE);
        while_later(|| near.write_all(&large).unwrap(), receive);
    });
}

#[test]
fn a_vectored_read_waits_unless_it_has_no_room() {
    off_and_on_fiber(|| {
        let (mut near, mut far) = tcp_pair();
        assert_eq!(near.read_vectored(&mut [IoSliceMut::new(&mut [])]).unwrap(), 0);
        let (mut first, mut second) = ([0; 2], [0; 2]);
        let read = || near.read_vectored(&mut [&mut first[..], &mut second].map(IoSliceMut::new));
        assert_eq!(while_later(|| far.write_all(b"abc").unwrap(), read).unwrap(), 3);
        assert_eq!((&first, &second), (b"ab", b"c\0"));
    });
}

#[test]
fn a_full_read_stops_at_the_end_a_reset_and_an_urgent_byte() {
    off_and_on_fiber(|| {
        let stopped_by = |stop: fn(TcpStream)| {
            let (near, mut far) = tcp_pair();
            far.write_all(b"ab").unwrap();
            assert_eq!(while_later(|| stop(far), || recv(&near, 9, MSG_WAITALL)).unwrap(), b"ab");
            recv(&near, 2, MSG_WAITALL)
        };
        assert_eq!(stopped_by(drop).unwrap(), b"");
        assert_eq!(stopped_by(reset), Err(libc::ECONNRESET));
        let urge = |far| {
            _ = SockRef::from(&far).send_out_of_band(b"!").and(SockRef::from(&far).send(b"cd"))
        };
        assert_eq!(stopped_by(urge).unwrap(), b"cd");
    });
}

#[test]
fn a_full_peek_waits_and_takes_nothing() {
    off_and_on_fiber(|| {
        let (near, mut far) = tcp_pair();
        far.write_all(b"ab").unwrap();
        let peek = || recv(&near, 4, MSG_WAITALL | MSG_PEEK);
        assert_eq!(while_later(|| far.write_all(b"cd").unwrap(), peek).unwrap(), b"abcd");
        assert_eq!(recv(&near, 9, 0).unwrap(), b"abcd");
    });
}

#[test]
fn a_write_that_is_cut_short_leaves_the_reset_for_the_next_call() {
    off_and_on_fiber(|| {
        let ((mut near, far), large) = (tcp_pair(), pattern(LARGE));
        let stop = || {
            far.peek(&mut [0]).unwrap();
            // Once the buffers are full, the writer waits.
            let (mut before, mut buffer) = (0, vec![0; LARGE]);
            harness::eventually(|| {
                std::thread::sleep(MOMENT);
                let queued = far.peek(&mut buffer).unwrap();
                mem::replace(&mut before, queued) == queued
            });
            reset(far);
        };
        assert!((1..LARGE).contains(&while_later(stop, || near.write(&large)).unwrap()));
        assert_eq!(recv(&near, 1, 0), Err(libc::ECONNRESET));
    });
}

#[test]
fn shutting_one_direction_of_a_unix_stream_ends_a_write() {
    off_and_on_fiber(|| {
        let ((mut near, far), large) = (UnixStream::pair().unwrap(), pattern(LARGE));
        let shut_down = || far.shutdown(Shutdown::Read).unwrap();
        let error = while_later(shut_down, || near.write_all(&large)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
    });
}

#[test]
fn datagrams_keep_their_bounds_and_a_shutdown_ends_the_wait() {
    off_and_on_fiber(|| {
        let (near, far) = UnixDatagram::pair().unwrap();
        let send = || [b"ab", b"cd"].iter().for_each(|message| _ = far.send(*message).unwrap());
        assert_eq!(while_later(send, || recv(&near, 9, MSG_WAITALL)).unwrap(), b"ab");
        assert_eq!(recv(&near, 1, 0).unwrap(), b"c");
        let shut_down = || near.shutdown(Shutdown::Read).unwrap();
        assert_eq!(while_later(shut_down, || recv(&near, 1, 0)).unwrap(), b"");
    });
}

#[test]
fn batches_of_datagrams_wait_for_room_and_for_messages() {
    const COUNT: usize = 1000;
    /// Calls `call` with a message for each number, and returns its result and the numbers.
    fn batch(
        call: impl FnOnce(*mut libc::mmsghdr) -> c_int,
        mut numbers: Vec<usize>,
    ) -> (usize, Vec<usize>) {
        let part =
            |number: &mut usize| libc::iovec { iov_base: ptr::from_mut(number).cast(), iov_len: 8 };
        let mut parts: Vec<_> = numbers.iter_mut().map(part).collect();
        // SAFETY: zeroes are an empty message.
        let mut messages = vec![unsafe { mem::zeroed::<libc::mmsghdr>() }; parts.len()];
        for (message, part) in messages.iter_mut().zip(&mut parts) {
            (message.msg_hdr.msg_iov, message.msg_hdr.msg_iovlen) = (part, 1);
        }
        (outcome(call(messages.as_mut_ptr())).unwrap(), numbers)
    }
    off_and_on_fiber(|| {
        let (near, far) = UnixDatagram::pair().unwrap();
        let numbers = || Vec::from_iter(0..COUNT);
        // SAFETY: `batch` passes that many messages.
        let send = |all| unsafe { libc::sendmmsg(near.as_raw_fd(), all, COUNT as u32, 0) };
        let send = || assert_eq!(batch(send, numbers()).0, COUNT);
        let receive = |flags| {
            // SAFETY: as above.
            let call = |all| unsafe {
                libc::recvmmsg(far.as_raw_fd(), all, COUNT as u32, flags, ptr::null_mut())
            };
            batch(call, vec![0; COUNT])
        };
        let receive_all = || assert_eq!(receive(0), (COUNT, numbers()));
        while_later(receive_all, send);
        while_later(send, receive_all);
        let send_one = || _ = near.send(&7usize.to_ne_bytes()).unwrap();
        let (count, received) = while_later(send_one, || receive(libc::MSG_WAITFORONE));
        assert_eq!((count, received[0]), (1, 7));
    });
}

#[test]
fn connect_leaves_a_blocking_socket_or_the_error() {
    off_and_on_fiber(|| {
        let tcp = || Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        let (server, client) = (tcp(), tcp());
        server.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
        let address = server.local_addr().unwrap();
        assert_eq!(client.connect(&address).unwrap_err().kind(), ErrorKind::ConnectionRefused);
        server.listen(0).unwrap();
        client.connect(&address).unwrap();
        assert!(!client.nonblocking().unwrap());
        assert_eq!(client.connect(&address).unwrap_err().raw_os_error(), Some(libc::EISCONN));

        harness::eventually(|| crate::readiness::poll(&[(&server, libc::POLLIN)], 0)[0] != 0);
        let late = tcp();
        late.set_write_timeout(Some(MOMENT)).unwrap();
        for code in [libc::EINPROGRESS, libc::EALREADY] {
            let error = takes_a_moment(|| late.connect(&address)).unwrap_err();
            assert_eq!(error.raw_os_error(), Some(code));
        }
    });
}

#[test]
fn a_shutdown_ends_a_handshake() {
    off_and_on_fiber(|| {
        let (full, open) = (listener(), listener());
        SockRef::from(&full).listen(0).unwrap();
        let _queued = TcpStream::connect(full.local_addr().unwrap()).unwrap();
        crate::readiness::poll(&[(&full, libc::POLLIN)], -1);

        let client = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        let connect = |to: &std::net::TcpListener| client.connect(&to.local_addr()?.into());
        let shut_down = || {
            // It polls as hung up until the handshake begins.
            harness::eventually(|| crate::readiness::poll(&[(&client, 0)], 0) == [0]);
            client.shutdown(Shutdown::Both).unwrap();
        };
        let error = while_later(shut_down, || connect(&full)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
        connect(&open).unwrap();
    });
}

#[test]
fn connecting_to_a_full_unix_listener_parks() {
    assert_parks(100, || {
        let (server, address) = bound_unix(Type::STREAM);
        server.listen(0).unwrap();
        let connect = move || Socket::new(Domain::UNIX, Type::STREAM, None)?.connect(&address);
        connect().unwrap();
        let serve = move || drop(fibers::spawn(move || while server.accept().is_ok() {}));
        (move |_| connect().unwrap(), serve)
    });
}

#[test]
fn sending_to_a_full_unix_receiver_parks() {
    assert_parks(100, || {
        let (receiver, address) = bound_unix(Type::DGRAM);
        let address =
            SocketAddr::from_abstract_name(address.as_abstract_namespace().unwrap()).unwrap();
        let send = move |is_nonblocking| {
            let sender = UnixDatagram::unbound()?;
            sender.set_nonblocking(is_nonblocking)?;
            sender.send_to_addr(b"x", &address)
        };
        while send(true).is_ok() {}
        let drain = move || drop(fibers::spawn(move || while recv(&receiver, 1, 0).is_ok() {}));
        (move |_| assert_eq!(send(false).unwrap(), 1), drain)
    });
}

#[test]
fn misuse_gives_the_kernels_error() {
    off_and_on_fiber(|| {
        let (pipe, _writer) = std::io::pipe().unwrap();
        assert_eq!(recv(&pipe, 1, 0), Err(libc::ENOTSOCK));
        for closed in [-1, c_int::MAX] {
            assert_eq!(recv(&closed, 1, 0), Err(libc::EBADF));
            // SAFETY: the buffer holds a byte.
            let result = unsafe { libc::read(closed, [0u8].as_mut_ptr().cast(), 1) };
            assert_eq!(outcome(result), Err(libc::EBADF));
        }
        // SAFETY: no address is asked for.
        let accept = |fd| outcome(unsafe { libc::accept(fd, ptr::null_mut(), ptr::null_mut()) });
        assert_eq!(accept(pipe.as_raw_fd()), Err(libc::ENOTSOCK));
        assert_eq!(accept(tcp_pair().0.as_raw_fd()), Err(libc::EINVAL));
        assert_eq!(
            accept(UdpSocket::bind("127.0.0.1:0").unwrap().as_raw_fd()),
            Err(libc::EOPNOTSUPP)
        );
    });
}

/// The runtime sees none of the closes, and the sockets that lose the number live on.
#[test]
fn a_descriptor_number_may_pass_between_sockets_and_apis() {
    off_and_on_fiber(|| {
        let pairs = [(); 2].map(|()| UnixStream::pair().unwrap());
        let (mut number, _) = UnixStream::pair().unwrap();
        for (index, is_ours) in [
            (0, false),
            (0, false),
            (1, false),
            (0, false),
            (0, true),
            (0, false),
            (1, true),
            (1, false),
        ] {
            let (near, far) = &pairs[index];
            // SAFETY: `number` goes on owning its number.
            assert_ne!(unsafe { libc::dup2(near.as_raw_fd(), number.as_raw_fd()) }, -1);
            let (send, mut byte) = (|| (&mut &*far).write_all(b"x").unwrap(), [0]);
            if is_ours {
                let mut ours = fibers::os::unix::net::UnixStream::from(number);
                while_later(send, || ours.read_exact(&mut byte)).unwrap();
                number = ours.into();
            } else {
                while_later(send, || number.read_exact(&mut byte)).unwrap();
            }
            assert_eq!(&byte, b"x");
        }
    });
}

#[test]
fn no_reply_is_missed_between_calls() {
    off_and_on_fiber(|| {
        let (mut near, far) = tcp_pair();
        let echo = std::thread::spawn(move || std::io::copy(&mut &far, &mut &far).unwrap());
        for byte in pattern(5000) {
            near.write_all(&[byte]).unwrap();
            assert_eq!(recv(&near, 9, 0).unwrap(), [byte]);
        }
        drop(near);
        assert_eq!(echo.join().unwrap(), 5000);
    });
}

/// Others may be receiving on it, and must not get `WouldBlock`.
#[test]
fn a_datagram_socket_stays_blocking_while_it_connects() {
    harness::on_fiber(|| {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let address = socket.local_addr().unwrap();
        fibers::thread::scope(|scope| {
            let connecting =
                scope.spawn(|| (0..20_000).for_each(|_| socket.connect(address).unwrap()));
            let is_blocking = || {
                // SAFETY: `F_GETFL` takes no argument.
                unsafe { libc::fcntl(socket.as_raw_fd(), libc::F_GETFL) & libc::O_NONBLOCK == 0 }
            };
            let watch = || {
                while !connecting.is_finished() {
                    assert!(is_blocking());
                }
            };
            fibers::blocking(watch);
        });
    });
}
