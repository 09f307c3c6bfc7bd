//! Open files.

use std::fmt;
use std::fs::{self, FileTimes, Metadata, Permissions, TryLockError};
use std::io::{self, Seek, SeekFrom};
use std::ops::Deref;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use super::lock::{Request, Sharing};
use super::{CHANGES, LOOKUPS, OpenOptions};
use crate::io::descriptor::Descriptor;
use crate::io::wrapper::{impl_conversions, impl_from_raw_fd, impl_read, impl_write};
use crate::sched;
use crate::sys::descriptor::Kind;

/// A [`std::fs::File`] that parks the fiber when it has to wait.
///
/// It converts to and from std's, and lends it through [`Deref`] and [`AsRef`]. As in std, a write
/// has reached the kernel when it returns. Only std can implement `Read`, `Write` and `Seek` for an
/// `Arc<File>`: use `&*file`.
pub struct File {
    pub(crate) descriptor: Descriptor,
    /// Whether no other handle is known to share this one's cursor and lock.
    is_only_handle: AtomicBool,
}

impl File {
    pub(super) fn opened(file: fs::File, kind: Option<Kind>) -> File {
        File { descriptor: Descriptor::new(file, kind), is_only_handle: AtomicBool::new(true) }
    }

    fn as_std(&self) -> &fs::File {
        self.descriptor.as_std()
    }

    fn request(&self, sharing: Sharing) -> Request<'_> {
        Request { file: self.as_std(), sharing, is_only_handle: self.is_only_handle.load(Relaxed) }
    }

    /// Opens a file for reading. See [`std::fs::File::open`].
    pub fn open<P: AsRef<Path>>(path: P) -> io::Result<File> {
        File::options().read(true).open(path)
    }

    /// Opens a file for writing, creating or emptying it. See [`std::fs::File::create`].
    pub fn create<P: AsRef<Path>>(path: P) -> io::Result<File> {
        File::options().write(true).create(true).truncate(true).open(path)
    }

    /// Creates a file that must not exist, to read and write. See [`std::fs::File::create_new`].
    pub fn create_new<P: AsRef<Path>>(path: P) -> io::Result<File> {
        File::options().read(true).write(true).create_new(true).open(path)
    }

    /// The same as [`OpenOptions::new`].
    #[must_use]
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    /// Waits until contents and metadata are on the disk. See [`std::fs::File::sync_all`].
    pub fn sync_all(&self) -> io::Result<()> {
        sched::blocking(|| self.as_std().sync_all())
    }

    /// Waits until the contents are on the disk. See [`std::fs::File::sync_data`].
    pub fn sync_data(&self) -> io::Result<()> {
        sched::blocking(|| self.as_std().sync_data())
    }

    /// Waits for an exclusive lock. See [`std::fs::File::lock`].
    ///
    /// However many fibers have opened a file and wait for its lock, they occupy one thread.
    pub fn lock(&self) -> io::Result<()> {
        self.request(Sharing::Exclusive).lock()
    }

    /// Waits for a shared lock. See [`std::fs::File::lock_shared`].
    pub fn lock_shared(&self) -> io::Result<()> {
        self.request(Sharing::Shared).lock()
    }

    /// Takes an exclusive lock if it is free. See [`std::fs::File::try_lock`].
    pub fn try_lock(&self) -> Result<(), TryLockError> {
        LOOKUPS.run(|| self.as_std().try_lock())
    }

    /// Takes a shared lock if it is free. See [`std::fs::File::try_lock_shared`].
    pub fn try_lock_shared(&self) -> Result<(), TryLockError> {
        LOOKUPS.run(|| self.as_std().try_lock_shared())
    }

    /// Gives up the lock. See [`std::fs::File::unlock`].
    pub fn unlock(&self) -> io::Result<()> {
        // Never on the pool, whose threads may all be waiting for this.
        self.as_std().unlock()
    }

    /// Cuts or extends the file. See [`std::fs::File::set_len`].
    pub fn set_len(&self, size: u64) -> io::Result<()> {
        CHANGES.run(|| self.as_std().set_len(size))
    }

    /// Describes the file. See [`std::fs::File::metadata`].
    pub fn metadata(&self) -> io::Result<Metadata> {
        LOOKUPS.run(|| self.as_std().metadata())
    }

    /// Makes another handle with the same cursor. See [`std::fs::File::try_clone`].
    pub fn try_clone(&self) -> io::Result<File> {
        self.is_only_handle.store(false, Relaxed);
        Ok(File {
            descriptor: self.descriptor.try_clone()?,
            is_only_handle: AtomicBool::new(false),
        })
    }

    /// Sets the permissions. See [`std::fs::File::set_permissions`].
    pub fn set_permissions(&self, permissions: Permissions) -> io::Result<()> {
        CHANGES.run(|| self.as_std().set_permissions(permissions))
    }

    /// Sets the timestamps. See [`std::fs::File::set_times`].
    pub fn set_times(&self, times: FileTimes) -> io::Result<()> {
        CHANGES.run(|| self.as_std().set_times(times))
    }

    /// Sets the time of the last change. See [`std::fs::File::set_modified`].
    pub fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.set_times(FileTimes::new().set_modified(time))
    }
}

impl_read!(File, |file, buffer| if *file.is_only_handle.get_mut() {
    file.descriptor.read_alone(buffer)
} else {
    (&file.descriptor).read(buffer)
});
impl_read!(&File);
impl_write!(File, &File);
impl_conversions!(File, fs::File);
impl_from_raw_fd!(File);

impl Seek for &File {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.as_std().seek(position)
    }
}

impl Seek for File {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.as_std().seek(position)
    }
}

impl FileExt for File {
    #[inline]
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.descriptor.read_at(buffer, offset)
    }

    #[inline]
    fn write_at(&self, buffer: &[u8], offset: u64) -> io::Result<usize> {
        self.descriptor.write_at(buffer, offset)
    }
}

impl From<OwnedFd> for File {
    fn from(fd: OwnedFd) -> File {
        File { descriptor: Descriptor::new(fd, None), is_only_handle: AtomicBool::new(false) }
    }
}

/// For crates that take a `&std::fs::File`, or extend it. No stable method of std's shows through,
/// since this type has them all.
impl Deref for File {
    type Target = fs::File;

    fn deref(&self) -> &fs::File {
        self.as_std()
    }
}

impl AsRef<fs::File> for File {
    fn as_ref(&self) -> &fs::File {
        self.as_std()
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_std().fmt(f)
    }
}
