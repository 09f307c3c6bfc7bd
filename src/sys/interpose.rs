//! The libc functions that `intercept!` stands in front of, and the system calls that its hooks add.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;
use std::{io, mem};

use libc::{c_int, clockid_t, pollfd};

use super::cvt;
use super::poll::poll_now;

/// The types in the signatures below.
pub mod types {
    pub use libc::{
        addrinfo, c_char, c_int, c_long, c_uint, c_void, clockid_t, epoll_event, iovec, mmsghdr,
        msghdr, nfds_t, pollfd, sigaction as Sigaction, sighandler_t, sockaddr, socklen_t,
        timespec,
    };
}

/// Hands the signature of every intercepted function to the macro `$then`.
///
/// `syscall` is variadic in C. Linux's calling conventions pass such integers as they do fixed ones.
#[doc(hidden)]
#[macro_export]
macro_rules! __intercepted_functions {
    ($($then:tt)+) => {
        $($then)+! {
            fn syscall(number: c_long, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> c_long;

            fn read(fd: c_int, buffer: *mut c_void, length: usize) -> isize;
            fn write(fd: c_int, buffer: *const c_void, length: usize) -> isize;
            fn readv(fd: c_int, buffers: *const iovec, count: c_int) -> isize;
            fn writev(fd: c_int, buffers: *const iovec, count: c_int) -> isize;

            fn recv(fd: c_int, buffer: *mut c_void, length: usize, flags: c_int) -> isize;
            fn recvfrom(fd: c_int, buffer: *mut c_void, length: usize, flags: c_int, peer: *mut sockaddr, size: *mut socklen_t) -> isize;
            fn recvmsg(fd: c_int, message: *mut msghdr, flags: c_int) -> isize;
            fn recvmmsg(fd: c_int, messages: *mut mmsghdr, count: c_uint, flags: c_int, timeout: *mut timespec) -> c_int;
            fn send(fd: c_int, buffer: *const c_void, length: usize, flags: c_int) -> isize;
            fn sendto(fd: c_int, buffer: *const c_void, length: usize, flags: c_int, peer: *const sockaddr, size: socklen_t) -> isize;
            fn sendmsg(fd: c_int, message: *const msghdr, flags: c_int) -> isize;
            fn sendmmsg(fd: c_int, messages: *mut mmsghdr, count: c_uint, flags: c_int) -> c_int;

            fn connect(fd: c_int, peer: *const sockaddr, size: socklen_t) -> c_int;
            fn accept(fd: c_int, peer: *mut sockaddr, size: *mut socklen_t) -> c_int;
            fn accept4(fd: c_int, peer: *mut sockaddr, size: *mut socklen_t, flags: c_int) -> c_int;

            fn poll(entries: *mut pollfd, count: nfds_t, milliseconds: c_int) -> c_int;
            fn epoll_wait(fd: c_int, events: *mut epoll_event, room: c_int, milliseconds: c_int) -> c_int;

            fn nanosleep(time: *const timespec, left: *mut timespec) -> c_int;
            fn clock_nanosleep(clock: clockid_t, flags: c_int, time: *const timespec, left: *mut timespec) -> c_int;
            fn usleep(microseconds: c_uint) -> c_int;
            fn sched_yield() -> c_int;

            fn getaddrinfo(host: *const c_char, service: *const c_char, hints: *const addrinfo, list: *mut *mut addrinfo) -> c_int;
            fn fsync(fd: c_int) -> c_int;
            fn fdatasync(fd: c_int) -> c_int;

            fn sigaction(number: c_int, new: *const Sigaction, old: *mut Sigaction) -> c_int;
            fn signal(number: c_int, handler: sighandler_t) -> sighandler_t;
        }
    };
}

/// libc's own functions, or those of a preloaded library.
pub mod next {
    use std::sync::atomic::AtomicPtr;
    use std::sync::atomic::Ordering::Relaxed;

    use super::types::*;

    macro_rules! define {
        ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
            struct Addresses {
                $($name: AtomicPtr<c_void>,)*
            }

            static ADDRESSES: Addresses = Addresses { $($name: AtomicPtr::new(std::ptr::null_mut()),)* };

            /// Finds them all. A hook that had to might be in a signal handler or an allocator.
            #[cold]
            pub extern "C" fn look_up() {
                $(ADDRESSES.$name.store(find(concat!(stringify!($name), "\0"), libc::$name as _), Relaxed);)*
            }

            $(
                /// # Safety
                /// As for the C function.
                #[inline]
                pub(crate) unsafe fn $name($($argument: $type),*) -> $result {
                    type Function = unsafe extern "C-unwind" fn($($type),*) -> $result;
                    if ADDRESSES.$name.load(Relaxed).is_null() {
                        look_up();
                    }
                    // SAFETY: the address is that of the C function, which has this signature.
                    unsafe {
                        super::mem::transmute::<*mut c_void, Function>(ADDRESSES.$name.load(Relaxed))($($argument),*)
                    }
                }
            )*
        };
    }

    __intercepted_functions!(define);

    /// A static executable has no next definition. Nor has it hooks, so `linked` is libc's there.
    fn find(name: &str, linked: *mut c_void) -> *mut c_void {
        if cfg!(target_feature = "crt-static") {
            return linked;
        }
        // SAFETY: the name ends in a nul.
        unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) }
    }
}

/// What `clock` reads, if there is such a clock.
pub(crate) fn time_on(clock: clockid_t) -> Option<Duration> {
    super::clock::read(clock).map(Duration::from_nanos)
}

/// A number that the kernel gives to no other socket until it restarts (Linux 4.12 and later).
pub(crate) fn identity_of(socket: BorrowedFd<'_>) -> Option<NonZeroU64> {
    NonZeroU64::new(socket2::SockRef::from(&socket).cookie().ok()?)
}

/// Whether a connection has been reset, and has yet to say so.
pub(crate) fn has_failed(socket: BorrowedFd<'_>) -> bool {
    const FAILED: libc::c_short = libc::POLLERR | libc::POLLHUP;
    poll_now(socket, 0).is_ok_and(|events| events & FAILED == FAILED)
}

/// Lets a socket whose handshake has failed connect again.
pub(crate) fn disconnect(socket: BorrowedFd<'_>) {
    let nobody = libc::sockaddr { sa_family: libc::AF_UNSPEC as _, sa_data: [0; _] };
    // SAFETY: the address is that long.
    unsafe { next::connect(socket.as_raw_fd(), &nobody, size_of_val(&nobody) as _) };
}

pub(crate) fn has_unread_bytes(socket: BorrowedFd<'_>) -> bool {
    ask(socket, libc::FIONREAD)
}

/// Whether the next byte of a stream is the urgent one.
pub(crate) fn is_at_urgent_mark(socket: BorrowedFd<'_>) -> bool {
    const SIOCATMARK: libc::Ioctl = 0x8905;
    ask(socket, SIOCATMARK)
}

fn ask(socket: BorrowedFd<'_>, request: libc::Ioctl) -> bool {
    let mut answer: c_int = 0;
    // SAFETY: both requests write one integer.
    unsafe { libc::ioctl(socket.as_raw_fd(), request, &raw mut answer) == 0 && answer != 0 }
}

/// An epoll descriptor that is readable while `poll` would report one of `entries`.
pub(crate) fn watch_all(entries: &[pollfd]) -> io::Result<OwnedFd> {
    let mut wanted = BTreeMap::<c_int, u32>::new();
    for entry in entries.iter().filter(|entry| entry.fd >= 0) {
        // The two calls give each event the same bit.
        *wanted.entry(entry.fd).or_default() |= u32::from(entry.events as u16);
    }
    // SAFETY: the call returns a new descriptor.
    let epoll = unsafe { OwnedFd::from_raw_fd(cvt(libc::epoll_create1(libc::EPOLL_CLOEXEC))?) };
    for (fd, events) in wanted {
        let mut event = libc::epoll_event { events, u64: 0 };
        // SAFETY: `event` outlives the call.
        match cvt(unsafe {
            libc::epoll_ctl(epoll.as_raw_fd(), libc::EPOLL_CTL_ADD, fd, &mut event)
        }) {
            // A regular file is refused, and its readiness never changes.
            Err(error) if error.raw_os_error() != Some(libc::EPERM) => return Err(error),
            _ => {}
        }
    }
    Ok(epoll)
}
