//! What the socket tests share. Nothing here depends on the library under test.

use std::fmt::Debug;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};

pub const ANY_PORT: &str = "127.0.0.1:0";

/// Gives another thread time to begin waiting. No result may depend on whether it has.
pub const MOMENT: Duration = Duration::from_millis(20);

#[track_caller]
pub fn kind<T: Debug>(result: io::Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

/// Checks that `call` fails with `WouldBlock`, and not much before `timeout`.
#[track_caller]
pub fn assert_times_out<T: Debug>(timeout: Duration, call: impl FnOnce() -> io::Result<T>) {
    // The kernel counts in ticks of up to 10 ms.
    let earliest = Instant::now() + timeout.saturating_sub(Duration::from_millis(10));
    assert_eq!(kind(call()), ErrorKind::WouldBlock);
    assert!(Instant::now() >= earliest, "gave up early");
}

/// Bytes in which a lost, repeated or misplaced stretch shows.
pub fn pattern(length: usize) -> Vec<u8> {
    let period: Vec<u8> =
        (0..65_521u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let mut bytes = period.repeat(length.div_ceil(period.len()));
    bytes.truncate(length);
    bytes
}

/// What one `read` of up to 64 bytes gives.
#[track_caller]
pub fn read_some(mut stream: impl Read) -> Vec<u8> {
    let mut buffer = [0; 64];
    let count = stream.read(&mut buffer).unwrap();
    buffer[..count].to_vec()
}

/// Reads with room to spare, until there are `length` bytes.
#[track_caller]
pub fn read_at_least(mut stream: impl Read, length: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let more = read_some(&mut stream);
        assert!(!more.is_empty(), "the stream ended early");
        bytes.extend(more);
    }
    bytes
}

#[track_caller]
pub fn read_all(mut stream: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    bytes
}

/// Writes until a call would block, and returns how much went.
#[track_caller]
pub fn fill(mut stream: impl Write) -> usize {
    let mut total = 0;
    loop {
        match stream.write(&[0; 16 * 1024]) {
            Ok(count) => total += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return total,
            Err(error) => panic!("{error}"),
        }
    }
}

/// A TCP port on loopback that is ours and does not listen yet.
pub fn reserved_port() -> (Socket, SocketAddr) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&ANY_PORT.parse::<SocketAddr>().unwrap().into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, address)
}

/// A listener whose backlog is full, so that Linux leaves new handshakes unanswered.
pub fn unresponsive_port() -> ((Socket, TcpStream), SocketAddr) {
    let (listener, address) = reserved_port();
    listener.listen(0).unwrap();
    let queued = TcpStream::connect(address).unwrap();
    wait_for_input(&listener);
    ((listener, queued), address)
}

/// Blocks the OS thread until the socket has something to read or accept.
pub fn wait_for_input(socket: &Socket) {
    use std::os::fd::AsRawFd;
    let mut entry = libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the array is the one entry.
    assert_eq!(unsafe { libc::poll(&mut entry, 1, 60_000) }, 1);
}

/// Up to 2,000: as many as the open-file limit allows, when each takes `descriptors`.
pub fn crowd(descriptors: usize) -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) }, 0);
    let crowd = (limit.rlim_cur as usize).saturating_sub(64) / descriptors;
    crowd.min(if harness::has_fibers() { 2_000 } else { 50 })
}

/// Defines `tcp_pair`, which makes both ends of a loopback connection.
macro_rules! define_tcp_pair {
    ($lib:ident) => {
        fn tcp_pair() -> std::io::Result<($lib::net::TcpStream, $lib::net::TcpStream)> {
            let listener = $lib::net::TcpListener::bind($crate::support::ANY_PORT)?;
            let client = $lib::net::TcpStream::connect(listener.local_addr()?)?;
            Ok((client, listener.accept()?.0))
        }
    };
}

pub(crate) use define_tcp_pair;
