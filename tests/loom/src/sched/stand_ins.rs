//! The least that the library's files need of the modules that are not modelled.

#![allow(private_interfaces)]

pub(super) mod runtime {
    use std::collections::VecDeque;
    use std::io;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
    use std::sync::{Arc, Mutex};

    use crate::sched::lane::Lane;
    use crate::sched::run_queue::Remote;
    use crate::sched::task::Runnable;

    pub(crate) struct Runtime {
        pub(crate) lanes: &'static [Lane],
        pub(crate) injector: Injector,
        pub(crate) carriers: Carriers,
        pub(crate) on_idle: Option<fn()>,
    }

    impl Runtime {
        pub(crate) fn is_pinned(&self) -> bool {
            false
        }
    }

    /// A queue that promises only release and acquire, which is less than crossbeam's gives.
    #[derive(Default)]
    pub(crate) struct Injector {
        length: AtomicUsize,
        fibers: Mutex<VecDeque<Runnable>>,
    }

    impl Injector {
        pub(crate) fn push(&self, fiber: Runnable) {
            self.length.fetch_add(1, Release);
            self.fibers.lock().unwrap().push_back(fiber);
        }

        pub(crate) fn steal(&self) -> Option<Runnable> {
            self.length.fetch_update(AcqRel, Acquire, |length| length.checked_sub(1)).ok()?;
            self.fibers.lock().unwrap().pop_front()
        }

        pub(crate) fn len(&self) -> usize {
            self.length.load(Acquire)
        }

        pub(crate) fn is_empty(&self) -> bool {
            self.len() == 0
        }
    }

    pub(crate) struct Carriers;

    impl Carriers {
        pub(crate) fn enrol(&self, _: &Arc<Remote>) {}
        pub(crate) fn retire(&self, _: &Arc<Remote>) {}
    }

    pub(crate) struct Started;

    impl Started {
        pub(crate) fn start(self) -> io::Result<()> {
            Ok(())
        }
    }

    pub(crate) fn get() -> io::Result<Started> {
        Ok(Started)
    }

    pub(crate) fn is_forked() -> bool {
        false
    }
}

pub(super) mod run_queue {
    use std::cell::RefCell;
    use std::collections::VecDeque;
    use std::iter;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, AtomicU64};

    use crate::sched::idle::Bed;
    use crate::sched::lane::Lane;
    use crate::sched::task::Runnable;

    #[derive(Default)]
    pub(crate) struct Remote {
        pub(crate) is_replaced: AtomicBool,
        pub(crate) running: AtomicU64,
        pub(crate) turns: core::cell::Cell<u64>,
        pub(crate) bed: Arc<Bed>,
    }

    // SAFETY: only its own carrier touches `turns`.
    unsafe impl Sync for Remote {}

    impl Remote {
        pub(crate) fn steal_all(&self) -> impl Iterator<Item = Runnable> {
            iter::empty()
        }
    }

    pub(crate) fn settled(steal: impl Fn() -> Option<Runnable>) -> Option<Runnable> {
        steal()
    }

    /// A queue of the carrier's own, which nobody steals from, and then the lane's backlog.
    pub(crate) struct RunQueue {
        pub(crate) remote: Arc<Remote>,
        pub(crate) lane: &'static Lane,
        own: RefCell<VecDeque<Runnable>>,
    }

    impl RunQueue {
        pub(crate) fn new(lane: &'static Lane) -> Self {
            Self { remote: Arc::default(), lane, own: RefCell::default() }
        }

        pub(crate) fn len(&self) -> usize {
            self.own.borrow().len() + self.lane.backlog_length()
        }

        pub(crate) fn is_empty(&self) -> bool {
            self.len() == 0
        }

        pub(crate) fn push(&self, fiber: Runnable) {
            self.own.borrow_mut().push_back(fiber);
        }

        pub(crate) fn push_to_backlog(&self, fiber: Runnable) {
            self.lane.with_backlog(|backlog| backlog.push_back(fiber));
        }

        pub(crate) fn pop(&self) -> Option<Runnable> {
            self.remote.turns.update(|turns| turns + 1);
            let own = self.own.borrow_mut().pop_front();
            if own.is_some() || self.lane.backlog_length() == 0 {
                return own;
            }
            self.lane.with_backlog(VecDeque::pop_front)
        }

        pub(crate) fn hand_over(&self) {
            self.lane.send(self.own.take());
        }
    }
}

pub(super) mod steal {
    use crate::sched::carrier::Carrier;

    pub(crate) enum Theft {
        Done,
        Premature,
        NothingQueued,
    }

    #[derive(Default)]
    pub(crate) struct Thief {}

    impl Thief {
        pub(crate) fn review(&mut self, _: &Carrier) {}

        pub(crate) fn settle_bet(&mut self, _: u64) {}

        pub(crate) fn attempt(&mut self, _: &Carrier) -> Theft {
            Theft::NothingQueued
        }
    }

    pub(crate) fn others_have_work(_: &Carrier) -> bool {
        false
    }
}

pub(super) mod monitor {
    use std::execution::{block, unblock};

    static MONITOR: u8 = 0;

    pub(crate) fn notice_activity() {
        unblock(&MONITOR);
    }

    pub(crate) fn wait_for_activity() {
        block(&MONITOR);
    }
}

pub(super) mod stacks {
    pub(crate) struct Class;

    /// A carrier's cache, of stacks or of tasks, that never holds anything.
    pub(crate) struct Shelves;

    impl Shelves {
        pub(crate) fn clear(&self) {}

        pub(crate) fn is_empty(&self) -> bool {
            true
        }

        pub(crate) fn has_stacks(&self) -> bool {
            false
        }
    }
}

pub(super) mod registry {
    use std::ptr::NonNull;

    use crate::sched::lane::Lane;
    use crate::sched::task::{Task, TaskRef};

    #[derive(Default)]
    pub(crate) struct List;

    impl List {
        pub(crate) fn insert(&mut self, _: &TaskRef, _: &Lane) {}
    }

    pub(crate) struct Entry;

    impl Entry {
        pub(crate) fn new() -> Self {
            Self
        }
    }

    pub(crate) unsafe fn remove_if(_: NonNull<Task>, is_last: impl Fn() -> bool) -> bool {
        is_last()
    }
}
