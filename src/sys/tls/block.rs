//! The life of a TLS block, which serves one fiber after another:
//!
//! ```text
//! create -> ( begin -> the fiber runs -> finish -> reset )* -> destroy
//! ```
//!
//! `begin` and `finish` run on the block. The others run while nothing does.

use std::alloc::{self, handle_alloc_error};
use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, slice};

use super::layout::{Checked, KEY_GROUP, Key, KeyValue, Layout, ensure};
use super::loader::{Modules, ThreadList};
use super::probe::{self, Findings};
use super::robust::RobustList;
use super::snapshot::Snapshot;
use super::{MALLOC_STATE, NEEDS_SYSTEM_CALL, ThreadPointer, Unavailable, overrides, setxid};
use crate::sys::{Feature, Mutex, context};

/// Thread ids for blocks: above any that the kernel gives, and within what a mutex can record.
const IDS: Range<u32> = 1 << 22..1 << 30;
/// `PTHREAD_DESTRUCTOR_ITERATIONS`.
const DESTRUCTOR_ROUNDS: usize = 4;
/// `RSEQ_CPU_ID_REGISTRATION_FAILED`, which makes `sched_getcpu` ask the kernel.
const NO_RSEQ: i32 = -2;
/// The size of `struct __res_state`, and the offset of its count of name servers.
const RESOLVER_SIZE: usize = 568;
const RESOLVER_SERVERS: isize = 16;

/// Its start, up to that count. A program may set these without setting the resolver up.
type ResolverOptions = [c_int; 5];

/// Makes and recycles blocks. Having one proves that the self-check passed.
pub(crate) struct Blocks {
    layout: Layout,
    findings: Findings,
    modules: Modules,
    threads: ThreadList,
    /// The bytes of `modules.extent` in a new block.
    image: Vec<u8>,
    /// Takes over from `image` once `dlopen` has added thread-locals. It only saves time.
    snapshot: Option<Snapshot>,
    next_id: AtomicU32,
    /// The `getrandom` states of destroyed blocks. Only a thread's exit gives one back to glibc.
    random_states: Mutex<Vec<usize>>,
}

impl Blocks {
    /// Runs the self-check. Call it once, on an OS thread's own block.
    pub(crate) fn new() -> Result<Self, Unavailable> {
        let expected = |cause: &str| Err(Unavailable { cause: cause.into(), is_surprise: false });
        // SAFETY: the version is a static C string.
        let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
        if version.split('.').map_while(|part| part.parse::<u32>().ok()).lt([2, 34]) {
            return expected("glibc is older than 2.34");
        }
        if cfg!(target_feature = "crt-static") {
            return expected("the program is linked statically");
        }
        Self::check().map_err(|cause| Unavailable { cause, is_surprise: true })
    }

    fn check() -> Checked<Self> {
        if has_sanitizer() {
            return Err("a sanitizer is in use".into());
        }
        let (layout, modules, threads) = (Layout::find()?, Modules::find()?, ThreadList::find()?);
        ensure(
            layout.holds(modules.extent.start) && layout.holds(modules.extent.end - 1),
            "static TLS",
        )?;
        let findings = probe::examine(&layout, &modules, &threads)?;
        MALLOC_STATE
            .iter()
            .zip(findings.malloc_state)
            .for_each(|(state, offset)| state.store(offset, Relaxed));
        NEEDS_SYSTEM_CALL.store(needs_system_call().into(), Relaxed);
        setxid::wrap_handler()?;

        // Processes that share a mutex should not share ids.
        let next_id = AtomicU32::new(std::process::id().wrapping_mul(0x9E37_79B9));
        let mut blocks = Self {
            snapshot: Snapshot::new(&layout, &modules).ok(),
            layout,
            findings,
            modules,
            threads,
            image: Vec::new(),
            next_id,
            random_states: Mutex::default(),
        };
        blocks.image = blocks.try_out()?;
        Ok(blocks)
    }

    /// Runs a little code on a first block, and returns its image from before that.
    fn try_out(&self) -> Checked<Vec<u8>> {
        let mut memory = vec![0; self.footprint()];
        let Modules { extent, .. } = &self.modules;
        // SAFETY: the memory is zeroed and outlives the block, on which only this thread runs.
        unsafe {
            let block = self.create(memory.as_mut_ptr());
            let image = slice::from_raw_parts(block.at::<u8>(extent.start), extent.len()).to_vec();
            let works = context::with_thread_pointer(ThreadPointer::current(), block, || {
                self.begin(0..0);
                let errno = block.offset_of(libc::__errno_location());
                ThreadPointer::current() == block
                    && extent.contains(&errno)
                    && libc::isalpha(b'a'.into()) != 0
            });
            self.destroy(block);
            ensure(works, "how it finds thread-locals").map(|()| image)
        }
    }

    /// The bytes that a block takes, wherever it starts. A multiple of 64.
    pub(crate) fn footprint(&self) -> usize {
        (self.layout.below + self.layout.align + self.layout.above).next_multiple_of(64)
    }

    /// # Safety
    /// `memory` is `footprint` zeroed bytes, which are the block's until `destroy`.
    pub(crate) unsafe fn create(&self, memory: *mut u8) -> ThreadPointer {
        let Self { layout, findings, .. } = self;
        let id = IDS.start + self.next_id.fetch_add(1, Relaxed) % (IDS.end - IDS.start);
        // SAFETY: every offset is within the footprint. The block joins the list before it gets
        // its thread-locals, so that it cannot miss those of a library that is being loaded.
        unsafe {
            let pointer =
                memory.map_addr(|start| (start + layout.below).next_multiple_of(layout.align));
            let block = ThreadPointer(NonNull::new_unchecked(pointer));
            for &(offset, target) in &findings.self_pointers {
                block.at::<*mut u8>(offset).write(block.at(target));
            }
            for &(offset, value) in &findings.constants {
                block.at::<usize>(offset).write(value);
            }
            block.at::<u32>(layout.tid).write(id);
            if let Some(offset) = findings.random_state {
                block.at::<usize>(offset).write(self.random_states.lock().pop().unwrap_or(0));
            }
            self.threads.insert(block.at(layout.list));
            self.initialise_modules(block);
            self.personalise(block);
            block
        }
    }

    /// Sets up what libc derives from the locale of the moment, and records the fiber's stack.
    ///
    /// # Safety
    /// The caller runs on a block that is new or reset.
    #[inline]
    pub(crate) unsafe fn begin(&self, stack: Range<usize>) {
        overrides::note_stack(stack);
        // SAFETY: it only writes the caller's thread-locals.
        unsafe { (self.layout.init_ctype)() }
    }

    /// Does what the end of a thread does: runs the destructors of thread-locals and keys.
    ///
    /// # Safety
    /// The caller runs on `block`. Afterwards it does nothing that could register a destructor,
    /// such as allocating, for the block's next fiber would run it.
    #[inline]
    pub(crate) unsafe fn finish(&self, block: ThreadPointer) {
        let Self { layout, findings, .. } = self;
        // SAFETY: the offsets are checked, and these are the calls that glibc makes at this point.
        unsafe {
            (layout.call_tls_destructors)();
            if block.at::<bool>(layout.keys_used).read()
                || block.at::<usize>(layout.dlerror_result).read() != 0
                || (*block.at::<ResolverOptions>(findings.resolver))
                    .iter()
                    .any(|&option| option != 0)
            {
                self.finish_libc(block);
            }
            if !RobustList::is_empty(block.at(findings.robust_list)) {
                RobustList::abandon(
                    block.at(findings.robust_list),
                    block.at::<u32>(layout.tid).read(),
                );
            }
        }
    }

    /// # Safety
    /// As for `finish`.
    #[cold]
    unsafe fn finish_libc(&self, block: ThreadPointer) {
        let Self { layout, findings, .. } = self;
        // SAFETY: as in `finish`.
        unsafe {
            // A destructor of either kind may register more of both.
            for round in 0..=DESTRUCTOR_ROUNDS {
                // The first call hands out the message, and the second frees it.
                libc::dlerror();
                libc::dlerror();
                if block.at::<c_int>(findings.resolver + RESOLVER_SERVERS).read() != 0 {
                    (layout.close_resolver)(block.at(findings.resolver));
                }
                block.at::<u8>(findings.resolver).write_bytes(0, RESOLVER_SIZE);
                if !block.at::<bool>(layout.keys_used).replace(false) {
                    break;
                }
                self.clear_keys(block, round < DESTRUCTOR_ROUNDS);
                (layout.call_tls_destructors)();
            }
        }
    }

    /// # Safety
    /// The caller runs on `block`.
    unsafe fn clear_keys(&self, block: ThreadPointer, run_destructors: bool) {
        let keys = ptr::with_exposed_provenance::<Key>(self.layout.keys);
        // SAFETY: the self-check compared these types and counts with glibc's descriptions.
        unsafe {
            for (first, values) in (0..).step_by(KEY_GROUP).zip(self.key_groups(block)) {
                for index in (0..KEY_GROUP).filter(|_| !values.is_null()) {
                    let (entry, key) = (values.add(index), keys.add(first + index));
                    let value = mem::take(&mut (*entry).value);
                    if run_destructors
                        && !value.is_null()
                        && (*entry).sequence == (*key).sequence
                        && let Some(destructor) = (*key).destructor
                    {
                        destructor(value);
                    }
                }
            }
        }
    }

    /// Gives every thread-local its initial value again.
    ///
    /// # Safety
    /// The block has finished, and nothing runs on it.
    #[inline]
    pub(crate) unsafe fn reset(&self, block: ThreadPointer) {
        // SAFETY: the image is of this extent of a block.
        unsafe {
            if self.modules.have_grown() {
                self.reset_all_modules(block);
            } else {
                block
                    .at::<u8>(self.modules.extent.start)
                    .copy_from_nonoverlapping(self.image.as_ptr(), self.image.len());
            }
            self.personalise(block);
        }
    }

    /// # Safety
    /// As for `reset`.
    #[inline(never)]
    unsafe fn reset_all_modules(&self, block: ThreadPointer) {
        // SAFETY: the block is in the loader's list, and has a table of modules before and after.
        unsafe {
            let ask_loader = || {
                (self.layout.deallocate_tls)(block.at(0), false);
                self.initialise_modules(block);
            };
            match &self.snapshot {
                Some(snapshot) => snapshot.restore(block, ask_loader),
                None => ask_loader(),
            }
        }
    }

    /// # Safety
    /// The block is new or reset, and nothing will run on it.
    pub(crate) unsafe fn destroy(&self, block: ThreadPointer) {
        // SAFETY: glibc allocated every group of key values but the first, the messages and the
        // table of modules.
        unsafe {
            self.threads.remove(block.at(self.layout.list));
            let random_state = self.findings.random_state.map(|at| block.at::<usize>(at).read());
            self.random_states.lock().extend(random_state.filter(|&state| state != 0));
            self.key_groups(block).skip(1).for_each(|values| libc::free(values.cast()));
            self.findings.messages.iter().for_each(|&at| libc::free(*block.at(at)));
            (self.layout.deallocate_tls)(block.at(0), false);
        }
    }

    /// # Safety
    /// `block` outlives the iterator.
    unsafe fn key_groups(&self, block: ThreadPointer) -> impl Iterator<Item = *mut KeyValue> {
        let groups = block.at::<*mut KeyValue>(self.layout.key_groups);
        // SAFETY: the table has that many entries.
        (0..KEY_GROUP).map(move |group| unsafe { groups.add(group).read() })
    }

    /// # Safety
    /// Nothing runs on `block`, and it has no table of modules.
    unsafe fn initialise_modules(&self, block: ThreadPointer) {
        // SAFETY: the block has the size and alignment that the loader asked for.
        if unsafe { (self.layout.allocate_tls)(block.at(0)) }.is_null() {
            handle_alloc_error(alloc::Layout::new::<[usize; 32]>());
        }
    }

    /// Sets the thread-locals in which a new thread differs from the image.
    ///
    /// # Safety
    /// Nothing runs on `block`.
    #[inline]
    unsafe fn personalise(&self, block: ThreadPointer) {
        // SAFETY: the offsets are checked.
        unsafe {
            block
                .at::<*mut u8>(self.layout.resolver_pointer)
                .write(block.at(self.findings.resolver));
            if let Some(cpu) = self.layout.rseq_cpu {
                block.at::<i32>(cpu).write(NO_RSEQ);
            }
        }
    }
}

/// Asks the linker, by a weak reference. `dlsym` cannot see the runtime that rustc links in.
fn has_sanitizer() -> bool {
    let address: usize;
    // SAFETY: it reads one entry of the table of addresses, which is zero for a missing symbol.
    unsafe {
        std::arch::asm!(
            ".weak __sanitizer_set_report_path",
            #[cfg(target_arch = "x86_64")]
            "mov {0}, [rip + __sanitizer_set_report_path@GOTPCREL]",
            #[cfg(target_arch = "aarch64")]
            "adrp {0}, :got:__sanitizer_set_report_path",
            #[cfg(target_arch = "aarch64")]
            "ldr {0}, [{0}, :got_lo12:__sanitizer_set_report_path]",
            out(reg) address,
        );
    }
    address != 0
}

fn needs_system_call() -> bool {
    const HWCAP2_FSGSBASE: libc::c_ulong = 2;
    static FSGSBASE: Feature = Feature::new("fsgsbase");
    // SAFETY: `getauxval` has no preconditions.
    let is_enabled = unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_FSGSBASE != 0;
    cfg!(target_arch = "x86_64") && !(is_enabled && FSGSBASE.is_available())
}
