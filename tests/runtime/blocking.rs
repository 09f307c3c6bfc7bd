//! `blocking` behaves as a direct call, on another thread.

use std::cell::Cell;
use std::panic;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use errno::{Errno, errno, set_errno};
use fibers::sync::mpsc;
use fibers::{blocking, is_fiber, thread};
use harness::{child_output, in_child, is_pinned, off_and_on_fiber, on_fiber, recurse_through};

use crate::support::{block_together, on_fibers};

#[test]
fn it_takes_what_is_neither_send_nor_static() {
    off_and_on_fiber(|| {
        let shared = Rc::new(Cell::new(1));
        let copy = blocking(|| Rc::clone(&shared));
        blocking(|| copy.set(2));
        assert_eq!(shared.get(), 2);

        let pointer = c"four".as_ptr();
        // SAFETY: it points to a C string.
        assert_eq!(blocking(|| unsafe { std::ffi::CStr::from_ptr(pointer) }.count_bytes()), 4);
    });
}

#[test]
fn errno_goes_in_and_comes_out() {
    on_fiber(|| {
        let codes = AtomicUsize::new(1000);
        on_fibers(50, move || {
            for _ in 0..20 {
                let code = codes.fetch_add(2, SeqCst) as i32;
                set_errno(Errno(code));
                let inside = blocking(|| (errno(), set_errno(Errno(code + 1))).0);
                assert_eq!((inside, errno()), (Errno(code), Errno(code + 1)));
            }
        });
    });
}

#[test]
fn it_has_the_identity_and_thread_locals_of_its_caller() {
    thread_local!(static MARK: Cell<u8> = const { Cell::new(0) });

    off_and_on_fiber(|| {
        assert_eq!(blocking(|| thread::current().id()), thread::current().id());
        if !is_pinned() {
            MARK.set(1);
            assert_eq!((blocking(|| MARK.replace(2)), MARK.get()), (1, 2));
            assert_eq!(blocking(|| std::thread::current().id()), std::thread::current().id());
        }
    });
}

#[test]
fn it_may_print_while_its_caller_holds_stdout() {
    if is_pinned() {
        return;
    }
    let output = child_output(&[], || {
        fibers::run(|| {
            let _held = std::io::stdout().lock();
            blocking(|| println!("from the pool"));
        });
    });
    assert!(String::from_utf8_lossy(&output.stdout).contains("from the pool\n"), "{output:?}");
}

#[test]
fn a_panic_is_passed_on() {
    off_and_on_fiber(|| {
        let was_fiber = is_fiber();
        let payload = panic::catch_unwind(|| blocking(|| panic::panic_any(7u8))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&7u8));
        assert_eq!((thread::panicking(), is_fiber(), blocking(|| 1)), (false, was_fiber, 1));
    });
}

#[test]
fn it_works_in_a_destructor_during_a_panic() {
    struct Flushes(mpsc::Sender<u8>);

    impl Drop for Flushes {
        fn drop(&mut self) {
            self.0.send(blocking(|| 7)).unwrap();
        }
    }

    in_child(&[], || {
        let (send, receive) = mpsc::channel();
        let fiber = fibers::spawn(|| {
            let _guard = Flushes(send);
            panic!("with work left");
        });
        assert!(fiber.join().is_err());
        assert_eq!(receive.recv(), Ok(7));
    });
}

#[test]
fn it_nests_and_may_wait_for_fibers() {
    off_and_on_fiber(|| {
        blocking(|| {
            assert!(!is_fiber());
            assert_eq!(blocking(|| blocking(|| 1)), 1);
            assert_eq!(fibers::run(|| blocking(|| 2)), 2);
            assert_eq!(fibers::spawn(|| 3).join().unwrap(), 3);
            fibers::sleep(Duration::from_millis(1));
            fibers::yield_now();
        });
    });
}

#[test]
fn it_shares_the_park_token_of_its_caller() {
    off_and_on_fiber(|| {
        thread::current().unpark();
        blocking(thread::park);
        blocking(|| thread::current().unpark());
        thread::park();
        let us = thread::current();
        blocking(|| (fibers::spawn(move || us.unpark()), thread::park()));
    });
}

#[test]
fn it_has_the_stack_of_a_main_thread() {
    if harness::has_fibers() {
        on_fiber(|| on_fibers(1, || blocking(|| recurse_through(7 << 20))));
    }
}

#[test]
fn the_carrier_goes_on_meanwhile() {
    // The pool's one thread leaves none to replace a stuck carrier.
    in_child(&[("FIBERS_CARRIERS", "1"), ("FIBERS_MAX_THREADS", "1")], || {
        let ((arrive, arrival), (go, start)) = (mpsc::channel(), std::sync::mpsc::channel());
        let waiter = fibers::spawn(move || blocking(|| (arrive.send(()), start.recv()).1));
        fibers::run(move || arrival.recv().map(|()| go.send(7))).unwrap().unwrap();
        assert_eq!(waiter.join().unwrap(), Ok(7));
    });
}

#[test]
fn one_pool_thread_serves_every_carrier() {
    const FIBERS: usize = 32;

    in_child(&[("FIBERS_CARRIERS", "4"), ("FIBERS_MAX_THREADS", "1")], || {
        let satisfied = AtomicUsize::new(0);
        // No fiber stops until all have had their calls, so no queue of jobs runs dry by itself.
        on_fibers(FIBERS, move || {
            for calls in (0..).take_while(|_| satisfied.load(SeqCst) < FIBERS) {
                if calls == 0 {
                    // Long enough to spread the fibers over the carriers.
                    let start = Instant::now();
                    while start.elapsed() < Duration::from_micros(500) {}
                }
                blocking(|| std::thread::sleep(Duration::from_micros(50)));
                satisfied.fetch_add(usize::from(calls == 20), SeqCst);
            }
        });
    });
}

#[test]
fn the_pool_grows_for_jobs_that_wait_on_each_other() {
    in_child(&[("FIBERS_CARRIERS", "1")], || block_together(200, |wait| blocking(wait)));
}

#[test]
fn the_pool_grows_for_jobs_that_spin_on_each_other() {
    in_child(&[("FIBERS_CARRIERS", "1")], || {
        let arrived = AtomicUsize::new(0);
        on_fibers(6, move || {
            blocking(|| {
                arrived.fetch_add(1, SeqCst);
                while arrived.load(SeqCst) < 6 {
                    std::hint::spin_loop();
                }
            });
        });
    });
}
