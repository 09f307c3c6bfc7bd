//! Pools of stacks: a depot for each size, and a shelf of each size on every carrier.
//!
//! A spawn takes a *promise* of a stack, which is where running out of address space shows. The
//! first run trades the promise for a stack. Each stack on a shelf has used up a promise too, so
//! a depot always holds enough for the promises that are out.

use std::cell::RefCell;
use std::io;
use std::num::NonZeroU8;
use std::ops::Range;

use super::runtime::Runtime;
use crate::sys::stack::Stack;
use crate::sys::{Mutex, memory};

/// A stack size: a power of two, kept as its exponent.
#[derive(Clone, Copy)]
pub(super) struct Class(NonZeroU8);

impl Class {
    /// 64 KiB leaves room for a panic to print its backtrace.
    pub(super) const SMALLEST: u32 = 16;
    const LARGEST: u32 = if usize::BITS == 64 { 44 } else { 30 };
    const COUNT: usize = (Self::LARGEST - Self::SMALLEST + 1) as usize;

    #[inline]
    pub(super) fn holding(size: usize) -> io::Result<Self> {
        let exponent = usize::BITS - (size.max(1 << Self::SMALLEST) - 1).leading_zeros();
        let class = NonZeroU8::new(exponent as u8).filter(|_| exponent <= Self::LARGEST);
        class.map(Self).ok_or_else(|| too_large(size))
    }

    pub(super) fn size(self) -> usize {
        1 << self.0.get()
    }

    #[inline]
    fn index(self) -> usize {
        usize::from(self.0.get()) - Self::SMALLEST as usize
    }

    /// Whether carriers keep a stock. Above 8 MiB, that could use up a limit on address space.
    #[inline]
    fn is_hoarded(self) -> bool {
        self.0.get() <= 23
    }

    /// How many promises or stacks a carrier moves at a time.
    #[inline]
    fn batch(self) -> usize {
        if self.is_hoarded() { 32 } else { 1 }
    }
}

#[cold]
fn too_large(size: usize) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidInput,
        format!("a stack of {size} bytes is too large to map"),
    )
}

static DEPOTS: [Mutex<Depot>; Class::COUNT] = [const { Mutex::new(Depot::new()) }; _];

struct Depot {
    /// Stacks that have been used, the latest last.
    warm: Vec<Stack>,
    /// Runs of slots that hold no memory.
    vacant: Vec<Range<usize>>,
    /// How many of both kinds are not promised.
    unpromised: usize,
    bytes_mapped: usize,
    /// The fewest warm stacks since the last trim: that many have lain unused all the while.
    fewest_warm: usize,
}

impl Depot {
    const fn new() -> Self {
        Self {
            warm: Vec::new(),
            vacant: Vec::new(),
            unpromised: 0,
            bytes_mapped: 0,
            fewest_warm: 0,
        }
    }

    /// Makes between one and `wanted` promises.
    fn promise(&mut self, wanted: usize, class: Class, runtime: &Runtime) -> io::Result<usize> {
        const LARGEST_SLAB: usize = 1 << 30;

        if self.unpromised == 0 {
            let slot = Stack::slot_size(class.size(), runtime.blocks.as_ref());
            let slots = (self.bytes_mapped / slot).max(wanted).min(LARGEST_SLAB / slot).max(1);
            let slab = memory::reserve(slots * slot).or_else(|_| memory::reserve(slot)).map_err(
                |error| {
                    let size = class.size();
                    io::Error::new(
                        error.kind(),
                        format!("no address space for a stack of {size} bytes: {error}"),
                    )
                },
            )?;
            self.unpromised = slab.len() / slot;
            self.bytes_mapped += slab.len();
            self.vacant.push(slab);
        }
        let promised = wanted.min(self.unpromised);
        self.unpromised -= promised;
        Ok(promised)
    }

    fn take_warm(&mut self, count: usize) -> impl Iterator<Item = Stack> {
        let left = self.warm.len() - count;
        self.fewest_warm = self.fewest_warm.min(left);
        self.warm.drain(left..)
    }

    fn take_vacant(&mut self, slot: usize) -> Range<usize> {
        let run = self.vacant.last_mut().expect("a promise is backed by a slot");
        run.end -= slot;
        let taken = run.end..run.end + slot;
        self.vacant.pop_if(|run| run.start == run.end);
        taken
    }

    fn give_back(&mut self, stacks: impl ExactSizeIterator<Item = Stack>) {
        self.unpromised += stacks.len();
        self.warm.extend(stacks);
    }
}

/// Takes a promise, for a caller that has no shelves.
pub(super) fn reserve_one(class: Class, runtime: &Runtime) -> io::Result<()> {
    promise(1, class, runtime).map(drop)
}

#[cold]
fn promise(wanted: usize, class: Class, runtime: &Runtime) -> io::Result<usize> {
    DEPOTS[class.index()].lock().promise(wanted, class, runtime)
}

#[derive(Default)]
struct Shelf {
    promises: usize,
    stacks: Vec<Stack>,
}

/// One carrier's stock.
pub(super) struct Shelves {
    runtime: &'static Runtime,
    by_class: RefCell<[Shelf; Class::COUNT]>,
}

impl Shelves {
    pub(super) fn new(runtime: &'static Runtime) -> Self {
        Self { runtime, by_class: RefCell::default() }
    }

    /// Takes a promise, for a fiber to hold until its first run.
    #[inline]
    pub(super) fn reserve(&self, class: Class) -> io::Result<()> {
        let shelf = &mut self.by_class.borrow_mut()[class.index()];
        if shelf.promises == 0 {
            shelf.promises = promise(class.batch(), class, self.runtime)?;
        }
        shelf.promises -= 1;
        Ok(())
    }

    /// Trades a promise for a stack, if one is at hand. It neither allocates nor takes a lock.
    #[inline]
    pub(super) fn try_take(&self, class: Class) -> Option<Stack> {
        let shelf = &mut self.by_class.borrow_mut()[class.index()];
        shelf.stacks.pop().inspect(|_| shelf.promises += 1)
    }

    /// Trades a promise for a stack.
    pub(super) fn take(&self, class: Class) -> Stack {
        if let Some(stack) = self.try_take(class) {
            return stack;
        }
        let mut depot = DEPOTS[class.index()].lock();
        if let Some(others) = depot.warm.len().checked_sub(1) {
            let spare = others.min(depot.unpromised).min(class.batch() - 1);
            depot.unpromised -= spare;
            let stacks = &mut self.by_class.borrow_mut()[class.index()].stacks;
            stacks.extend(depot.take_warm(spare + 1));
            return stacks.pop().expect("one was just added");
        }
        let blocks = self.runtime.blocks.as_ref();
        let slot = depot.take_vacant(Stack::slot_size(class.size(), blocks));
        drop(depot);
        // SAFETY: a vacant slot is zeroed, and was only the depot's.
        unsafe { Stack::new(slot, blocks) }
    }

    /// Takes back the stack of a fiber that has ended, with its TLS block reset.
    #[inline]
    pub(super) fn put(&self, class: Class, stack: Stack) {
        let shelf = &mut self.by_class.borrow_mut()[class.index()];
        shelf.stacks.push(stack);
        let batch = if class.is_hoarded() { class.batch() } else { 0 };
        if shelf.stacks.len() >= 2 * batch || shelf.promises > 2 * batch {
            let (stacks, promises) =
                (shelf.stacks.len().saturating_sub(batch), shelf.promises.saturating_sub(batch));
            shelf.shed(class.index(), stacks, promises);
        }
    }

    pub(super) fn has_stacks(&self) -> bool {
        self.by_class.borrow().iter().any(|shelf| !shelf.stacks.is_empty())
    }

    /// Returns everything to the depots, where what stays unused is trimmed.
    pub(super) fn clear(&self) {
        for (index, shelf) in self.by_class.borrow_mut().iter_mut().enumerate() {
            if shelf.promises + shelf.stacks.len() > 0 {
                shelf.shed(index, shelf.stacks.len(), shelf.promises);
            }
        }
    }
}

impl Shelf {
    #[cold]
    fn shed(&mut self, index: usize, stacks: usize, promises: usize) {
        let mut depot = DEPOTS[index].lock();
        depot.give_back(self.stacks.drain(..stacks));
        depot.unpromised += promises;
        self.promises -= promises;
    }
}

pub(super) fn reserved_bytes() -> usize {
    DEPOTS.iter().map(|depot| depot.lock().bytes_mapped).sum()
}

/// Whether a later `trim` may find something to give back.
pub(super) fn any_warm() -> bool {
    DEPOTS.iter().any(|depot| !depot.lock().warm.is_empty())
}

/// Gives back the memory of the stacks that nothing has needed since the last call.
pub(super) fn trim() {
    /// So many fibers also leave a heap worth trimming.
    const SPIKE: usize = 1000;

    let mut trimmed = 0;
    for depot in &DEPOTS {
        let cold: Vec<Stack> = {
            let depot = &mut *depot.lock();
            let count = depot.fewest_warm.min(depot.unpromised);
            depot.unpromised -= count;
            depot.fewest_warm = depot.warm.len() - count;
            let cold = depot.warm.drain(..count).collect();
            depot.warm.shrink_to(2 * depot.warm.len());
            cold
        };
        let Some(slot) = cold.first().map(Stack::slot_length) else { continue };
        trimmed += cold.len();
        // SAFETY: stacks in a depot have no fibers.
        let runs = unsafe { Stack::discard_all(cold) };
        let mut depot = depot.lock();
        depot.unpromised += runs.iter().map(|run| run.len() / slot).sum::<usize>();
        depot.vacant.extend(runs);
    }
    if trimmed >= SPIKE {
        memory::trim_heap();
    }
}

/// Whether the next `trim` will take a while.
pub(super) fn many_are_cold() -> bool {
    DEPOTS.iter().map(|depot| depot.lock().fewest_warm).sum::<usize>() > 128
}
