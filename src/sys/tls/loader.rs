//! The dynamic loader's records of threads and of modules with thread-locals.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::{ptr, slice};

use super::ThreadPointer;
use super::layout::{Checked, WORD, ensure, offset, symbol};
use crate::sys::futex;

/// The states of glibc's internal locks.
const FREE: u32 = 0;
const HELD: u32 = 1;
const CONTENDED: u32 = 2;

#[repr(C)]
pub(super) struct Link {
    next: *mut Link,
    previous: *mut Link,
}

/// glibc's list of threads whose stacks the program made. `dlopen` gives each of them the new
/// library's static thread-locals, and `dlclose` waits for their symbol look-ups.
pub(super) struct ThreadList {
    head: usize,
    /// No description covers this, so `probe` proves that it is the list's lock.
    lock: &'static AtomicU32,
}

impl ThreadList {
    pub(super) fn find() -> Checked<Self> {
        let user = offset(c"_thread_db_rtld_global__dl_stack_user")?;
        let used = offset(c"_thread_db_rtld_global__dl_stack_used")?;
        ensure(
            user == used + 2 * WORD && offset(c"_thread_db_list_t_prev")? == WORD,
            "its lists of threads",
        )?;
        // SAFETY: the list is in the loader's globals. After it come the list of cached stacks,
        // two more words and the lock.
        unsafe {
            let head = symbol::<*mut u8>(c"_rtld_global")?.offset(user);
            let lock = AtomicU32::from_ptr(head.offset(6 * WORD).cast());
            ensure(lock.load(Relaxed) <= CONTENDED, "the lock of its lists of threads")?;
            Ok(Self { head: head.expose_provenance(), lock })
        }
    }

    pub(super) fn locked<R>(&self, f: impl FnOnce() -> R) -> R {
        if self.lock.compare_exchange(FREE, HELD, Acquire, Relaxed).is_err() {
            while self.lock.swap(CONTENDED, Acquire) != FREE {
                futex::wait(self.lock, CONTENDED, None);
            }
        }
        let result = f();
        if self.lock.swap(FREE, Release) == CONTENDED {
            futex::wake(self.lock);
        }
        result
    }

    pub(super) fn is_contended(&self) -> bool {
        self.lock.load(Relaxed) == CONTENDED
    }

    /// # Safety
    /// `link` is in a descriptor that is in no list, and that lasts until `remove`.
    pub(super) unsafe fn insert(&self, link: *mut Link) {
        let head = ptr::with_exposed_provenance_mut::<Link>(self.head);
        // SAFETY: under the lock, the list and its members are ours to change.
        self.locked(|| unsafe {
            link.write(Link { next: (*head).next, previous: head });
            (*(*head).next).previous = link;
            (*head).next = link;
        });
    }

    /// # Safety
    /// `link` was inserted.
    pub(super) unsafe fn remove(&self, link: *mut Link) {
        // SAFETY: under the lock, the list and its members are ours to change.
        self.locked(|| unsafe {
            let Link { next, previous } = link.read();
            (*next).previous = previous;
            (*previous).next = next;
        });
    }
}

/// The modules with thread-locals that came with the program. They can never be unloaded.
pub(super) struct Modules {
    pub(super) count: usize,
    /// The offsets that their thread-locals cover, and those that libc's do.
    pub(super) extent: Range<isize>,
    pub(super) libc: Range<isize>,
    /// The generation of the first slot after theirs in the loader's table.
    next_slot: &'static AtomicUsize,
}

impl Modules {
    /// Modules that came with the program have at most this generation.
    const FIRST_GENERATION: usize = 1;

    pub(super) fn find() -> Checked<Self> {
        // SAFETY: the descriptions give these types, and the table's first part is never freed.
        let slots = unsafe {
            let globals = symbol::<*mut u8>(c"_rtld_global")?;
            let table =
                globals.offset(offset(c"_thread_db_rtld_global__dl_tls_dtv_slotinfo_list")?);
            let table = table.cast::<*mut u8>().read();
            let slot_size =
                symbol::<*const u32>(c"_thread_db_sizeof_dtv_slotinfo")?.read() as isize;
            ensure(
                slot_size == 2 * WORD && offset(c"_thread_db_dtv_slotinfo_map")? == WORD,
                "its table of modules",
            )?;
            let length =
                table.offset(offset(c"_thread_db_dtv_slotinfo_list_len")?).cast::<usize>().read();
            let first = table.offset(offset(c"_thread_db_dtv_slotinfo_list_slotinfo")?);
            slice::from_raw_parts(first.cast::<[AtomicUsize; 2]>(), length)
        };
        let is_original = |[generation, module]: &[AtomicUsize; 2]| {
            module.load(Relaxed) != 0 && generation.load(Relaxed) <= Self::FIRST_GENERATION
        };
        let next = (1..slots.len())
            .find(|&id| !is_original(&slots[id]))
            .ok_or("glibc's table of modules is full")?;

        let mut areas = thread_local_areas();
        areas.retain(|(id, _)| *id < next);
        // SAFETY: `__errno_location` has no preconditions.
        let errno = ThreadPointer::current().offset_of(unsafe { libc::__errno_location() });
        let areas = areas.into_iter().map(|(_, area)| area);
        let libc =
            areas.clone().find(|area| area.contains(&errno)).ok_or("errno is in no module")?;
        let extent =
            areas.fold(libc.clone(), |all, area| all.start.min(area.start)..all.end.max(area.end));
        Ok(Self { count: next - 1, extent, libc, next_slot: &slots[next][0] })
    }

    /// Whether `dlopen` has ever added a module with thread-locals.
    #[inline]
    pub(super) fn have_grown(&self) -> bool {
        self.next_slot.load(Relaxed) > Self::FIRST_GENERATION
    }
}

/// The id of each module whose thread-locals the caller has, and their offsets.
fn thread_local_areas() -> Vec<(usize, Range<isize>)> {
    unsafe extern "C" fn visit(
        module: *mut libc::dl_phdr_info,
        _: usize,
        areas: *mut c_void,
    ) -> c_int {
        // SAFETY: glibc passes a module with that many program headers, and our own vector.
        let (module, headers, areas) = unsafe {
            let headers = slice::from_raw_parts((*module).dlpi_phdr, (*module).dlpi_phnum.into());
            (&*module, headers, &mut *areas.cast::<Vec<(usize, Range<isize>)>>())
        };
        if let Some(tls) = headers.iter().find(|header| header.p_type == libc::PT_TLS)
            && !module.dlpi_tls_data.is_null()
        {
            let start = ThreadPointer::current().offset_of(module.dlpi_tls_data);
            areas.push((module.dlpi_tls_modid, start..start + tls.p_memsz as isize));
        }
        0
    }
    let mut areas = Vec::new();
    // SAFETY: the callback takes the vector as its own type.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut areas).cast()) };
    areas
}
