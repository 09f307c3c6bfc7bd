//! Pipes, terminals and devices: fibers wait for them in the reactor.
//!
//! `O_NONBLOCK` would show in every process that shares the descriptor. So calls use `RWF_NOWAIT`
//! where the kernel has it (anonymous pipes, since Linux 6.4). Otherwise they wait until the
//! descriptor is ready, and then make a plain call.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::os::fd::AsFd;
use std::sync::PoisonError;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Descriptor, Side};
use crate::io::pace::is_rescued;
use crate::sched::{self, Deadline, Direction, Polled, Reason};
use crate::sys::descriptor::{
    Kind, PIPE_BUF, is_readable, is_writable, read_awaits_input, write_awaits_room,
};
use crate::sys::nowait;
use crate::sys::would_block;

impl Descriptor {
    pub(super) fn read_stream(
        &self,
        kind: Kind,
        buffers: &mut [IoSliceMut<'_>],
    ) -> io::Result<usize> {
        let fd = self.as_fd();
        if kind == Kind::Pipe {
            let limit = || patience(read_awaits_input(fd, kind));
            let attempt = || nowait::read(fd, buffers, None);
            let read = || self.file.drive(Direction::Read, Reason::Read, limit, attempt);
            if let Some(result) = self.try_nowait(read) {
                return result;
            }
        }
        while await_readable(&self.file, kind, &self.has_had_writer)? {
            let read = || is_readable(fd).then(|| self.read_plainly(buffers));
            if let Some(result) = self.reads.take_turn(read) {
                return result;
            }
        }
        sched::blocking(|| self.read_plainly(buffers))
    }

    /// Writes all `length` bytes, as a plain write does. An error after the first is left for the
    /// next call to find.
    pub(super) fn write_pipe(&self, buffers: &[IoSlice<'_>], length: usize) -> io::Result<usize> {
        let mut written = self.write_some(buffers)?;
        if written < length {
            let mut rest = &mut buffers.to_vec()[..];
            IoSlice::advance_slices(&mut rest, written);
            while written < length {
                let Ok(count @ 1..) = self.write_some(rest) else { break };
                IoSlice::advance_slices(&mut rest, count);
                written += count;
            }
        }
        Ok(written)
    }

    fn write_some(&self, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        let fd = self.as_fd();
        let limit = || patience(write_awaits_room(fd));
        let attempt = || nowait::write(fd, buffers);
        let write = || self.file.drive(Direction::Write, Reason::Write, limit, attempt);
        if let Some(result) = self.try_nowait(write) {
            return result;
        }
        let ready = || require(is_writable(fd));
        while became_ready(self.file.drive(Direction::Write, Reason::Write, limit, ready))? {
            let write = || is_writable(fd).then(|| self.write_piece(buffers));
            if let Some(result) = self.writes.take_turn(write) {
                return result;
            }
        }
        sched::blocking(|| self.write_plainly(buffers))
    }

    /// Writes as much as a writable pipe is sure to take.
    fn write_piece(&self, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        let mut room = PIPE_BUF;
        let whole = buffers
            .iter()
            .take_while(|buffer| room.checked_sub(buffer.len()).map(|left| room = left).is_some())
            .count();
        match buffers.get(whole) {
            Some(large) if room == PIPE_BUF => self.write_plainly(&[IoSlice::new(&large[..room])]),
            _ => self.write_plainly(&buffers[..whole]),
        }
    }
}

impl Side {
    /// Runs `call`, which checks that the descriptor is ready and uses it.
    ///
    /// It still waits if another holder of the descriptor gets between the two.
    fn take_turn<T>(&self, call: impl FnOnce() -> T) -> T {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        if is_rescued() { self.pace.run(call) } else { sched::blocking(call) }
    }
}

/// Parks until `source` is readable. Returns false at once if only a plain read can do the waiting.
///
/// Until a FIFO has had a writer, a read gives 0 but `poll` reports nothing. `has_had_writer`
/// remembers that this one is past that, since asking takes several system calls.
pub(crate) fn await_readable(
    source: &Polled<impl AsFd>,
    kind: Kind,
    has_had_writer: &AtomicBool,
) -> io::Result<bool> {
    let fd = source.get().as_fd();
    let limit = || {
        require(read_awaits_input(fd, kind))?;
        if kind == Kind::Pipe && !has_had_writer.load(Relaxed) {
            require(nowait::awaits_writer(fd))?;
            has_had_writer.store(true, Relaxed);
        }
        Ok(Deadline::NEVER)
    };
    let ready = || require(is_readable(fd));
    became_ready(source.drive(Direction::Read, Reason::Read, limit, ready))
}

fn patience(waits: bool) -> io::Result<Deadline> {
    require(waits).map(|()| Deadline::NEVER)
}

fn require(condition: bool) -> io::Result<()> {
    if condition { Ok(()) } else { Err(would_block()) }
}

fn became_ready(wait: io::Result<()>) -> io::Result<bool> {
    match wait {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Unsupported) => {
            Ok(false)
        }
        wait => wait.map(|()| true),
    }
}
