//! Each test replaces standard input, in a process of its own.

use std::time::Duration;

use harness::in_child;

use super::check;
use super::lib::io::{self, ErrorKind, IsTerminal, prelude::*};
use super::lib::thread;
use crate::support::{flags, pipe_to_stdin, set_nonblocking, set_stdin};

fn check_in_child(body: fn()) {
    in_child(&[], || check(body));
}

#[test]
fn lines_arrive_late_and_the_flags_stay() {
    check_in_child(|| {
        let mut keyboard = pipe_to_stdin();
        let all_flags = || [flags(io::stdin()), flags(io::stdout()), flags(io::stderr())];
        let before = all_flags();
        let typist = thread::spawn(move || {
            for piece in ["on", "e\ntwo\n", "three"] {
                thread::sleep(Duration::from_millis(5));
                assert_eq!(all_flags(), before);
                keyboard.write_all(piece.as_bytes()).unwrap();
            }
        });
        let lines: Vec<_> = io::stdin().lines().map(Result::unwrap).collect();
        assert_eq!(lines, ["one", "two", "three"]);
        assert_eq!(io::stdin().read_line(&mut String::new()).unwrap(), 0);
        assert!(!io::stdin().is_terminal() && !io::stdout().lock().is_terminal());
        typist.join().unwrap();
    });
}

#[test]
fn a_large_read_of_a_file_is_not_cut_short() {
    check_in_child(|| {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![1; 100_000]).and_then(|()| file.rewind()).unwrap();
        set_stdin(file);
        assert_eq!(io::stdin().read(&mut vec![0; 60_000]).unwrap(), 60_000);
        assert_eq!(io::stdin().read_to_end(&mut Vec::new()).unwrap(), 40_000);
    });
}

#[test]
fn a_large_read_of_a_datagram_is_not_cut_short() {
    check_in_child(|| {
        let (sender, receiver) = std::os::unix::net::UnixDatagram::pair().unwrap();
        socket2::SockRef::from(&sender).set_send_buffer_size(100_000).unwrap();
        socket2::SockRef::from(&receiver).set_recv_buffer_size(100_000).unwrap();
        set_stdin(receiver);
        let sending = thread::spawn(move || {
            thread::sleep(Duration::from_millis(5));
            [(); 2].map(|()| sender.send(&vec![1; 20_000]).unwrap())
        });
        let received = [(); 2].map(|()| io::stdin().read(&mut vec![0; 60_000]).unwrap());
        assert_eq!(received, sending.join().unwrap());
    });
}

#[test]
fn non_blocking_input_stays_so() {
    check_in_child(|| {
        let mut keyboard = pipe_to_stdin();
        set_nonblocking(io::stdin());
        let mut input = io::stdin().lock();
        for _ in 0..2 {
            assert_eq!(input.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
            keyboard.write_all(b"x").unwrap();
            assert_eq!(input.read(&mut [0]).unwrap(), 1);
        }
    });
}

#[test]
fn debug_output_names_the_type() {
    let stdin = io::stdin();
    assert_eq!(format!("{stdin:?} {:?}", stdin.lock()), "Stdin { .. } StdinLock { .. }");
}
