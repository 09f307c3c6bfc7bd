//! Two functions of glibc that would fail on a block, because the kernel does not know its thread id.
//!
//! The linker prefers these definitions to libc's, for the program and the libraries that it loads.
//! They are weak, since a program may hold several versions of this crate. The ones that the linker
//! keeps answer for every version, which they find in a section that it gathers.

// A static program has glibc's own definitions, and no blocks.
#![cfg_attr(target_feature = "crt-static", allow(dead_code))]

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::{mem, ptr, slice};

use libc::{pthread_attr_t, pthread_mutexattr_t, pthread_t};

use super::{ABOVE_DESCRIPTOR, setxid};

/// What one version of this crate tells the others. A change to it needs a new section name.
#[repr(C)]
struct Version {
    may_have_blocks: &'static AtomicBool,
    describe_fiber: unsafe extern "C" fn(*mut pthread_attr_t) -> bool,
}

#[used]
#[unsafe(link_section = "fibers_versions_1")]
static THIS_VERSION: Version = Version { may_have_blocks: &MAY_HAVE_BLOCKS, describe_fiber };

static MAY_HAVE_BLOCKS: AtomicBool = AtomicBool::new(true);

thread_local! {
    /// The addresses of a fiber's stack. Empty on an OS thread's own block.
    static STACK: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Gives each function a weak symbol of its name, for which Rust has no stable attribute.
macro_rules! export_weakly {
    ($($name:ident),+) => {$(
        #[cfg(not(target_feature = "crt-static"))]
        std::arch::global_asm!(
            // Link-time optimisation joins the assembly of all versions.
            concat!(".ifndef ", stringify!($name)),
            concat!(".weak ", stringify!($name)),
            concat!(".type ", stringify!($name), ", STT_FUNC"),
            ".balign 4",
            concat!(stringify!($name), ":"),
            #[cfg(target_arch = "x86_64")]
            "endbr64; jmp {function}",
            #[cfg(target_arch = "aarch64")]
            "bti c; b {function}",
            concat!(".size ", stringify!($name), ", . - ", stringify!($name)),
            ".endif",
            function = sym $name,
        );
    )+};
}

export_weakly!(pthread_getattr_np, pthread_mutexattr_setprotocol);

// A shared library would otherwise export the ends of its section.
#[cfg(not(target_feature = "crt-static"))]
std::arch::global_asm!(".hidden __start_fibers_versions_1", ".hidden __stop_fibers_versions_1");

/// Records that this version will never have a block.
pub(crate) fn rule_out_blocks() {
    MAY_HAVE_BLOCKS.store(false, Relaxed);
}

#[inline]
pub(super) fn note_stack(stack: Range<usize>) {
    STACK.set((stack.start, stack.end));
}

fn versions() -> &'static [Version] {
    unsafe extern "C" {
        static __start_fibers_versions_1: Version;
        static __stop_fibers_versions_1: Version;
    }
    let (start, stop) = (&raw const __start_fibers_versions_1, &raw const __stop_fibers_versions_1);
    // SAFETY: the linker puts these symbols at the ends of the section, which holds nothing else.
    unsafe { slice::from_raw_parts(start, (stop.addr() - start.addr()) / size_of::<Version>()) }
}

/// Gives an ordinary mutex to a caller that asks for priority inheritance.
///
/// The kernel arbitrates such a mutex, and takes an owner that it does not know for dead. glibc
/// then has the waiter sleep for ever. Nothing tells now whether a fiber will lock this one.
unsafe extern "C" fn pthread_mutexattr_setprotocol(
    attributes: *mut pthread_mutexattr_t,
    protocol: c_int,
) -> c_int {
    type Function = unsafe extern "C" fn(*mut pthread_mutexattr_t, c_int) -> c_int;
    static GLIBC: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

    let could_hang = protocol == libc::PTHREAD_PRIO_INHERIT
        && versions().iter().any(|version| version.may_have_blocks.load(Relaxed));
    let protocol = if could_hang { libc::PTHREAD_PRIO_NONE } else { protocol };
    // SAFETY: the function has this type, and the caller keeps its contract.
    unsafe {
        next::<Function>(&GLIBC, c"pthread_mutexattr_setprotocol")
            .map_or(libc::ENOSYS, |set| set(attributes, protocol))
    }
}

/// Tells a fiber where its stack is, as interpreters, garbage collectors and `stacker` ask.
unsafe extern "C" fn pthread_getattr_np(
    thread: pthread_t,
    attributes: *mut pthread_attr_t,
) -> c_int {
    // SAFETY: the caller keeps the function's contract.
    unsafe {
        let is_fiber = thread == libc::pthread_self()
            && versions().iter().any(|version| (version.describe_fiber)(attributes));
        if is_fiber { 0 } else { describe_thread(thread, attributes) }
    }
}

/// glibc's `pthread_getattr_np`.
unsafe fn describe_thread(thread: pthread_t, attributes: *mut pthread_attr_t) -> c_int {
    type Function = unsafe extern "C" fn(pthread_t, *mut pthread_attr_t) -> c_int;
    static GLIBC: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

    // SAFETY: the function has this type, and the caller keeps its contract.
    unsafe {
        next::<Function>(&GLIBC, c"pthread_getattr_np")
            .map_or(libc::ENOSYS, |describe| describe(thread, attributes))
    }
}

/// Fills in `attributes` and returns true, if the caller is a fiber of this version.
unsafe extern "C" fn describe_fiber(attributes: *mut pthread_attr_t) -> bool {
    let (start, end) = STACK.get();
    if start == end {
        return false;
    }
    let here = (&raw const start).addr();
    // SAFETY: the attributes are valid to write, and the host runs us.
    unsafe {
        // Inside `blocking`, the fiber is on the stack of a pool thread.
        if !(start..end).contains(&here)
            && let Some(host) = setxid::current_host()
            && let host = host.0.addr().get() - ABOVE_DESCRIPTOR.load(Relaxed)
            && describe_thread(host as pthread_t, attributes) == 0
        {
            let (mut base, mut size) = (ptr::null_mut(), 0);
            libc::pthread_attr_getstack(attributes, &mut base, &mut size);
            if here.wrapping_sub(base.addr()) < size {
                return true;
            }
            libc::pthread_attr_destroy(attributes);
        }
        let base = ptr::with_exposed_provenance_mut(start);
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setstack(attributes, base, end - start) == 0
    }
}

/// The definition that ours hides. It is looked up once, because that takes the loader's lock.
///
/// # Safety
/// `F` is the type of a pointer to that function.
unsafe fn next<F>(known: &AtomicPtr<()>, name: &CStr) -> Option<F> {
    // SAFETY: the name is a C string, and a null pointer is `None`.
    unsafe {
        if known.load(Relaxed).is_null() {
            known.store(libc::dlsym(libc::RTLD_NEXT, name.as_ptr()).cast(), Relaxed);
        }
        mem::transmute_copy(&known.load(Relaxed))
    }
}
