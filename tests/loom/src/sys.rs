//! A model of the operating system.

use std::execution::{block, unblock};
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The kernel's state is plain data, behind a real lock that is never contended.
static KERNEL: Mutex<Kernel> = Mutex::new(Kernel::NEW);

struct Kernel {
    now: u64,
    /// How far the clock moves at each reading.
    tick: u64,
    /// There is one descriptor, which has this much to read.
    unread: usize,
    token: Option<u64>,
    has_edge: bool,
    is_interrupted: bool,
}

impl Kernel {
    const NEW: Self =
        Self { now: 0, tick: 0, unread: 0, token: None, has_edge: false, is_interrupted: false };
}

/// Makes a system call. loom tries these in each order, and they synchronise nothing.
fn call<T>(f: impl FnOnce(&mut Kernel) -> T) -> T {
    static TURN: AtomicU32 = AtomicU32::new(0);
    TURN.swap(0, Relaxed);
    f(&mut KERNEL.lock().unwrap())
}

pub(crate) fn boot() {
    *KERNEL.lock().unwrap() = Kernel::NEW;
}

pub(crate) fn set_tick(tick: Duration) {
    KERNEL.lock().unwrap().tick = tick.as_nanos() as u64;
}

pub(crate) fn now() -> u64 {
    let mut kernel = KERNEL.lock().unwrap();
    kernel.now += kernel.tick;
    kernel.now
}

/// Blocks on `key`. A wait with a time-out ends by it at once, for others may be arbitrarily slow.
fn sleep<T>(key: *const T, timeout: Option<Duration>) {
    match timeout {
        Some(timeout) => KERNEL.lock().unwrap().now += timeout.as_nanos() as u64,
        None => block(key),
    }
}

pub(crate) fn prefetch<T>(_: *const T) {}

pub(crate) fn would_block() -> std::io::Error {
    std::io::ErrorKind::WouldBlock.into()
}

pub(crate) fn fence_after_locked_instruction() {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

pub(crate) struct Direct;

impl Direct {
    pub(crate) fn begin() -> Self {
        Self
    }

    pub(crate) fn during<T>(f: impl FnOnce() -> T) -> T {
        f()
    }
}

pub(crate) mod futex {
    use super::*;

    pub(crate) fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
        call(|_| ());
        // An exchange reads the latest value, as the kernel does.
        if word.compare_exchange(expected, expected, Relaxed, Relaxed).is_ok() {
            sleep(word, timeout);
        }
    }

    pub(crate) fn wake(word: *const AtomicU32) {
        call(|_| unblock(word));
    }
}

/// An edge-triggered poller.
pub(crate) mod poller {
    use std::io;
    pub(crate) use std::os::fd::RawFd;

    use super::*;

    #[derive(Clone, Copy, Default, PartialEq)]
    pub(crate) struct Interest {
        pub(crate) read: bool,
        pub(crate) write: bool,
    }

    pub(crate) struct Event {
        pub(crate) token: u64,
        pub(crate) readable: bool,
        pub(crate) writable: bool,
        pub(crate) irregular: bool,
    }

    pub(crate) struct Events(Option<u64>);

    impl Events {
        pub(crate) fn new() -> Self {
            Self(None)
        }

        pub(crate) fn iter(&self) -> impl Iterator<Item = Event> {
            let event = |token| Event { token, readable: true, writable: false, irregular: false };
            self.0.map(event).into_iter()
        }
    }

    pub(crate) fn is_edge_triggered() -> bool {
        true
    }

    pub(crate) struct Poller;

    impl Poller {
        pub(crate) fn new() -> io::Result<Self> {
            Ok(Self)
        }

        pub(crate) fn watch(&self, _: RawFd, token: u64, _: Interest) -> io::Result<()> {
            call(|kernel| (kernel.token, kernel.has_edge) = (Some(token), kernel.unread > 0));
            unblock(&KERNEL);
            Ok(())
        }

        pub(crate) fn unwatch(&self, _: RawFd) {
            call(|kernel| kernel.token = None);
        }

        pub(crate) fn peek(&self, events: &mut Events) {
            events.0 = call(take_edge);
        }

        pub(crate) fn wait(&self, events: &mut Events, timeout: Option<Duration>) {
            let mut collect = |kernel: &mut Kernel| {
                events.0 = take_edge(kernel);
                std::mem::take(&mut kernel.is_interrupted) || events.0.is_some()
            };
            while !call(&mut collect) {
                sleep(&KERNEL, timeout);
                if timeout.is_some() {
                    return;
                }
            }
        }

        pub(crate) fn interrupt(&self) {
            call(|kernel| kernel.is_interrupted = true);
            unblock(&KERNEL);
        }
    }

    fn take_edge(kernel: &mut Kernel) -> Option<u64> {
        kernel.token.filter(|_| std::mem::take(&mut kernel.has_edge))
    }

    /// Makes `count` more bytes readable.
    pub(crate) fn receive(count: usize) {
        call(|kernel| (kernel.unread, kernel.has_edge) = (kernel.unread + count, true));
        unblock(&KERNEL);
    }

    /// Reads at most `capacity` bytes, without blocking.
    pub(crate) fn read(capacity: usize) -> io::Result<usize> {
        call(|kernel| {
            let count = kernel.unread.min(capacity);
            kernel.unread -= count;
            if count == 0 { Err(would_block()) } else { Ok(count) }
        })
    }
}

pub(crate) mod context {
    use std::cell::Cell;

    use super::*;

    /// A fiber is a loom thread, which is blocked while the fiber is suspended.
    pub(crate) struct Context {
        /// Stands for the fiber's stack too: loom reports a race if two may use it at once.
        is_suspended: Cell<bool>,
        is_unblocked: Mutex<bool>,
    }

    impl Context {
        pub(crate) fn new(_: Option<tls::ThreadPointer>) -> Self {
            Self { is_suspended: Cell::new(false), is_unblocked: Mutex::new(false) }
        }

        pub(crate) fn is_suspended(&self) -> bool {
            self.is_suspended.get()
        }

        /// Leaves the stack, calls `settle` as the next fiber would, and returns once unblocked.
        pub(crate) fn switch(&self, settle: impl FnOnce()) {
            self.is_suspended.set(true);
            settle();
            while !std::mem::take(&mut *self.is_unblocked.lock().unwrap()) {
                block(self);
            }
        }

        pub(crate) fn resume(&self) {
            assert!(self.is_suspended.replace(false), "a fiber was resumed while it ran");
        }

        pub(crate) fn is_unblocked(&self) -> bool {
            *self.is_unblocked.lock().unwrap()
        }

        pub(crate) fn unblock(&self) {
            *self.is_unblocked.lock().unwrap() = true;
            unblock(self);
        }
    }
}

pub(crate) mod os_thread {
    pub(crate) fn has_several_cpus() -> bool {
        true
    }
}

pub(crate) mod stack {
    pub(crate) enum Stack {}
}

pub(crate) mod tls {
    pub(crate) enum ThreadPointer {}
}
