//! A value that goes straight to a waiting receiver has one owner, even as that wait times out.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use fibers::sync::mpsc::{self, Receiver, RecvTimeoutError, TrySendError};
use fibers::thread;
use harness::in_child;
use rstest::rstest;

const SENDERS: usize = 2;
const EACH: usize = 1000;

/// For each value, how often it has been dropped.
type Drops = [[AtomicUsize; EACH]; SENDERS];

struct Counted {
    sender: usize,
    index: usize,
    drops: Arc<Drops>,
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.drops[self.sender][self.index].fetch_add(1, SeqCst);
    }
}

type AnySender = Box<dyn Fn(Counted) + Send + Sync>;

/// A value that is refused for want of room is sent again, and one that nobody wants is dropped.
fn channel(bound: Option<usize>) -> (AnySender, Receiver<Counted>) {
    let Some(bound) = bound else {
        let (sender, receiver) = mpsc::channel();
        return (Box::new(move |value| drop(sender.send(value))), receiver);
    };
    let (sender, receiver) = mpsc::sync_channel(bound);
    let send = move |value| {
        if let Err(TrySendError::Full(value)) = sender.try_send(value) {
            drop(sender.send(value));
        }
    };
    (Box::new(send), receiver)
}

/// Times of about the same length on both sides, so that sends and time-outs meet.
fn moment(step: usize) -> Duration {
    Duration::from_micros(step as u64 * 7 % 60)
}

/// Takes up to `wanted` values, checks their order, and counts them.
fn receive(receiver: Receiver<Counted>, wanted: usize) -> usize {
    let mut next = [0; SENDERS];
    for step in 0.. {
        match receiver.recv_timeout(moment(step)) {
            Ok(value) => {
                assert_eq!(value.index, next[value.sender], "a value is lost or out of order");
                assert_eq!(value.drops[value.sender][value.index].load(SeqCst), 0);
                next[value.sender] += 1;
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if next.iter().sum::<usize>() == wanted {
            break;
        }
    }
    next.iter().sum()
}

#[rstest]
fn each_value_arrives_in_order_and_is_dropped_once(
    #[values(None, Some(0), Some(1))] bound: Option<usize>,
    #[values(usize::MAX, EACH)] wanted: usize,
) {
    in_child(&[("FIBERS_CARRIERS", "3")], || {
        for is_receiver_a_fiber in [true, false] {
            let drops = Arc::new([const { [const { AtomicUsize::new(0) }; EACH] }; SENDERS]);
            let (send, receiver) = channel(bound);
            let send = Arc::new(send);
            let [first, second] = [(0, Arc::clone(&send)), (1, send)].map(|(sender, send)| {
                let drops = Arc::clone(&drops);
                move || {
                    for index in 0..EACH {
                        thread::sleep(moment(3 * index));
                        send(Counted { sender, index, drops: Arc::clone(&drops) });
                    }
                }
            });
            let (on_fiber, on_thread) = (fibers::spawn(first), std::thread::spawn(second));
            let receive = || receive(receiver, wanted);
            let received = if is_receiver_a_fiber { fibers::run(receive) } else { receive() };
            on_fiber.join().and(on_thread.join()).unwrap();

            assert_eq!(received, wanted.min(SENDERS * EACH));
            assert!(drops.iter().flatten().all(|count| count.load(SeqCst) == 1));
        }
    });
}
