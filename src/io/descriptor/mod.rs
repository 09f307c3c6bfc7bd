//! Reading and writing any descriptor but a socket of our own, without changing its flags.
//!
//! A `File` may be a FIFO and a `PipeReader` may be a file, so they all hold a [`Descriptor`],
//! which finds out what it has on first use.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::atomic::AtomicCell;

use super::pace::Pace;
use crate::sched::{self, Polled};
use crate::sync::Mutex;
use crate::sys::descriptor::{Kind, is_writable};

mod storage;
mod stream;

pub(crate) use stream::await_readable;

pub(crate) struct Descriptor {
    file: Polled<File>,
    kind: AtomicCell<Option<Kind>>,
    /// Cleared once the kernel has refused `RWF_NOWAIT` for this descriptor.
    has_nowait: AtomicBool,
    /// See [`await_readable`].
    has_had_writer: AtomicBool,
    reads: Side,
    writes: Side,
}

/// What is kept for each direction.
struct Side {
    pace: Pace,
    /// Held from seeing the descriptor ready until using it, so that no other fiber gets between.
    turn: Mutex<()>,
}

impl Side {
    const fn new() -> Side {
        Side { pace: Pace::new(), turn: Mutex::new(()) }
    }
}

impl Descriptor {
    pub(crate) fn new(fd: impl Into<OwnedFd>, kind: Option<Kind>) -> Descriptor {
        Descriptor {
            file: Polled::new(File::from(fd.into())),
            kind: AtomicCell::new(kind),
            has_nowait: AtomicBool::new(true),
            has_had_writer: AtomicBool::new(false),
            reads: Side::new(),
            writes: Side::new(),
        }
    }

    pub(crate) fn as_std(&self) -> &File {
        self.file.get()
    }

    pub(crate) fn into_std(self) -> File {
        self.file.into_inner()
    }

    pub(crate) fn try_clone(&self) -> io::Result<Descriptor> {
        Ok(Descriptor::new(self.as_std().try_clone()?, self.kind.load()))
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind.load().unwrap_or_else(|| {
            let kind = Kind::of(self.as_fd());
            self.kind.store(Some(kind));
            kind
        })
    }

    pub(crate) fn forgo_nowait(&self) {
        self.has_nowait.store(false, Relaxed);
    }

    /// Makes `call`, which uses `RWF_NOWAIT`, unless that is known to be `Unsupported`.
    fn try_nowait<T>(&self, call: impl FnOnce() -> io::Result<T>) -> Option<io::Result<T>> {
        if !self.has_nowait.load(Relaxed) {
            return None;
        }
        match call() {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.forgo_nowait();
                None
            }
            result => Some(result),
        }
    }

    fn read_parking(&self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let capacity = buffers.iter().map(|buffer| buffer.len()).sum();
        match self.kind() {
            kind if kind == Kind::Storage || capacity == 0 => {
                self.reads.pace.transfer(capacity, || self.read_plainly(buffers))
            }
            kind => self.read_stream(kind, buffers),
        }
    }

    fn write_parking(&self, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        let length = buffers.iter().map(|buffer| buffer.len()).fold(0, usize::saturating_add);
        let write = || self.write_plainly(buffers);
        match self.kind() {
            Kind::Pipe if length > 0 => self.write_pipe(buffers, length),
            // Being writable does not tell how much these take, and they keep writes whole.
            Kind::Line => sched::blocking(write),
            Kind::Device if !is_writable(self.as_fd()) => sched::blocking(write),
            _ => self.writes.pace.transfer(length, write),
        }
    }

    fn read_plainly(&self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        match buffers {
            [buffer] => self.as_std().read(buffer),
            _ => self.as_std().read_vectored(buffers),
        }
    }

    fn write_plainly(&self, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        match buffers {
            [buffer] => self.as_std().write(buffer),
            _ => self.as_std().write_vectored(buffers),
        }
    }
}

impl Read for &Descriptor {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !sched::waits_in_reactor() {
            return self.as_std().read(buffer);
        }
        self.read_parking(&mut [IoSliceMut::new(buffer)])
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        if !sched::waits_in_reactor() {
            return self.as_std().read_vectored(buffers);
        }
        self.read_parking(buffers)
    }

    fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        self.read_rest(bytes)
    }

    fn read_to_string(&mut self, text: &mut String) -> io::Result<usize> {
        self.read_rest(text)
    }
}

impl Write for &Descriptor {
    #[inline]
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        if !sched::waits_in_reactor() {
            return self.as_std().write(buffer);
        }
        self.write_parking(&[IoSlice::new(buffer)])
    }

    fn write_vectored(&mut self, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        if !sched::waits_in_reactor() {
            return self.as_std().write_vectored(buffers);
        }
        self.write_parking(buffers)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.as_std().as_fd()
    }
}

// No user code runs while a descriptor's state changes.
impl UnwindSafe for Descriptor {}
impl RefUnwindSafe for Descriptor {}
