use fibers::fs::{self, File};
use fibers::io::{Read, Write};
use harness::assert_parks;
use rstest::rstest;

use crate::support::{make_fifo, scratch};

#[rstest]
#[cfg_attr(not(target_os = "linux"), ignore = "each waiter holds a pool thread")]
#[case::exclusive(File::lock, 1)]
#[case::shared(File::lock_shared, 1)]
#[cfg_attr(not(target_os = "linux"), ignore = "each waiter holds a pool thread")]
#[case::on_several_files(File::lock, 8)]
fn waiting_for_a_lock(#[case] lock: fn(&File) -> std::io::Result<()>, #[case] files: usize) {
    assert_parks(2000, || {
        let (directory, _) = scratch();
        let open = move |index: usize| {
            File::create(directory.path().join((index % files).to_string())).unwrap()
        };
        let holders: Vec<_> = (0..files).map(&open).collect();
        holders.iter().for_each(|holder| holder.lock().unwrap());
        (move |index| lock(&open(index)).unwrap(), move || drop(holders))
    });
}

/// Only a waiter that the kernel knows of is woken as the lock is released.
#[cfg(target_os = "linux")]
#[test]
fn the_kernel_has_a_waiter_for_each_locked_file() {
    use std::os::unix::fs::MetadataExt;

    harness::on_fiber(|| {
        let (directory, _) = scratch();
        let open = |index: usize| File::create(directory.path().join(index.to_string())).unwrap();
        fibers::thread::scope(|scope| {
            let holders: Vec<_> = (0..30).map(open).collect();
            for (index, holder) in holders.iter().enumerate() {
                holder.lock().unwrap();
                scope.spawn(move || open(index).lock().unwrap());
            }
            for holder in &holders {
                let inode = format!(":{} ", holder.metadata().unwrap().ino());
                harness::eventually(|| {
                    let locks = fs::read_to_string("/proc/locks").unwrap();
                    locks.lines().any(|line| line.contains("->") && line.contains(&inode))
                });
            }
        });
    });
}

#[test]
fn reading_a_fifo() {
    assert_parks(2000, || {
        let (_directory, path) = scratch();
        make_fifo(&path);
        let reader = File::options().read(true).write(true).open(&path).unwrap();
        let mut writer = reader.try_clone().unwrap();
        let read = move |_| (&reader).read_exact(&mut [0]).unwrap();
        (read, move || writer.write_all(&[0; 2000]).unwrap())
    });
}

#[test]
fn opening_a_fifo_leaves_the_carrier_free() {
    harness::on_one_carrier(|| {
        let (_directory, path) = scratch();
        make_fifo(&path);
        fibers::thread::scope(|scope| {
            scope.spawn(|| fs::write(&path, "met").unwrap());
            assert_eq!(fs::read_to_string(&path).unwrap(), "met");
        });
    });
}

#[rstest]
fn the_suite_passes_without(#[values("openat2", "rwf_nowait")] feature: &str) {
    harness::rerun(
        &[("FIBERS_DISABLE", feature)],
        &["on_fibers::files", "on_fibers::special", "random::", "leaves_the"],
    );
}
