use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rstest::rstest;

use super::check;
use super::lib::fs::{File, TryLockError};
use super::lib::thread;
use crate::support::scratch;

#[test]
fn shared_locks_exclude_only_exclusive_ones() {
    check(|| {
        let (_directory, path) = scratch();
        let [first, second] = [(); 2].map(|()| File::create(&path).unwrap());
        first.lock_shared().unwrap();
        second.try_lock_shared().unwrap();
        second.unlock().unwrap();
        assert!(matches!(second.try_lock(), Err(TryLockError::WouldBlock)));
        first.lock().unwrap();
        assert!(matches!(second.try_lock_shared(), Err(TryLockError::WouldBlock)));
        first.unlock().unwrap();
        second.try_lock().unwrap();
    });
}

#[test]
fn one_thread_at_a_time_holds_the_lock() {
    check(|| {
        let ((_directory, path), is_held) = (scratch(), AtomicBool::new(false));
        thread::scope(|scope| {
            for _ in 0..50 {
                scope.spawn(|| {
                    let file = File::create(&path).unwrap();
                    file.lock().unwrap();
                    assert!(!is_held.swap(true, SeqCst));
                    thread::sleep(Duration::from_micros(100));
                    is_held.store(false, SeqCst);
                });
            }
        });
    });
}

#[test]
fn a_reader_passes_a_waiting_writer() {
    check(|| {
        let (_directory, path) = scratch();
        let [holder, writer, reader] = [(); 3].map(|()| File::create(&path).unwrap());
        holder.lock_shared().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| writer.lock().unwrap());
            thread::sleep(Duration::from_millis(5));
            reader.lock_shared().unwrap();
            reader.unlock().unwrap();
            holder.unlock().unwrap();
        });
    });
}

#[test]
fn readers_may_all_upgrade_at_once() {
    check(|| {
        let (_directory, path) = scratch();
        let readers = [(); 4].map(|()| File::create(&path).unwrap());
        readers.iter().for_each(|reader| reader.lock_shared().unwrap());
        thread::scope(|scope| {
            for reader in readers {
                scope.spawn(move || reader.lock().unwrap());
            }
        });
    });
}

#[rstest]
fn waiters_on_one_handle_get_the_lock_together(#[values(false, true)] is_cloned: bool) {
    check(move || {
        let (_directory, path) = scratch();
        let [holder, common, other] = [(); 3].map(|()| File::create(&path).unwrap());
        let clone = is_cloned.then(|| common.try_clone().unwrap());
        holder.lock().unwrap();
        thread::scope(|scope| {
            let first = scope.spawn(|| common.lock().unwrap());
            scope.spawn(move || other.lock().unwrap());
            let second = scope.spawn(|| clone.as_ref().unwrap_or(&common).lock().unwrap());
            thread::sleep(Duration::from_millis(5));
            holder.unlock().unwrap();
            first.join().and(second.join()).unwrap();
            common.unlock().unwrap();
        });
    });
}
