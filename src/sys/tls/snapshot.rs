//! The initial values of thread-locals, once `dlopen` has added some.
//!
//! The loader gives a block those values only under a process-wide lock. So we keep a copy of what
//! it wrote, which serves until a library comes or goes. The loader's counters are that copy's
//! sequence lock.

use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicUsize, fence};
use std::{ptr, slice};

use super::ThreadPointer;
use super::layout::{Checked, Layout, WORD, ensure, offset, symbol};
use super::loader::Modules;
use crate::sys::Mutex;

/// The loader's globals that follow its table of modules. No description covers them.
#[repr(C)]
struct Counters {
    original_modules: usize,
    /// How far from the thread pointer static thread-locals reach. A library can move another's
    /// there, which starts no generation.
    reach: AtomicUsize,
    _others: [AtomicUsize; 2],
    /// Goes up when a module with thread-locals comes or goes.
    generation: AtomicUsize,
}

/// An entry in a block's table of modules. The one before the first holds the table's length.
#[repr(C)]
struct Entry {
    address: usize,
    allocation: *mut c_void,
}

/// `TLS_DTV_UNALLOCATED`, which has the loader set up a module's thread-locals on their first use.
const UNALLOCATED: usize = usize::MAX;

/// The generation and the reach, which together fix the initial values.
#[derive(Clone, Copy, PartialEq)]
struct Version(usize);

impl Version {
    const NONE: Self = Self(0);

    /// The offsets of the words that hold static thread-locals, from the thread pointer outwards.
    fn offsets(self) -> impl Iterator<Item = isize> {
        let words = (self.0 as u32).div_ceil(WORD as u32) as isize;
        // On AArch64, a header of two words comes first.
        let (indices, step) =
            if cfg!(target_arch = "x86_64") { (1..words + 1, -WORD) } else { (2..words, WORD) };
        indices.map(move |index| index * step)
    }
}

pub(super) struct Snapshot {
    counters: &'static Counters,
    version: AtomicUsize,
    words: Box<[AtomicUsize]>,
    writer: Mutex<()>,
}

impl Snapshot {
    /// Makes one that holds nothing yet.
    pub(super) fn new(layout: &Layout, modules: &Modules) -> Checked<Self> {
        let what = "the counters of its modules";
        let table = offset(c"_thread_db_rtld_global__dl_tls_dtv_slotinfo_list")?;
        // One pointer lies between the counters and the lists of threads.
        let end = table + 2 * WORD + size_of::<Counters>() as isize;
        ensure(offset(c"_thread_db_rtld_global__dl_stack_used")? == end, what)?;
        // SAFETY: these are words between two of the loader's globals, which are never freed.
        let counters: &Counters =
            unsafe { &*symbol::<*mut u8>(c"_rtld_global")?.offset(table + WORD).cast() };

        let room = if cfg!(target_arch = "x86_64") { layout.below } else { layout.above };
        let least = modules.extent.start.unsigned_abs().max(modules.extent.end.unsigned_abs());
        ensure(counters.original_modules == modules.count, what)?;
        ensure((least..=room).contains(&counters.reach.load(Relaxed)), what)?;
        ensure(u32::try_from(counters.generation.load(Relaxed)).is_ok_and(|n| n > 0), what)?;
        Ok(Self {
            counters,
            version: AtomicUsize::new(Version::NONE.0),
            words: (0..room / WORD as usize).map(|_| AtomicUsize::new(0)).collect(),
            writer: Mutex::new(()),
        })
    }

    /// Gives `block` the initial values. Where the copy is out of date, `ask_loader` does that.
    ///
    /// # Safety
    /// Nothing runs on `block`, which is in the loader's list and has a table of modules.
    pub(super) unsafe fn restore(&self, block: ThreadPointer, ask_loader: impl FnOnce()) {
        let version = self.current_version();
        let words = || version.offsets().map(|at| block.at::<usize>(at)).zip(&self.words);
        if Version(self.version.load(Acquire)) == version {
            // SAFETY: the words are in the block. If a `dlopen` writes them too, the version changes.
            words().for_each(|(word, kept)| unsafe { word.write(kept.load(Relaxed)) });
            if self.is_still(version) {
                // SAFETY: passed on to the caller.
                return unsafe { free_dynamic_thread_locals(block) };
            }
        }

        ask_loader();
        let Some(_writer) = self.writer.try_lock() else { return };
        if self.is_still(version) && Version(self.version.load(Relaxed)) != version {
            self.version.store(Version::NONE.0, Relaxed);
            // Whoever sees one of the new words must also see that its own version is over.
            fence(Release);
            // SAFETY: as above.
            words().for_each(|(word, kept)| kept.store(unsafe { word.read() }, Relaxed));
            if self.is_still(version) {
                self.version.store(version.0, Release);
            }
        }
    }

    fn current_version(&self) -> Version {
        Version(self.counters.generation.load(Acquire) << 32 | self.counters.reach.load(Relaxed))
    }

    /// Whether all that the caller has read and written came before the next change.
    fn is_still(&self, version: Version) -> bool {
        fence(SeqCst);
        self.current_version() == version
    }
}

/// The rest of the table may be out of date, as an old thread's is. The loader sees to that.
///
/// # Safety
/// Nothing runs on `block`, which has a table of modules.
unsafe fn free_dynamic_thread_locals(block: ThreadPointer) {
    const TABLE: isize = if cfg!(target_arch = "x86_64") { WORD } else { 0 };
    // SAFETY: the table has that many entries after its generation, and owns their allocations.
    unsafe {
        let table = block.at::<*mut Entry>(TABLE).read();
        for entry in slice::from_raw_parts_mut(table.add(1), (*table.sub(1)).address) {
            if !entry.allocation.is_null() {
                libc::free(entry.allocation);
                *entry = Entry { address: UNALLOCATED, allocation: ptr::null_mut() };
            }
        }
    }
}
