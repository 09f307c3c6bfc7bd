//! A block is one fiber's at a time, is as new for the next, and leaves nothing behind.

use std::cell::Cell;
use std::collections::HashSet;
use std::ffi::CStr;
use std::hash::BuildHasher;
use std::hint::black_box;

use fibers::runtime::{Mode, mode};
use harness::{child_stderr, eventually, has_fibers};

use crate::support::{new_key, on_new_fiber, on_one_carrier, together, with_carriers};

#[repr(align(256))]
struct Aligned(Cell<u8>);

thread_local! {
    static NUMBER: Cell<usize> = const { Cell::new(42) };
    static ZEROES: Cell<[u8; 10_000]> = const { Cell::new([0; _]) };
    static ALIGNED: Aligned = const { Aligned(Cell::new(7)) };
    static LAZY: Cell<String> = Cell::new("lazy".into());
}

/// Without this, a self-check that failed would leave the whole suite testing OS threads.
#[test]
fn fibers_are_isolated_wherever_they_should_be() {
    // SAFETY: the version is a static C string.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_str().unwrap();
    let is_supported = version.split('.').map(|part| part.parse::<u32>().unwrap_or(0)).ge([2, 34])
        && cfg!(any(target_arch = "x86_64", target_arch = "aarch64"))
        && cfg!(not(target_feature = "crt-static"));
    let expected = if is_supported { Mode::Isolated } else { Mode::Threads };
    let stderr = child_stderr(&[("FIBERS_MODE", "")], || eprint!("{:?}", mode()));
    assert!(
        stderr == format!("{expected:?}") || stderr.contains("a sanitizer is in use"),
        "{stderr}"
    );
}

#[test]
fn the_next_fiber_sees_initial_values() {
    on_one_carrier(|| {
        let scribble = |_| {
            on_new_fiber(|| {
                assert_eq!(NUMBER.replace(1), 42);
                assert_eq!(ZEROES.replace([1; _]), [0; 10_000]);
                assert_eq!(LAZY.replace("changed".into()), "lazy");
                ALIGNED.with(|aligned| {
                    assert_eq!(aligned.0.replace(1), 7);
                    black_box(&raw const *aligned).addr()
                })
            })
        };
        let addresses: HashSet<_> = (0..100).map(scribble).collect();
        assert!(addresses.len() < 100, "no block was used twice");
        assert!(addresses.iter().all(|address| address % 256 == 0));
    });
}

#[test]
fn thread_locals_follow_a_fiber_from_carrier_to_carrier() {
    with_carriers(4, || {
        together(50, |index, _| {
            // SAFETY: `gettid` has no preconditions.
            let carrier = || unsafe { libc::syscall(libc::SYS_gettid) };
            let (first, address) = (carrier(), NUMBER.with(Cell::as_ptr));
            NUMBER.set(index);
            eventually(|| {
                // A fiber comes back to its own carrier, unless that is taken.
                fibers::spawn(|| std::thread::sleep(std::time::Duration::from_millis(10)));
                fibers::blocking(|| assert_eq!(NUMBER.get(), index));
                assert_eq!((NUMBER.get(), NUMBER.with(Cell::as_ptr)), (index, address));
                carrier() != first || !has_fibers()
            });
        });
    });
}

/// The bytes that malloc has handed out, those in threads' caches included.
fn allocated() -> usize {
    // SAFETY: `mallinfo` has no preconditions.
    unsafe { libc::mallinfo() }.uordblks as usize
}

#[test]
fn blocks_that_are_released_leak_nothing() {
    const COUNT: usize = 4000;

    on_one_carrier(|| {
        let keys: Vec<_> = (0..70).map(|_| new_key(None).unwrap()).collect();
        let use_libc = |_, meet: &dyn Fn()| {
            (1..64).for_each(|size| drop(black_box(vec![1u8; 16 * size])));
            keys.iter().for_each(|key| key.set(1));
            LAZY.set(format!("{:?}", std::thread::current()));
            // SAFETY: each call takes any argument, and keeps a message for the calling thread.
            unsafe {
                libc::dlopen(c"/no/such/library.so".as_ptr(), libc::RTLD_LAZY);
                libc::strerror(123_456);
                libc::strsignal(123_456);
            }
            meet();
        };
        // These fill malloc's caches, and allocate what is needed only once.
        together(16, use_libc);
        let before = allocated();
        together(COUNT, use_libc);
        // The smallest thing that a block could leak takes 32 bytes.
        eventually(|| allocated() < before + COUNT * 24);
    });
}

/// The KiB of memory that the kernel may drop, where glibc keeps its states for `getrandom`.
fn droppable() -> usize {
    let (mut size, mut total) = (0, 0);
    for line in std::fs::read_to_string("/proc/self/smaps").unwrap().lines() {
        let mut words = line.split_whitespace();
        match words.next() {
            Some("Size:") => size = words.next().unwrap().parse().unwrap(),
            Some("VmFlags:") if words.any(|flag| flag == "dp") => total += size,
            _ => {}
        }
    }
    total
}

#[test]
fn states_for_getrandom_outlast_their_blocks() {
    const COUNT: usize = 2000;

    on_one_carrier(|| {
        let draw = |_, meet: &dyn Fn()| {
            let number = std::hash::RandomState::new().hash_one(0);
            meet();
            number
        };
        together(16, draw);
        let before = allocated();
        let mut numbers = HashSet::<_>::from_iter(together(COUNT, draw));
        let after_one_spike = droppable();
        // Beside the set, only the blocks that are still to be released hold memory.
        eventually(|| allocated() < before + COUNT * 64);
        numbers.extend(together(COUNT, draw));
        assert_eq!(numbers.len(), 2 * COUNT);
        assert!(droppable() <= after_one_spike * 3 / 2);
    });
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_system_call_serves_where_the_instruction_is_missing() {
    let topics = ["sees_initial_values", "follow_a_fiber", "credentials::", "libc_state::"];
    harness::rerun(&[("FIBERS_DISABLE", "fsgsbase")], &topics);
}
