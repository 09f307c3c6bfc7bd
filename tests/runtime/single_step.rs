//! A signal may come between any two instructions of a switch, as a profiler's does.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use harness::{in_child, is_isolated};
use rstest::rstest;

use crate::support::handle_signal;

const TRAP_FLAG: i32 = 0x100;

/// Where whole stacks end: a fiber's, and a carrier's own.
static ROOTS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];
static STEPS: AtomicUsize = AtomicUsize::new(0);
static BROKEN: AtomicUsize = AtomicUsize::new(0);

/// The return address of the outermost frame that the unwinder reaches.
fn root() -> usize {
    let mut root = 0;
    // SAFETY: this system's unwinder needs no lock of ours.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            root = if frame.ip().is_null() { root } else { frame.ip().addr() };
            true
        });
    }
    root
}

extern "C" fn on_step(_: libc::c_int) {
    let root = root();
    STEPS.fetch_add(1, SeqCst);
    BROKEN.fetch_add(ROOTS.iter().all(|known| known.load(SeqCst) != root).into(), SeqCst);
}

/// Has the CPU trap after each instruction, or no longer. A switch leaves that as it is.
#[unsafe(naked)]
extern "C" fn set_trap_flag(flag: i32) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "pushfq",
        ".cfi_adjust_cfa_offset 8",
        "and dword ptr [rsp], {others}",
        "or [rsp], edi",
        "popfq",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        others = const !TRAP_FLAG,
    )
}

#[rstest]
fn the_stack_can_be_unwound_at_every_instruction(#[values("", "fsgsbase")] disabled: &str) {
    if !is_isolated() {
        return;
    }
    // Stepping is so slow that the carrier would be replaced.
    let settings =
        [("FIBERS_CARRIERS", "1"), ("FIBERS_MAX_THREADS", "0"), ("FIBERS_DISABLE", disabled)];
    in_child(&settings, || {
        handle_signal(libc::SIGTRAP, on_step as *const () as usize, 0);
        ROOTS[0].store(fibers::run(root), SeqCst);
        ROOTS[1].store(std::thread::spawn(root).join().unwrap(), SeqCst);
        fibers::run(|| {
            static IS_OVER: AtomicBool = AtomicBool::new(false);
            let partner = fibers::spawn(|| {
                while !IS_OVER.load(SeqCst) {
                    fibers::yield_now();
                }
            });
            fibers::yield_now();
            set_trap_flag(TRAP_FLAG);
            fibers::yield_now();
            set_trap_flag(0);
            IS_OVER.store(true, SeqCst);
            partner.join().unwrap();
        });
        assert!(STEPS.load(SeqCst) > 50, "there was no stepping");
        assert_eq!(BROKEN.load(SeqCst), 0, "of {STEPS:?} steps");
    });
}
