//! `copy`, which keeps std's copying inside the kernel for our types.

use std::io::{self, ErrorKind, Read, Write};
use std::ptr;

use super::descriptor::Descriptor;
use super::{PipeReader, PipeWriter};
use crate::fs::File;
use crate::net::TcpStream;
use crate::os::unix::net::UnixStream;
use crate::process::{ChildStderr, ChildStdin, ChildStdout};
use crate::sched;
use crate::sys::descriptor::Kind;

/// There may be very many streams, so one has the large buffer only until a read fails to fill it.
const SMALL_BUFFER: usize = 8 << 10;
/// Under the size at which glibc maps a block of its own.
const LARGE_BUFFER: usize = 112 << 10;

/// Copies all that `reader` has to `writer`, like [`std::io::copy`].
///
/// From one regular file to another, a fiber has the pool do the whole copy.
pub fn copy<R, W>(reader: &mut R, writer: &mut W) -> io::Result<u64>
where
    R: Read + ?Sized,
    W: Write + ?Sized,
{
    let parks = sched::waits_in_reactor();
    // std's copy knows only std's types, and blocks in them.
    match (descriptor_of(reader), descriptor_of(writer)) {
        (Some(from), Some(to))
            if !parks || (from.kind() == Kind::Storage && to.kind() == Kind::Storage) =>
        {
            sched::blocking(|| io::copy(&mut from.as_std(), &mut to.as_std()))
        }
        (Some(from), None) if !parks => io::copy(&mut from.as_std(), writer),
        (None, Some(to)) if !parks => io::copy(reader, &mut to.as_std()),
        (from, _) if from.is_some() || is_socket::<R>() => copy_in_chunks(reader, writer),
        _ => io::copy(reader, writer),
    }
}

/// std's loop moves 8 KiB at a time, however much is waiting, and keeps that on the stack.
fn copy_in_chunks(
    reader: &mut (impl Read + ?Sized),
    writer: &mut (impl Write + ?Sized),
) -> io::Result<u64> {
    let (mut buffer, mut total) = (vec![0; SMALL_BUFFER], 0);
    loop {
        let count = match reader.read(&mut buffer) {
            Ok(0) => return Ok(total),
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        };
        writer.write_all(&buffer[..count])?;
        total += count as u64;
        let length = if count == buffer.len() { LARGE_BUFFER } else { SMALL_BUFFER };
        if length != buffer.len() {
            buffer = vec![0; length];
        }
    }
}

fn is_socket<T: ?Sized>() -> bool {
    use typeid::of;
    [of::<TcpStream>(), of::<&TcpStream>(), of::<UnixStream>(), of::<&UnixStream>()]
        .contains(&of::<T>())
}

/// The descriptor in `handle`, if that is one of our types or a shared reference to one.
fn descriptor_of<T: ?Sized>(handle: &T) -> Option<&Descriptor> {
    macro_rules! look_for {
        ($($name:ty),+) => {$(
            if typeid::of::<T>() == typeid::of::<$name>() {
                // SAFETY: `T` is this type, which has no lifetimes for the comparison to miss.
                return Some(unsafe { &(*ptr::from_ref(handle).cast::<$name>()).descriptor });
            }
            if typeid::of::<T>() == typeid::of::<&$name>() {
                // SAFETY: `T` is such a reference, and it outlives the borrow of `handle`.
                return Some(unsafe { &(*ptr::from_ref(handle).cast::<&$name>()).descriptor });
            }
        )+};
    }
    look_for!(File, PipeReader, PipeWriter, ChildStdin, ChildStdout, ChildStderr);
    None
}
