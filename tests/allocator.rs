//! A swap of the whole crate also swaps what its global allocator uses.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fibers::runtime::{Mode, mode};
use fibers::sync::Mutex;
use fibers::thread;
use rstest::rstest;

struct Counting;

static COUNTS_FROM: AtomicUsize = AtomicUsize::new(usize::MAX);
static COUNT: Mutex<u64> = Mutex::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes on to the system allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= COUNTS_FROM.load(Relaxed) {
            std::hint::black_box(thread::current().id());
            *COUNT.lock().unwrap() += 1;
        }
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[rstest]
#[case::always(0)]
#[case::for_large_blocks(32 << 10)]
fn an_allocator_that_takes_our_lock_gets_threads(#[case] smallest: usize) {
    let stderr = harness::child_stderr(&[("FIBERS_MODE", "")], || {
        COUNTS_FROM.store(smallest, Relaxed);
        assert_eq!(mode(), Mode::Threads);
        thread::scope(|scope| {
            for number in 1..=50u8 {
                scope.spawn(move || {
                    thread::sleep(Duration::from_millis(1));
                    let block = thread::spawn(move || vec![number; smallest + 1]).join().unwrap();
                    assert_eq!(block.last(), Some(&number));
                });
            }
        });
        assert!(*COUNT.lock().unwrap() >= 50);
    });
    assert!(stderr.contains("the global allocator takes a lock"), "{stderr}");
}
