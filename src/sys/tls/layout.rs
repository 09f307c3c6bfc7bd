//! Where glibc keeps what a thread needs, from the descriptions that it exports for debuggers.

use std::ffi::{CStr, c_int, c_void};
use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use super::{ABOVE_DESCRIPTOR, CANCEL_STATE, ThreadPointer};

/// The result of a step of the self-check: an error says what was not as expected.
pub(super) type Checked<T> = Result<T, String>;

pub(super) const WORD: isize = size_of::<usize>() as isize;
/// pthread keys come in this many groups, of this many each.
pub(super) const KEY_GROUP: usize = 32;

/// glibc's record of a pthread key.
#[repr(C)]
pub(super) struct Key {
    pub(super) sequence: usize,
    pub(super) destructor: Option<unsafe extern "C" fn(*mut c_void)>,
}

/// A thread's value for a key. It is stale unless the sequence numbers match.
#[repr(C)]
pub(super) struct KeyValue {
    pub(super) sequence: usize,
    pub(super) value: *mut c_void,
}

/// Offsets are from the thread pointer.
pub(super) struct Layout {
    /// The extent and alignment of a block.
    pub(super) below: usize,
    pub(super) above: usize,
    pub(super) align: usize,

    pub(super) descriptor: isize,
    pub(super) descriptor_size: isize,
    pub(super) list: isize,
    pub(super) tid: isize,
    pub(super) key_groups: isize,
    /// A flag that `pthread_setspecific` sets.
    pub(super) keys_used: isize,
    pub(super) resolver_pointer: isize,
    pub(super) dlerror_result: isize,
    pub(super) rseq_cpu: Option<isize>,

    pub(super) keys: usize,
    pub(super) allocate_tls: unsafe extern "C" fn(*mut u8) -> *mut u8,
    pub(super) deallocate_tls: unsafe extern "C" fn(*mut u8, bool),
    pub(super) call_tls_destructors: unsafe extern "C" fn(),
    pub(super) init_ctype: unsafe extern "C" fn(),
    pub(super) close_resolver: unsafe extern "C" fn(*mut u8),
}

impl Layout {
    pub(super) fn find() -> Checked<Self> {
        // SAFETY: each symbol has this type in glibc 2.34 to 2.43, and later versions are checked
        // against their own descriptions here and against a real thread in `probe`.
        unsafe {
            let descriptor_size =
                symbol::<*const u32>(c"_thread_db_sizeof_pthread")?.read() as usize;
            let (mut size, mut align) = (0, 0);
            symbol::<unsafe extern "C" fn(&mut usize, &mut usize)>(c"_dl_get_tls_static_info")?(
                &mut size, &mut align,
            );
            ensure(
                align.is_power_of_two() && size > descriptor_size / 2,
                "the size of static TLS",
            )?;

            // On x86-64 the descriptor begins at the thread pointer and thread-locals lie below it.
            // AArch64 has it the other way round.
            let (below, above, descriptor) = if cfg!(target_arch = "x86_64") {
                (size - descriptor_size, descriptor_size, 0)
            } else {
                (descriptor_size, size, -(descriptor_size as isize))
            };
            ABOVE_DESCRIPTOR.store(descriptor.unsigned_abs(), Relaxed);
            // Only a hint needs it.
            CANCEL_STATE.store(
                descriptor + offset(c"_thread_db_pthread_cancelhandling").unwrap_or(0),
                Relaxed,
            );

            let [key_group_bits, key_group_count, key_groups] =
                description(c"_thread_db_pthread_specific")?;
            ensure(
                key_group_bits * key_group_count == 64 * KEY_GROUP as isize,
                "the table of key values",
            )?;
            ensure(
                description(c"_thread_db___pthread_keys")?[..2] == [128, 1024],
                "the table of keys",
            )?;
            ensure(offset(c"_thread_db_pthread_key_struct_destr")? == WORD, "a key")?;
            ensure(offset(c"_thread_db_pthread_key_data_data")? == WORD, "a key's value")?;

            // For a thread-local, `dlsym` gives the address of the caller's copy.
            let thread_local =
                |name| symbol::<*const u8>(name).map(|at| ThreadPointer::current().offset_of(at));
            let layout = Self {
                below,
                above,
                align: align.max(64),
                descriptor,
                descriptor_size: descriptor_size as isize,
                list: descriptor + offset(c"_thread_db_pthread_list")?,
                tid: descriptor + offset(c"_thread_db_pthread_tid")?,
                key_groups: descriptor + key_groups,
                keys_used: descriptor + key_groups + WORD * KEY_GROUP as isize,
                resolver_pointer: thread_local(c"__resp")?,
                dlerror_result: thread_local(c"__libc_dlerror_result")?,
                rseq_cpu: symbol::<*const isize>(c"__rseq_offset").ok().map(|area| area.read() + 4),
                keys: symbol(c"__pthread_keys")?,
                allocate_tls: symbol(c"_dl_allocate_tls")?,
                deallocate_tls: symbol(c"_dl_deallocate_tls")?,
                call_tls_destructors: symbol(c"__call_tls_dtors")?,
                init_ctype: symbol(c"__ctype_init")?,
                close_resolver: symbol(c"__res_nclose")?,
            };
            let errno = ThreadPointer::current().offset_of::<c_int>(libc::__errno_location());
            let offsets = [
                errno,
                layout.resolver_pointer,
                layout.dlerror_result,
                layout.rseq_cpu.unwrap_or(0),
            ];
            ensure(
                offsets.into_iter().all(|offset| layout.holds(offset)),
                "the place of libc's thread-locals",
            )?;
            Ok(layout)
        }
    }

    pub(super) fn holds(&self, offset: isize) -> bool {
        (-(self.below as isize)..self.above as isize).contains(&offset)
    }
}

pub(super) fn ensure(as_expected: bool, what: &str) -> Checked<()> {
    if as_expected { Ok(()) } else { Err(format!("glibc differs in {what}")) }
}

/// Finds a symbol at run time, so that the program has no link to glibc's private version.
///
/// # Safety
/// The symbol's address is a valid `T`.
pub(super) unsafe fn symbol<T: Copy>(name: &CStr) -> Checked<T> {
    const { assert!(size_of::<T>() == size_of::<usize>()) };
    // SAFETY: the name is a C string, and the caller vouches for the type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        if address.is_null() {
            // Do not leave our failure for the program's next `dlerror`.
            libc::dlerror();
            return Err(format!("glibc lacks {}", name.to_string_lossy()));
        }
        Ok(mem::transmute_copy(&address))
    }
}

/// The width in bits, the count and the offset of a field.
fn description(name: &CStr) -> Checked<[isize; 3]> {
    // SAFETY: each `_thread_db_` description of a field is three 32-bit numbers.
    unsafe {
        symbol::<*const [u32; 3]>(name).map(|numbers| numbers.read().map(|number| number as isize))
    }
}

pub(super) fn offset(name: &CStr) -> Checked<isize> {
    description(name).map(|[_, _, offset]| offset)
}
