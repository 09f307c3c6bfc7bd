//! Standard input, read through std's own buffer so that unswapped code loses none of it.
//!
//! std does not tell whether that buffer is empty without filling it. So a fiber can wait in the
//! reactor only if it has emptied the buffer itself and kept the lock. Otherwise one thread fills
//! the buffer, and the fiber waits for that.

use std::io::{self, BufRead, IoSliceMut, Lines, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, PoisonError};
use std::{fmt, thread};

use super::descriptor::await_readable;
use super::pace::Pace;
use crate::sched::{self, Outcome, Polled, Reason, Wait, futex};
use crate::sync::{Mutex, MutexGuard};
use crate::sys::descriptor::{Kind, carries_messages, is_readable};

/// Reads this large gain nothing from a buffer.
const UNBUFFERED: usize = 8 * 1024;

/// Fibers queue here, where they can park, before they take std's lock.
static INPUT: Mutex<Input> = Mutex::new(Input { buffered: 0, filler: None });

static LARGE_READS: Pace = Pace::new();

struct Input {
    /// How many bytes we last saw in std's buffer.
    buffered: usize,
    /// Outlives a wait that was cancelled. What it reads stays in the buffer.
    filler: Option<Filler>,
}

/// Returns a handle to standard input, like [`std::io::stdin`], with which it shares its buffer.
#[must_use]
pub fn stdin() -> Stdin {
    Stdin(io::stdin())
}

/// A [`std::io::Stdin`] that parks the fiber. The flags of the descriptor are never changed.
///
/// If it is a datagram socket, a read of 8 KiB or more holds a pool thread and cannot be cancelled.
pub struct Stdin(io::Stdin);

/// Exclusive use of standard input, like [`std::io::StdinLock`].
#[must_use = "standard input is unlocked when this is dropped"]
pub struct StdinLock<'a> {
    /// std's lock, except while a filler has it.
    shared: Option<io::StdinLock<'a>>,
    /// Whether `input.buffered` is certain. Unswapped code may have read since we last had the lock.
    is_exact: bool,
    input: MutexGuard<'a, Input>,
    stdin: io::Stdin,
}

impl Stdin {
    /// Waits for exclusive use of standard input. See [`std::io::Stdin::lock`].
    pub fn lock(&self) -> StdinLock<'static> {
        let input = INPUT.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = input.filler.is_none().then(|| self.0.lock());
        StdinLock { shared, is_exact: false, input, stdin: io::stdin() }
    }

    /// Appends one line to `line`. See [`std::io::Stdin::read_line`].
    pub fn read_line(&self, line: &mut String) -> io::Result<usize> {
        self.lock().read_line(line)
    }

    /// Locks standard input and iterates over its lines. See [`std::io::Stdin::lines`].
    #[must_use = "nothing is read until the lines are"]
    pub fn lines(self) -> Lines<StdinLock<'static>> {
        self.lock().lines()
    }
}

impl<'a> StdinLock<'a> {
    fn shared(&mut self) -> &mut io::StdinLock<'a> {
        self.shared.get_or_insert_with(|| self.stdin.lock())
    }

    /// Waits until std's buffer can be filled at once. Returns false at the end of input, which a
    /// terminal reports only once.
    fn await_input(&mut self) -> io::Result<bool> {
        if self.input.filler.is_none() {
            if !sched::waits_in_reactor() {
                return Ok(true);
            }
            sched::cooperate();
            sched::check_cancelled()?;
            let fd = self.stdin.as_fd();
            let wait = || await_readable(&Polled::new(fd), Kind::of(fd), &AtomicBool::new(false));
            if is_readable(fd) || self.is_exact && wait()? {
                return Ok(true);
            }
            // Without a thread to spare, the read waits where it is.
            let Ok(filler) = Filler::start() else { return Ok(true) };
            (self.input.filler, self.shared, self.is_exact) = (Some(filler), None, false);
        }
        self.input.filler.as_ref().map_or(Ok(()), Filler::wait)?;
        let has_input = self.input.filler.take().map_or(Ok(true), Filler::join);
        self.shared();
        has_input
    }

    /// Has std serve a large read by itself, around the buffer, unless that would wait for a stream.
    fn bypass(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Option<io::Result<usize>> {
        let capacity = buffers.iter().map(|buffer| buffer.len()).sum();
        if capacity < UNBUFFERED || self.input.buffered > 0 || self.input.filler.is_some() {
            return None;
        }
        let may_wait = match sched::waits_in_reactor().then(|| Kind::of(self.as_fd())) {
            None | Some(Kind::Storage) => false,
            // The buffer would cut a long message short.
            Some(Kind::Line) if carries_messages(self.as_fd()) => true,
            Some(_) => return None,
        };
        self.is_exact = false;
        let shared = self.shared();
        let read = || shared.read_vectored(buffers);
        Some(if may_wait { sched::blocking(read) } else { LARGE_READS.transfer(capacity, read) })
    }
}

impl Read for StdinLock<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_vectored(&mut [IoSliceMut::new(buffer)])
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        if let Some(result) = self.bypass(buffers) {
            return result;
        }
        let count = self.fill_buf()?.read_vectored(buffers)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for StdinLock<'_> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.input.buffered == 0 && !self.await_input()? {
            return Ok(&[]);
        }
        let bytes = self.shared.get_or_insert_with(|| self.stdin.lock()).fill_buf()?;
        (self.input.buffered, self.is_exact) = (bytes.len(), true);
        Ok(bytes)
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        if let Some(shared) = &mut self.shared {
            shared.consume(count);
            self.input.buffered = self.input.buffered.saturating_sub(count);
        }
    }
}

/// A thread that waits until std's buffer holds input.
struct Filler {
    is_done: Arc<AtomicU32>,
    thread: thread::JoinHandle<io::Result<bool>>,
}

impl Filler {
    fn start() -> io::Result<Filler> {
        let is_done = Arc::new(AtomicU32::new(0));
        let signal = Arc::clone(&is_done);
        let thread = thread::Builder::new().name("fibers-stdin".into()).spawn(move || {
            let has_input = io::stdin().lock().fill_buf().map(|bytes| !bytes.is_empty());
            signal.store(1, Release);
            futex::wake_all(&*signal);
            has_input
        })?;
        Ok(Filler { is_done, thread })
    }

    fn wait(&self) -> io::Result<()> {
        while self.is_done.load(Acquire) == 0 {
            let wait = Wait::new(Reason::Read).cancellable();
            if let Outcome::Cancelled = futex::wait(&self.is_done, 0, wait) {
                return Err(sched::cancellation_error());
            }
        }
        Ok(())
    }

    fn join(self) -> io::Result<bool> {
        self.thread.join().expect("filling a buffer does not panic")
    }
}

macro_rules! impl_read_by_locking {
    ($($handle:ty),+) => {$(
        impl Read for $handle {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                self.lock().read(buffer)
            }

            fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
                self.lock().read_vectored(buffers)
            }

            fn read_exact(&mut self, buffer: &mut [u8]) -> io::Result<()> {
                self.lock().read_exact(buffer)
            }

            fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
                self.lock().read_to_end(bytes)
            }

            fn read_to_string(&mut self, text: &mut String) -> io::Result<usize> {
                self.lock().read_to_string(text)
            }
        }
    )+};
}

impl_read_by_locking!(Stdin, &Stdin);

macro_rules! impl_handle {
    ($handle:ty, $name:literal, $field:tt) => {
        impl AsFd for $handle {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.$field.as_fd()
            }
        }

        impl AsRawFd for $handle {
            fn as_raw_fd(&self) -> RawFd {
                self.$field.as_raw_fd()
            }
        }

        impl fmt::Debug for $handle {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct($name).finish_non_exhaustive()
            }
        }
    };
}

impl_handle!(Stdin, "Stdin", 0);
impl_handle!(StdinLock<'_>, "StdinLock", stdin);

impl From<io::Stdin> for Stdin {
    fn from(theirs: io::Stdin) -> Stdin {
        Stdin(theirs)
    }
}

impl From<Stdin> for io::Stdin {
    fn from(ours: Stdin) -> io::Stdin {
        ours.0
    }
}
