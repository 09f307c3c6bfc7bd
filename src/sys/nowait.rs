//! Linux's calls that fail rather than wait. Elsewhere they are all `Unsupported`.

pub(crate) use imp::{awaits_writer, open_cached, pidfd, read, write};

/// What an existing file is opened for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Access {
    pub(crate) read: bool,
    pub(crate) write: bool,
    pub(crate) append: bool,
}

#[cfg(target_os = "linux")]
mod imp {
    use std::ffi::{CStr, CString};
    use std::fs::File;
    use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
    use std::mem;
    use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    use libc::c_long;
    use once_cell::race::OnceBool;

    use super::Access;
    use crate::sys::{Feature, cvt};

    static OPENAT2: Feature = Feature::new("openat2");
    static PIDFD: Feature = Feature::new("pidfd");
    static RWF_NOWAIT: Feature = Feature::new("rwf_nowait");

    /// Makes `openat2` refuse all but regular files, such as a FIFO, whose open waits even when
    /// its path is cached. Linux 7.2 has it; older kernels answer `EINVAL`.
    const OPENAT2_REGULAR: u64 = 1 << 32;

    /// Opens a regular file whose path is in the kernel's cache.
    ///
    /// Any error but `NotFound` may be one that a plain open would not give.
    pub(crate) fn open_cached(path: &Path, access: Access) -> io::Result<File> {
        let flags = match (access.read, access.write || access.append) {
            (false, false) => return Err(ErrorKind::InvalidInput.into()),
            (true, false) => libc::O_RDONLY,
            (false, true) => libc::O_WRONLY,
            (true, true) => libc::O_RDWR,
        } | if access.append { libc::O_APPEND } else { 0 };
        // SAFETY: `open_how` is plain integers, for which zero means "not set".
        let mut how: libc::open_how = unsafe { mem::zeroed() };
        how.flags = (flags | libc::O_CLOEXEC) as u64 | OPENAT2_REGULAR;
        how.resolve = libc::RESOLVE_CACHED;
        let open_at = |path: &CStr| {
            let (directory, size) = (c_long::from(libc::AT_FDCWD), size_of_val(&how));
            // SAFETY: the path ends in a nul, and `how` is `size` bytes long.
            cvt(unsafe {
                libc::syscall(libc::SYS_openat2, directory, path.as_ptr(), &raw const how, size)
            })
        };
        // One file can refuse too, as an immutable one does. An empty path gets past the flags.
        let is_offered = || open_at(c"").is_err_and(|error| error.kind() == ErrorKind::NotFound);
        let open = || match with_c_path(path, open_at) {
            Err(error) if is_refusal(&error) && is_offered() => Err(ErrorKind::Unsupported.into()),
            result => result,
        };
        // SAFETY: `openat2` returns a new descriptor.
        unsafe { create_descriptor(&OPENAT2, open) }.map(File::from)
    }

    /// A descriptor that becomes readable when the child `pid`, not yet reaped, has ended.
    pub(crate) fn pidfd(pid: u32) -> io::Result<OwnedFd> {
        let (pid, flags): (c_long, c_long) = (pid as c_long, 0);
        // SAFETY: `pidfd_open` takes no pointers and returns a new descriptor.
        unsafe {
            create_descriptor(&PIDFD, || cvt(libc::syscall(libc::SYS_pidfd_open, pid, flags)))
        }
    }

    /// Reads what is there now: at `offset`, or else at the cursor.
    pub(crate) fn read(
        fd: BorrowedFd<'_>,
        buffers: &mut [IoSliceMut<'_>],
        offset: Option<u64>,
    ) -> io::Result<usize> {
        // SAFETY: `IoSliceMut` is laid out as an `iovec`, and its bytes may be written.
        unsafe {
            transfer(libc::SYS_preadv2, fd, buffers.as_mut_ptr().cast(), buffers.len(), offset)
        }
    }

    /// Writes what there is room for now.
    pub(crate) fn write(fd: BorrowedFd<'_>, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        // SAFETY: `IoSlice` is laid out as an `iovec`, and its bytes are only read.
        unsafe { transfer(libc::SYS_pwritev2, fd, buffers.as_ptr().cast(), buffers.len(), None) }
    }

    /// Whether `pipe` is empty and has a writer. Where the system has no way to tell, it is taken to.
    pub(crate) fn awaits_writer(pipe: BorrowedFd<'_>) -> bool {
        let Ok((_unread, copy)) = io::pipe() else { return false };
        let (from, to) = (pipe.as_raw_fd(), copy.as_raw_fd());
        // SAFETY: `tee` takes no pointers, and leaves in the pipe what it copies.
        cvt(unsafe { libc::tee(from, to, 1, libc::SPLICE_F_NONBLOCK) })
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock || is_refusal(&error))
    }

    /// # Safety
    ///
    /// `buffers` points to `count` buffers that are valid for `call`.
    unsafe fn transfer(
        call: c_long,
        fd: BorrowedFd<'_>,
        buffers: *const libc::iovec,
        count: usize,
        offset: Option<u64>,
    ) -> io::Result<usize> {
        let offset = offset.map_or(Ok(-1), i64::try_from).map_err(|_| ErrorKind::Unsupported)?;
        if !RWF_NOWAIT.is_available() || reports_false_ends() {
            return Err(ErrorKind::Unsupported.into());
        }
        let (fd, flags) = (c_long::from(fd.as_raw_fd()), c_long::from(libc::RWF_NOWAIT));
        let count = count.min(libc::UIO_MAXIOV as usize);
        let (low, high) = (offset as c_long, (offset >> 32) as c_long);
        // SAFETY: the caller vouches for the buffers.
        match cvt(unsafe { libc::syscall(call, fd, buffers, count, low, high, flags) }) {
            Err(error) if is_refusal(&error) => Err(ErrorKind::Unsupported.into()),
            result => result.map(|count| count as usize),
        }
    }

    /// On Linux 5.9 and 5.10, a read with `RWF_NOWAIT` may give 0 before the end of the file.
    fn reports_false_ends() -> bool {
        static AFFECTED: OnceBool = OnceBool::new();
        #[cold]
        fn is_affected() -> bool {
            // SAFETY: `utsname` is arrays of bytes.
            let mut names = Box::new(unsafe { mem::zeroed::<libc::utsname>() });
            // SAFETY: `names` is writable, and each of its strings ends in a nul.
            let release = unsafe {
                libc::uname(&raw mut *names);
                CStr::from_ptr(names.release.as_ptr()).to_bytes()
            };
            release.starts_with(b"5.9.") || release.starts_with(b"5.10.")
        }
        AFFECTED.get_or_init(is_affected)
    }

    /// # Safety
    ///
    /// `call` returns a descriptor that nothing else owns.
    unsafe fn create_descriptor(
        feature: &Feature,
        call: impl FnOnce() -> io::Result<c_long>,
    ) -> io::Result<OwnedFd> {
        if !feature.is_available() {
            return Err(ErrorKind::Unsupported.into());
        }
        match call() {
            // SAFETY: the caller's promise.
            Ok(fd) => Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) }),
            Err(error) if is_refusal(&error) => {
                feature.mark_missing();
                Err(ErrorKind::Unsupported.into())
            }
            Err(error) => Err(error),
        }
    }

    /// Whether the kernel, a sandbox or a file system may have turned down the call or its flags.
    fn is_refusal(error: &io::Error) -> bool {
        use libc::{EINVAL, ENOSYS, EOPNOTSUPP, EPERM};
        matches!(error.raw_os_error(), Some(EINVAL | ENOSYS | EOPNOTSUPP | EPERM))
    }

    fn with_c_path<T>(path: &Path, f: impl FnOnce(&CStr) -> io::Result<T>) -> io::Result<T> {
        let path = path.as_os_str().as_bytes();
        let mut buffer = [0; 256];
        let Some(short) = buffer.get_mut(..=path.len()) else {
            return f(&CString::new(path)?);
        };
        short[..path.len()].copy_from_slice(path);
        f(CStr::from_bytes_with_nul(short).map_err(|_| ErrorKind::InvalidInput)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod imp {
    use std::fs::File;
    use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
    use std::os::fd::{BorrowedFd, OwnedFd};
    use std::path::Path;

    pub(crate) fn open_cached(_: &Path, _: super::Access) -> io::Result<File> {
        Err(ErrorKind::Unsupported.into())
    }

    pub(crate) fn awaits_writer(_: BorrowedFd<'_>) -> bool {
        true
    }

    pub(crate) fn pidfd(_: u32) -> io::Result<OwnedFd> {
        Err(ErrorKind::Unsupported.into())
    }

    pub(crate) fn read(
        _: BorrowedFd<'_>,
        _: &mut [IoSliceMut<'_>],
        _: Option<u64>,
    ) -> io::Result<usize> {
        Err(ErrorKind::Unsupported.into())
    }

    pub(crate) fn write(_: BorrowedFd<'_>, _: &[IoSlice<'_>]) -> io::Result<usize> {
        Err(ErrorKind::Unsupported.into())
    }
}
