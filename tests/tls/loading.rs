//! Libraries with thread-locals that come and go while fibers run.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use rstest::rstest;

use crate::support::{Library, on_new_fiber, on_one_carrier, together, with_carriers};

const SOURCE: &str = "
    static __thread int value = INITIAL;
    static __thread int zeroes[8];
    int swap(int next) {
        int old = value + zeroes[7];
        zeroes[7] = next;
        value = 0;
        return old;
    }
";

/// Static TLS is part of each block. Dynamic TLS is allocated on first use.
const STATIC: &str = "-ftls-model=initial-exec";
const DYNAMIC: &str = "-ftls-model=global-dynamic";
/// Descriptors pick either kind as the library is loaded. They are the default on AArch64.
const DESCRIPTORS: &str =
    if cfg!(target_arch = "x86_64") { "-mtls-dialect=gnu2" } else { "-ftls-model=local-dynamic" };

fn library(model: &str, initial: i32) -> Library {
    Library::compile(SOURCE, &[model, &format!("-DINITIAL={initial}")])
}

#[rstest]
fn running_pooled_and_new_blocks_all_get_its_values(
    #[values(STATIC, DYNAMIC, DESCRIPTORS)] model: &str,
) {
    on_one_carrier(|| {
        let (library, opened) = (library(model, 42), OnceLock::new());
        together(20, |_, meet| meet());
        for count in [10, 40, 40] {
            together(count, |index, meet| {
                meet();
                let opened = opened.get_or_init(|| library.open());
                assert_eq!(opened.call(c"swap", index as i32), 42);
                meet();
                assert_eq!(opened.call(c"swap", -1), index as i32);
            });
        }
    });
}

#[rstest]
fn a_library_takes_the_place_of_one_that_was_closed(
    #[values(STATIC, DYNAMIC, DESCRIPTORS)] model: &str,
) {
    on_one_carrier(|| {
        let libraries = [1, 2].map(|initial| (library(model, initial), initial));
        for (library, initial) in libraries.iter().cycle().take(6) {
            let opened = library.open();
            let swap = || assert_eq!(opened.call(c"swap", -1), *initial);
            swap();
            (0..3).for_each(|_| on_new_fiber(swap));
        }
    });
}

#[rstest]
fn a_library_may_be_loaded_before_the_runtime_starts(#[values(STATIC, DYNAMIC)] model: &str) {
    harness::in_child(&[("FIBERS_MODE", ""), ("FIBERS_CARRIERS", "1")], || {
        let opened = library(model, 42).open();
        assert_eq!(opened.call(c"swap", -1), 42);
        fibers::run(|| {
            (0..10).for_each(|_| assert_eq!(on_new_fiber(|| opened.call(c"swap", -1)), 42))
        });
    });
}

#[rstest]
fn loading_races_with_the_start_and_end_of_fibers(#[values(STATIC, DYNAMIC)] model: &str) {
    with_carriers(3, || {
        let (library, is_over) = (library(model, 42), AtomicBool::new(false));
        together(3, |index, _| {
            while index > 0 && !is_over.load(SeqCst) {
                together(20, |_, meet| meet());
            }
            for _ in (0..100).filter(|_| index == 0) {
                let opened = library.open();
                together(10, |_, meet| assert_eq!((opened.call(c"swap", -1), meet()).0, 42));
            }
            is_over.store(true, SeqCst);
        });
    });
}

/// The second library has no thread-locals of its own, so the loader starts no new generation.
#[test]
fn a_later_library_moves_thread_locals_into_the_block() {
    const USER: &str = "
        extern __thread int value;
        int swap(int next) { int old = value; value = next; return old; }
    ";
    on_one_carrier(|| {
        let owner = Library::compile("__thread int value = 42;", &[]);
        let user = Library::compile(USER, &[STATIC, "-Wl,--no-as-needed", owner.path()]);
        let _owner = owner.open();
        (0..3).for_each(|_| on_new_fiber(|| ()));
        let user = user.open();
        (0..3).for_each(|_| assert_eq!(on_new_fiber(|| user.call(c"swap", -1)), 42));
    });
}

#[rstest]
fn fibers_end_while_the_loader_holds_its_lock(#[values(STATIC, DYNAMIC)] model: &str) {
    /// The loader calls `choose` under its lock, on AArch64 twice.
    const HOLDER: &str = "
        static void chosen(void) {}
        static void *choose(void) {
            if (*(volatile int *)GATE == 0) *(volatile int *)GATE = 1;
            while (*(volatile int *)GATE == 1) {}
            return chosen;
        }
        static void indirect(void) __attribute__((ifunc(\"choose\")));
        void (*pointer)(void) = indirect;
    ";
    static GATE: AtomicU32 = AtomicU32::new(0);
    let body = || {
        let holder = Library::compile(HOLDER, &[&format!("-DGATE={:p}", &GATE)]);
        let opened = library(model, 42).open();
        let swap = opened.function(c"swap");
        let use_blocks = || (0..10).for_each(|_| assert_eq!(on_new_fiber(|| swap(-1)), 42));
        use_blocks();
        let loader = std::thread::spawn(move || holder.open());
        while GATE.load(SeqCst) == 0 {
            use_blocks();
        }
        use_blocks();
        GATE.store(2, SeqCst);
        loader.join().unwrap();
    };
    // A new thread takes that lock, and so does a new block. So the carrier must not be replaced.
    let settings =
        [("FIBERS_MODE", "isolated"), ("FIBERS_CARRIERS", "1"), ("FIBERS_MAX_THREADS", "0")];
    harness::in_child(&settings, || {
        if harness::has_fibers() {
            fibers::run(body);
        }
    });
}

/// C++ registers the destructors of `thread_local` objects this way, which also pins the library.
#[test]
fn a_destructor_from_a_library_runs_when_the_fiber_ends() {
    const SOURCE: &str = "
        extern void *__dso_handle;
        int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
        static int total;
        static __thread int value;
        static void add(void *at) { total += *(int *)at; }
        int add_at_end(int n) { value = n; return __cxa_thread_atexit_impl(add, &value, &__dso_handle); }
        int get_total(int unused) { return total; }
    ";
    on_one_carrier(|| {
        let opened = Library::compile(SOURCE, &[]).open();
        for round in 1..=10 {
            assert_eq!(on_new_fiber(|| opened.call(c"add_at_end", 3)), 0);
            assert_eq!(opened.call(c"get_total", 0), 3 * round);
        }
    });
}
