//! Only one version's definitions of glibc's functions are linked, and they must serve both.

use std::{mem, ptr};

/// The size of the caller's stack, which must be the one that it is on.
fn stack_size() -> usize {
    // SAFETY: the attributes are read only after they are filled in.
    unsafe {
        let (mut attributes, mut start, mut size) = (mem::zeroed(), ptr::null_mut(), 0);
        assert_eq!(libc::pthread_getattr_np(libc::pthread_self(), &mut attributes), 0);
        libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
        assert!((&raw const size).addr().wrapping_sub(start.addr()) < size);
        size
    }
}

fn main() {
    let sizes = [old::spawn(stack_size).join().unwrap(), new::spawn(stack_size).join().unwrap()];
    assert!(sizes.iter().all(|size| (256 << 10..512 << 10).contains(size)), "{sizes:?}");
    old::run(|| old::blocking(stack_size));
    new::run(|| new::blocking(stack_size));
    old::run(|| new::run(|| old::run(stack_size)));
    // Every thread gets a signal for this, whichever version's fiber it runs.
    // SAFETY: the calls take only integers.
    assert_eq!(old::run(|| new::run(|| unsafe { libc::setuid(libc::getuid()) })), 0);
    println!("{:?} beside {:?}", old::runtime::mode(), new::runtime::mode());
}
