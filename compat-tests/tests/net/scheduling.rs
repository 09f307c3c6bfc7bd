//! How sockets share a carrier.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fibers::net::{TcpListener, TcpStream, ToSocketAddrs};
use fibers::os::unix::net::UnixStream;
use fibers::runtime::{self, FiberInfo, Reason, State};
use fibers::thread;
use harness::{on_one_carrier, os_threads};

use crate::support::*;

define_tcp_pair!(fibers);

#[test]
fn a_reader_that_never_has_to_wait_lets_a_sleeper_wake() {
    const BACKLOG: usize = 32 * 1024;

    on_one_carrier(|| {
        let (mut reader, writer) = tcp_pair().unwrap();
        let awake = AtomicBool::new(false);
        // The reader refills its own input, so no call ever finds the socket empty or full.
        writer.set_nodelay(true).unwrap();
        (&writer).write_all(&[0; BACKLOG]).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                (0..10).for_each(|_| thread::sleep(Duration::from_millis(5)));
                awake.store(true, Relaxed);
            });
            while !awake.load(Relaxed) {
                reader.read_exact(&mut [0; 64]).unwrap();
                (&writer).write_all(&[0; 64]).unwrap();
            }
        });
    });
}

#[test]
fn a_fiber_whose_sleeps_are_always_due_lets_a_reader_wake() {
    /// Far more than fit in a quantum. A slow machine only makes them fewer.
    const MOST_SLEEPS: usize = 2_000;

    on_one_carrier(|| {
        let (mut reader, mut writer) = UnixStream::pair().unwrap();
        for _ in 0..100 {
            let has_read = AtomicBool::new(false);
            thread::scope(|scope| {
                let sleeper = scope.spawn(|| {
                    writer.write_all(b"x").unwrap();
                    (0..MOST_SLEEPS).any(|_| {
                        thread::sleep(Duration::from_nanos(1));
                        has_read.load(Relaxed)
                    })
                });
                reader.read_exact(&mut [0]).unwrap();
                has_read.store(true, Relaxed);
                assert!(sleeper.join().unwrap() || !harness::has_fibers());
            });
        }
    });
}

#[test]
fn a_literal_address_needs_no_pool_thread() {
    on_one_carrier(|| {
        let before = os_threads();
        assert_eq!("127.0.0.1:80".to_socket_addrs().unwrap().count(), 1);
        assert_eq!(("::1", 80).to_socket_addrs().unwrap().count(), 1);
        assert_eq!(os_threads(), before);
    });
}

#[test]
fn a_name_is_looked_up_while_the_carrier_runs_others() {
    on_one_carrier(|| {
        let is_parked = |fiber: &FiberInfo| fiber.state() == State::Waiting(Reason::Blocking);
        let was_seen_parked = AtomicBool::new(!harness::has_fibers());
        thread::scope(|scope| {
            scope.spawn(|| {
                while !was_seen_parked.load(Relaxed) {
                    was_seen_parked.store(runtime::dump().fibers().any(is_parked), Relaxed);
                    thread::yield_now();
                }
            });
            // A look-up may be over before the other fiber has had a look.
            while !was_seen_parked.load(Relaxed) {
                assert_ne!("localhost:80".to_socket_addrs().unwrap().count(), 0);
            }
        });
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_burst_of_clients_fits_in_the_backlog() {
    on_one_carrier(|| {
        let allowed = std::fs::read_to_string("/proc/sys/net/core/somaxconn").unwrap();
        let listener = TcpListener::bind(ANY_PORT).unwrap();
        let address = listener.local_addr().unwrap();
        let burst = crowd(1).min(allowed.trim().parse().unwrap());
        // Nobody accepts, so a client beyond the backlog would never get through.
        let connect = |_| TcpStream::connect_timeout(&address, harness::TIME_LIMIT / 2);
        (0..burst).map(connect).collect::<Result<Vec<_>, _>>().unwrap();
    });
}
