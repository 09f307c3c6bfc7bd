//! The context switch. The routines themselves are in `asm/`.

use std::cell::Cell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::ptr;

use super::tls::{self, ThreadPointer};

/// Whether this target can have fibers.
pub(crate) const CAN_SWITCH: bool = true;

/// Where a new context begins. It gets the message of the first switch to it.
pub(crate) type Entry = unsafe extern "C" fn(message: *const ()) -> !;

type Callback = unsafe extern "C" fn(argument: *mut ());

macro_rules! routine {
    ($routine:literal: fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name($($parameter: $type),*) $(-> $result)? {
            std::arch::naked_asm!(
                #[cfg(target_arch = "x86_64")]
                include_str!("../../asm/x86_64.s"),
                #[cfg(target_arch = "aarch64")]
                include_str!("../../asm/aarch64.s"),
                routine = const $routine,
                SWITCH = const 0,
                ENTER = const 1,
                CALL_ON = const 2,
                CALL_FROM = const 3,
            )
        }
    };
}

routine!(0: fn switch_stacks(message: *const (), save: *mut *mut usize, load: *mut usize, tls: usize) -> *const ());
routine!(1: fn fiber_entry());
routine!(2: fn call_on(argument: *mut (), ours: usize, callback: Callback, theirs: usize));
routine!(3: fn call_from(argument: *mut (), suspended: *mut usize, callback: Callback));

/// The routine is entered and left by jumps. The CPU predicts that a return goes to the latest
/// call, which after a switch it does not.
///
/// # Safety
/// As for [`Context::switch`].
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn enter_switch(
    message: *const (),
    save: *mut *mut usize,
    load: *mut usize,
    tls: usize,
) -> *const () {
    let answer;
    // SAFETY: but for the jumps, this is a call under the C convention.
    unsafe {
        std::arch::asm!(
            "lea rax, [rip + 2f]",
            "jmp {routine}",
            "2:",
            routine = sym switch_stacks,
            inout("rdi") message => answer,
            in("rsi") save,
            in("rdx") load,
            in("rcx") tls,
            clobber_abi("C"),
        );
    }
    answer
}

#[cfg(target_arch = "aarch64")]
use switch_stacks as enter_switch;

/// What `switch_stacks` expects on a stack that has never run.
#[cfg(target_arch = "x86_64")]
fn first_frame(entry: Entry) -> [usize; 7] {
    const NOP_LENGTH: usize = 1;
    [0, 0, 0, 0, entry as usize, 0, fiber_entry as *const () as usize + NOP_LENGTH]
}

/// What `switch_stacks` expects on a stack that has never run.
#[cfg(target_arch = "aarch64")]
fn first_frame(entry: Entry) -> [usize; 20] {
    const X19: usize = 8;
    const X30: usize = 19;
    const AFTER_NOP: usize = 8;
    let mut frame = [0; 20];
    (frame[X19], frame[X30]) = (entry as usize, fiber_entry as *const () as usize + AFTER_NOP);
    frame
}

/// A place where execution can be suspended and resumed.
pub(crate) struct Context {
    stack_pointer: Cell<*mut usize>,
    /// `None` for a context that runs on the thread-locals of whichever thread resumes it.
    thread_pointer: Cell<Option<ThreadPointer>>,
}

impl Context {
    /// A context that gets its stack from the first switch away from it, or from `prepare`.
    pub(crate) const fn new(thread_pointer: Option<ThreadPointer>) -> Self {
        Self {
            stack_pointer: Cell::new(ptr::null_mut()),
            thread_pointer: Cell::new(thread_pointer),
        }
    }

    #[inline]
    pub(crate) fn thread_pointer(&self) -> Option<ThreadPointer> {
        self.thread_pointer.get()
    }

    /// Makes the next switch to this context call `entry` on the stack below `top`.
    ///
    /// # Safety
    /// `top` is the 16-byte aligned upper end of a stack that nothing else uses.
    #[inline]
    pub(crate) unsafe fn prepare(
        &self,
        top: *mut u8,
        thread_pointer: Option<ThreadPointer>,
        entry: Entry,
    ) {
        let frame = first_frame(entry);
        // SAFETY: the caller lends us the memory below `top`.
        unsafe {
            let bottom = top.cast::<usize>().sub(frame.len());
            bottom.copy_from_nonoverlapping(frame.as_ptr(), frame.len());
            self.stack_pointer.set(bottom);
        }
        self.thread_pointer.set(thread_pointer);
    }

    /// Suspends the caller in `self` and resumes `next`. Returns the message of whoever resumes it.
    ///
    /// # Safety
    /// `self` is the running context. `next` is prepared or suspended, and the caller alone may
    /// resume it. Either both have a thread pointer or neither has.
    #[inline(always)]
    pub(crate) unsafe fn switch(&self, next: &Context, message: *const ()) -> *const () {
        let operand = next.thread_pointer.get().map_or(0, |theirs| {
            // SAFETY: both blocks are live, and this thread is the only one on either.
            unsafe {
                tls::carry_malloc_state(self.thread_pointer.get().unwrap_unchecked(), theirs)
            };
            theirs.operand()
        });
        // SAFETY: the caller's contract is the routine's.
        unsafe {
            enter_switch(message, self.stack_pointer.as_ptr(), next.stack_pointer.get(), operand)
        }
    }

    /// Starts fetching what a switch to this suspended context will touch first: the top frames,
    /// and the thread-locals, among them the one that `running` has at `address`.
    #[inline]
    pub(crate) fn prefetch(&self, running: &Context, address: usize) {
        // The line below the stack pointer is for the next calls.
        const LINES: Range<isize> = -1..9;
        let stack_pointer = self.stack_pointer.get();
        LINES.for_each(|line| super::prefetch(stack_pointer.wrapping_byte_offset(64 * line)));
        if let Some((theirs, ours)) = self.thread_pointer.get().zip(running.thread_pointer.get()) {
            tls::prefetch(theirs, ours, address);
        }
    }

    /// Calls `walk` in such a way that a backtrace taken in it goes on into this context's frames.
    ///
    /// # Safety
    /// The context has run, is suspended, and stays so until this returns.
    pub(crate) unsafe fn as_caller_of<R>(&self, walk: impl FnOnce() -> R) -> R {
        // SAFETY: the routine only calls the callback, and an unwinder only reads the stack.
        through_c(walk, |argument, callback| unsafe {
            call_from(argument, self.stack_pointer.get(), callback)
        })
    }
}

/// Calls `f` on this stack, with the thread-locals of `theirs`. A panic in `f` aborts.
///
/// # Safety
/// `ours` is the current thread pointer, and no other thread runs on `theirs` meanwhile.
#[inline]
pub(crate) unsafe fn with_thread_pointer<R>(
    ours: ThreadPointer,
    theirs: ThreadPointer,
    f: impl FnOnce() -> R,
) -> R {
    // SAFETY: this thread has both blocks to itself.
    unsafe {
        tls::carry_malloc_state(ours, theirs);
        let result = with_thread_pointer_only(ours, theirs, f);
        tls::carry_malloc_state(theirs, ours);
        result
    }
}

/// # Safety
/// As for [`with_thread_pointer`], and `f` does not call malloc.
#[inline]
pub(super) unsafe fn with_thread_pointer_only<R>(
    ours: ThreadPointer,
    theirs: ThreadPointer,
    f: impl FnOnce() -> R,
) -> R {
    // SAFETY: the caller's contract is the routine's.
    through_c(f, |argument, callback| unsafe {
        call_on(argument, ours.operand(), callback, theirs.operand())
    })
}

/// Lends `f` to `routine`, which calls it exactly once. Behind assembly, `f` cannot be inlined
/// into code that has cached the address of a thread-local.
#[inline]
fn through_c<F: FnOnce() -> R, R>(f: F, routine: impl FnOnce(*mut (), Callback)) -> R {
    unsafe extern "C" fn callback<F: FnOnce() -> R, R>(argument: *mut ()) {
        // SAFETY: the argument is `call` below, and this is the one call that takes its closure.
        unsafe {
            let (f, result) = &mut *argument.cast::<(ManuallyDrop<F>, MaybeUninit<R>)>();
            result.write(ManuallyDrop::take(f)());
        }
    }
    let mut call = (ManuallyDrop::new(f), MaybeUninit::<R>::uninit());
    routine((&raw mut call).cast(), callback::<F, R>);
    // SAFETY: the callback has run, and wrote the result.
    unsafe { call.1.assume_init() }
}
