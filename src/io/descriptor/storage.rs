//! Regular files: what is cached is read on the carrier, and the rest on the pool.

use std::collections::TryReserveError;
use std::io::{self, ErrorKind, IoSliceMut, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;

use super::Descriptor;
use crate::io::pace::BULK;
use crate::sched;
use crate::sys::descriptor::Kind;
use crate::sys::nowait;

impl Descriptor {
    /// A read for a caller who alone moves the cursor.
    ///
    /// A half-cached read takes two calls. Between them, another reader would take bytes from the
    /// middle of it, which a plain read rules out.
    #[inline]
    pub(crate) fn read_alone(mut self: &Self, buffer: &mut [u8]) -> io::Result<usize> {
        if sched::is_fiber() && self.kind() == Kind::Storage {
            return self.read_in_full(buffer, None);
        }
        self.read(buffer)
    }

    #[inline]
    pub(crate) fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if !sched::is_fiber() {
            return self.as_std().read_at(buffer, offset);
        }
        self.read_at_parking(buffer, offset)
    }

    fn read_at_parking(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.kind() {
            Kind::Storage => self.read_in_full(buffer, Some(offset)),
            _ => sched::blocking(|| self.as_std().read_at(buffer, offset)),
        }
    }

    #[inline]
    pub(crate) fn write_at(&self, buffer: &[u8], offset: u64) -> io::Result<usize> {
        if !sched::is_fiber() {
            return self.as_std().write_at(buffer, offset);
        }
        self.write_at_parking(buffer, offset)
    }

    fn write_at_parking(&self, buffer: &[u8], offset: u64) -> io::Result<usize> {
        self.writes.pace.transfer(buffer.len(), || self.as_std().write_at(buffer, offset))
    }

    /// Reads as much as a plain read would: a file comes up short only at its end.
    fn read_in_full(&self, buffer: &mut [u8], offset: Option<u64>) -> io::Result<usize> {
        let mut filled = 0;
        loop {
            match self.read_part(&mut buffer[filled..], offset.map(|start| start + filled as u64)) {
                Ok(Part::Cached(count)) if count > 0 && filled + count < buffer.len() => {
                    filled += count;
                }
                Ok(Part::Cached(count) | Part::Plain(count)) => return Ok(filled + count),
                Err(_) if filled > 0 => return Ok(filled),
                Err(error) => return Err(error),
            }
        }
    }

    fn read_part(&self, buffer: &mut [u8], offset: Option<u64>) -> io::Result<Part> {
        let capacity = buffer.len();
        let read_plainly = |buffer: &mut [u8]| match offset {
            Some(offset) => self.as_std().read_at(buffer, offset).map(Part::Plain),
            None => self.as_std().read(buffer).map(Part::Plain),
        };
        if capacity == 0 || capacity >= BULK {
            return self.reads.pace.transfer(capacity, || read_plainly(buffer));
        }
        sched::cooperate();
        match self.try_nowait(|| nowait::read(self.as_fd(), &mut [IoSliceMut::new(buffer)], offset))
        {
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {
                sched::blocking(|| read_plainly(buffer))
            }
            Some(result) => result.map(Part::Cached),
            None => self.reads.pace.run(|| read_plainly(buffer)),
        }
    }

    /// Reads from the cursor to the end.
    pub(super) fn read_rest(&self, contents: &mut impl Contents) -> io::Result<usize> {
        if !sched::waits_in_reactor() {
            return contents.read_from(self.as_std());
        }
        self.read_expecting(contents, || self.as_std().stream_position().unwrap_or(0))
    }

    /// Reads all of a file that has just been opened.
    pub(crate) fn read_whole<C: Contents>(&self) -> io::Result<C> {
        let mut contents = C::default();
        self.read_expecting(&mut contents, || 0).map(|_| contents)
    }

    fn read_expecting(
        &self,
        contents: &mut impl Contents,
        position: impl FnOnce() -> u64,
    ) -> io::Result<usize> {
        if self.kind() != Kind::Storage {
            return contents.read_from(Parts(|buffer: &mut [u8]| (&mut &*self).read(buffer)));
        }
        let length = self.reads.pace.run(|| self.as_std().metadata()).map_or(0, |file| file.len());
        let expected = length.saturating_sub(position());
        if expected >= BULK as u64 {
            return sched::blocking(|| contents.read_from(self.as_std()));
        }
        contents.try_reserve(expected as usize)?;
        contents.read_from(Parts(|buffer: &mut [u8]| {
            self.read_part(buffer, None).map(|(Part::Cached(count) | Part::Plain(count))| count)
        }))
    }
}

/// How many bytes one call has read.
enum Part {
    /// More may follow that were not in the cache.
    Cached(usize),
    Plain(usize),
}

/// Lends std's `read_to_end` and `read_to_string` to a function that reads.
struct Parts<F>(F);

impl<F: FnMut(&mut [u8]) -> io::Result<usize>> Read for Parts<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.0)(buffer)
    }
}

/// Bytes or text, to which all that a reader has can be appended.
pub(crate) trait Contents: Default {
    fn try_reserve(&mut self, additional: usize) -> Result<(), TryReserveError>;
    fn read_from(&mut self, reader: impl Read) -> io::Result<usize>;
}

impl Contents for Vec<u8> {
    fn try_reserve(&mut self, additional: usize) -> Result<(), TryReserveError> {
        Vec::try_reserve(self, additional)
    }

    fn read_from(&mut self, mut reader: impl Read) -> io::Result<usize> {
        reader.read_to_end(self)
    }
}

impl Contents for String {
    fn try_reserve(&mut self, additional: usize) -> Result<(), TryReserveError> {
        String::try_reserve(self, additional)
    }

    fn read_from(&mut self, mut reader: impl Read) -> io::Result<usize> {
        reader.read_to_string(self)
    }
}
