//! Memory for tasks. A carrier keeps what its tasks free, since a burst of spawns and joins is far
//! larger than an allocator's per-thread cache.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::hint;

use std::ptr::NonNull;

use crate::sched::local;

/// The alignment of the blocks that are kept. Their sizes are multiples of it.
const GRAIN: usize = 8;
const LARGEST: usize = 512;
/// The bytes that a carrier may keep.
const BUDGET: usize = 4 << 20;
/// glibc grows a thread's heap one page at a time, by a system call, unless it is asked for more.
const STRIDE: usize = 96 << 10;

/// A free block holds the address of the next one.
type Link = Option<NonNull<u8>>;

pub(in crate::sched) struct Recycler {
    /// A list of blocks from the global allocator, for each size.
    lists: [Cell<Link>; LARGEST / GRAIN + 1],
    bytes: Cell<usize>,
    newly_allocated: Cell<usize>,
}

/// The layout of `T`, and the list for its blocks if there is one.
#[inline]
fn class_of<T>() -> (Layout, Option<usize>) {
    let layout = Layout::new::<T>();
    let is_recycled = layout.align() == GRAIN && layout.size() <= LARGEST;
    (layout, is_recycled.then_some(layout.size() / GRAIN))
}

/// Puts the result of `make`, which is not zero-sized, on the heap. It is built in place.
#[inline(always)]
pub(in crate::sched) fn allocate<T>(make: impl FnOnce() -> T) -> NonNull<T> {
    let (layout, list) = class_of::<T>();
    let recycled =
        list.zip(local::carrier()).and_then(|(list, carrier)| carrier.recycler.pop(list));
    // SAFETY: the layout has a size, and the block is ours, with that layout.
    unsafe {
        let block = recycled.or_else(|| NonNull::new(alloc::alloc(layout)));
        let block = block.unwrap_or_else(|| alloc::handle_alloc_error(layout)).cast();
        block.write(make());
        block
    }
}

/// # Safety
/// `block` came from `allocate`, and is not used again.
#[inline]
pub(in crate::sched) unsafe fn free<T>(block: NonNull<T>) {
    let (layout, list) = class_of::<T>();
    // SAFETY: the block is ours, and has this layout, which is also that of its list.
    unsafe {
        block.drop_in_place();
        match list.zip(local::carrier()) {
            Some((list, carrier)) if carrier.recycler.bytes.get() < BUDGET => {
                carrier.recycler.push(list, block.cast())
            }
            _ => alloc::dealloc(block.as_ptr().cast(), layout),
        }
    }
}

impl Recycler {
    pub(in crate::sched) const fn new() -> Self {
        Self {
            lists: [const { Cell::new(None) }; _],
            bytes: Cell::new(0),
            newly_allocated: Cell::new(0),
        }
    }

    #[inline]
    fn pop(&self, list: usize) -> Link {
        let Some(block) = self.lists[list].get() else {
            self.note_miss(list * GRAIN);
            return None;
        };
        // SAFETY: `push` wrote the link.
        self.lists[list].set(unsafe { block.cast::<Link>().read() });
        self.bytes.set(self.bytes.get() - list * GRAIN);
        Some(block)
    }

    fn note_miss(&self, size: usize) {
        let total = self.newly_allocated.get() + size;
        self.newly_allocated.set(total % STRIDE);
        if total >= STRIDE {
            let mut room = Vec::<u8>::new();
            let _ = room.try_reserve(STRIDE);
            hint::black_box(room);
        }
    }

    /// # Safety
    /// `block` is free, and has the list's layout.
    #[inline]
    unsafe fn push(&self, list: usize, block: NonNull<u8>) {
        // SAFETY: the block has room for a link.
        unsafe { block.cast::<Link>().write(self.lists[list].replace(Some(block))) };
        self.bytes.set(self.bytes.get() + list * GRAIN);
    }

    pub(in crate::sched) fn is_empty(&self) -> bool {
        self.bytes.get() == 0
    }

    pub(in crate::sched) fn clear(&self) {
        for list in 0..self.lists.len() {
            while self.lists[list].get().is_some()
                && let Some(block) = self.pop(list)
            {
                // SAFETY: the blocks of a list were allocated with this layout.
                unsafe {
                    alloc::dealloc(
                        block.as_ptr(),
                        Layout::from_size_align_unchecked(list * GRAIN, GRAIN),
                    )
                };
            }
        }
    }
}
