//! A carrier is an OS thread that runs fibers. This is the part that runs on their stacks:
//! leaving one fiber for the next, and making others ready. `drive` is the part in between.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;
use std::{process, thread};

use super::blocking::{Job, Loan};
use super::lane::Lane;
use super::pacer::Pacer;
use super::run_queue::RunQueue;
use super::runtime::{self, Runtime};
use super::stacks::Shelves;
use super::task::memory::Recycler;
use super::task::{ANYWHERE, Runnable, Task, TaskRef};
use super::wakeup::Wakeup;
use super::{Outcome, idle, join, local, pool, spin_lock};
use crate::sys::context::Context;
use crate::sys::stack::Stack;
use crate::sys::tls::ThreadPointer;
use crate::sys::{self, Direct};

pub(super) struct Carrier {
    pub(super) runtime: &'static Runtime,
    pub(super) queue: RunQueue,
    /// The thread's own stack and thread-locals, where `drive` runs.
    pub(super) context: Context,
    /// The fiber that has just switched away, for the other side of the switch to settle.
    departed: Cell<Option<(NonNull<Task>, Leave)>>,
    /// The fiber that the latest switch went to, for a new one to learn who it is.
    admitted: Cell<NonNull<Task>>,
    /// A fiber that was chosen to run next, but needs more than a fiber's stack should do for it.
    pub(super) chosen: Cell<Option<Runnable>>,
    /// A lane that takes the timers of our sleepers for now, since it wakes often enough anyway.
    pub(super) host: Cell<Option<&'static Lane>>,
    pub(super) pacer: Pacer,
    pub(super) ids: Cell<(u64, u64)>,
    pub(super) stacks: Shelves,
    pub(super) recycler: Recycler,
}

/// Why a fiber leaves its stack.
#[derive(Clone, Copy)]
pub(super) enum Leave {
    Yield,
    /// It has begun a wait.
    Park,
    /// It has begun a wait, which the pool ends after running this job.
    Offload(NonNull<Job>),
    Exit,
}

/// The calling fiber and its carrier. Suspending uses it up, since the carrier may change.
pub(super) struct Running {
    pub(super) fiber: NonNull<Task>,
    pub(super) carrier: &'static Carrier,
}

impl Running {
    #[inline]
    pub(super) fn task<'a>(&self) -> &'a Task {
        // SAFETY: the fiber is the caller, so it outlives any borrow on its stack.
        unsafe { self.fiber.as_ref() }
    }

    /// Switches straight to `next` if it can, and otherwise to the carrier's own context.
    #[inline(always)]
    pub(super) fn suspend(self, leave: Leave, next: Option<Runnable>) {
        let (task, carrier) = (self.task(), self.carrier);
        carrier.departed.set(Some((self.fiber, leave)));
        let destination = match next {
            Some(next) if carrier.try_prepare(&next) => carrier.admit(next),
            next => {
                carrier.chosen.set(next);
                carrier.queue.remote.running.store(0, Relaxed);
                &carrier.context
            }
        };
        // SAFETY: the destination is ours and free, and nothing resumes us before it has settled us.
        // Whoever does resume us passes its carrier.
        unsafe {
            arrive(task.context.switch(destination, ptr::from_ref(carrier).cast()), self.fiber)
        };
    }
}

/// The first thing that a fiber does after each switch to it.
///
/// # Safety
/// `message` is the carrier of this thread.
#[inline(always)]
unsafe fn arrive(message: *const (), fiber: NonNull<Task>) {
    // SAFETY: a carrier outlives the fibers' turns on it.
    let carrier = unsafe { &*message.cast::<Carrier>() };
    local::set(Some(carrier), Some(fiber));
    carrier.settle();
}

/// Where every fiber starts.
unsafe extern "C" fn fiber_main(message: *const ()) -> ! {
    // SAFETY: each switch passes the carrier, which names the fiber that it admitted. This is that
    // fiber's one run, on its own block, and what follows `finish` does not allocate.
    unsafe {
        let fiber = (*message.cast::<Carrier>()).admitted.get();
        let stack = fiber.as_ref().stack();
        let tls = stack.and_then(Stack::tls);
        if let Some((stack, (blocks, _))) = stack.zip(tls) {
            blocks.begin(stack.bounds());
        }
        arrive(message, fiber);
        (fiber.as_ref().shape.run)(fiber);
        if let Some((blocks, block)) = tls {
            blocks.finish(block);
        }
    }
    // In the child of a `fork` this fiber is the process.
    let Some(running) = local::running() else { process::exit(0) };
    let next = running.carrier.heir_of(&running);
    running.suspend(Leave::Exit, next);
    unreachable!("a fiber was resumed after its end")
}

impl Carrier {
    pub(super) fn new(
        runtime: &'static Runtime,
        lane: &'static Lane,
        own: Option<ThreadPointer>,
    ) -> Self {
        Self {
            runtime,
            queue: RunQueue::new(lane),
            context: Context::new(own),
            departed: Cell::new(None),
            admitted: Cell::new(NonNull::dangling()),
            chosen: Cell::new(None),
            host: Cell::new(None),
            pacer: Pacer::new(),
            ids: Cell::new((0, 0)),
            stacks: Shelves::new(runtime),
            recycler: Recycler::new(),
        }
    }

    /// From the carrier's own context, runs `fiber` and those that it switches to.
    pub(super) fn run(&self, fiber: Runnable) {
        match fiber.stack() {
            Some(stack) if spin_lock::wait_briefly(|| fiber.occupancy.is_free()) => {
                stack.claim_guard()
            }
            Some(_) => {
                self.pacer.has_chores.set(true);
                return self.queue.push(fiber);
            }
            // A dump reads nothing of a new fiber. If it were queued again, a thief could take it
            // from a pinned caller's lane, and `heir_of` would resume that caller there.
            None => self.bind(&fiber, self.stacks.take(class_of(&fiber))).claim_guard(),
        }
        // SAFETY: we own the fiber, and only this thread ever resumes the carrier's context.
        unsafe { self.context.switch(self.admit(fiber), ptr::from_ref(self).cast()) };
        local::set(local::carrier(), None);
        self.settle();
    }

    /// The fiber to switch to, or `None` if the carrier's own context is wanted.
    #[inline]
    pub(super) fn successor(&self) -> Option<Runnable> {
        if self.may_go_on() { self.pick() } else { None }
    }

    #[inline]
    pub(super) fn pick(&self) -> Option<Runnable> {
        if let Some(next) = self.queue.remote.take_next() {
            if !self.pacer.streak_is_over.take() {
                return Some(next);
            }
            self.queue.push(next);
        }
        self.pacer.streak_is_over.set(false);
        self.pop()
    }

    #[inline]
    fn pop(&self) -> Option<Runnable> {
        self.queue.pop(self.runtime.is_pinned(), |fiber| self.prefetch(fiber))
    }

    /// Fetching for a whole batch of fibers at once overlaps the misses.
    #[inline]
    fn prefetch(&self, fiber: &Runnable) {
        // What a switch uses of a task may straddle two cache lines.
        sys::prefetch(&fiber.id);
        if fiber.occupancy.is_vacant() {
            let running = local::running().map_or(&self.context, |running| &running.task().context);
            fiber.context.prefetch(running, local::address());
        }
    }

    /// The successor of a fiber that has ended, found without allocating.
    #[inline]
    fn heir_of(&self, ended: &Running) -> Option<Runnable> {
        if !self.may_go_on() {
            return None;
        }
        // SAFETY: a caller waits for nothing else. It ran on this lane if pinned.
        let caller =
            ended.task().caller.get().and_then(|caller| unsafe { caller.claim_unrivalled() });
        if caller.is_some() {
            // SAFETY: the caller has the handle, and has not run since.
            unsafe { TaskRef::unlist_called(ended.fiber) };
        }
        caller
            .and_then(Wakeup::into_fiber)
            .or_else(|| self.queue.remote.take_next())
            .or_else(|| self.pop())
    }

    #[inline]
    pub(super) fn take_unstarted(&self, task: &TaskRef) -> Option<Runnable> {
        if self.may_go_on() { self.queue.take_unstarted(task.as_ptr()) } else { None }
    }

    /// Gets `fiber` ready for a switch, if that needs no wait, allocation or system call.
    #[inline]
    fn try_prepare(&self, fiber: &Runnable) -> bool {
        if !fiber.occupancy.is_free() {
            return false;
        }
        let stack = fiber
            .stack()
            .or_else(|| Some(self.bind(fiber, self.stacks.try_take(class_of(fiber))?)));
        stack.is_some_and(Stack::try_claim_guard)
    }

    #[inline]
    fn bind<'a>(&self, fiber: &'a Runnable, stack: Stack) -> &'a Stack {
        // SAFETY: a stack from the pool is unused.
        unsafe {
            fiber.context.prepare(stack.top(), stack.tls().map(|(_, block)| block), fiber_main)
        };
        if self.runtime.is_pinned() {
            fiber.home.set(self.queue.lane.index as u16);
        }
        fiber.replace_stack(Some(stack));
        fiber.stack().expect("it was just set")
    }

    /// Gives `fiber` over to itself, for the switch that follows.
    #[inline]
    fn admit<'a>(&self, fiber: Runnable) -> &'a Context {
        self.queue.remote.switches.add(1);
        self.queue.remote.running.store(fiber.id, Relaxed);
        self.admitted.set(fiber.as_ptr());
        fiber.occupancy.enter();
        // SAFETY: the fiber cannot end before that switch.
        &unsafe { fiber.as_ptr().as_ref() }.context
    }

    /// Lets go of the fiber that has just left, now that it is off its stack.
    #[inline]
    fn settle(&self) {
        let Some((task, leave)) = self.departed.take() else { return };
        // SAFETY: it cannot go on, and so cannot end, until it has been vacated. Unless it waits,
        // the right to run it passed to us with the switch.
        let (departed, fiber) = unsafe { (task.as_ref(), || Runnable::from_raw(task)) };
        departed.stack().inspect(|stack| stack.unclaim_guard());
        match leave {
            Leave::Park => departed.occupancy.leave(),
            Leave::Yield => {
                departed.occupancy.leave();
                self.queue.push(fiber());
                self.offer_started();
            }
            Leave::Offload(job) => {
                departed.occupancy.leave();
                // SAFETY: it has just left, for this job.
                let loan = unsafe { Loan::new(job, task) };
                pool::submit(self.runtime, self.queue.lane.index, loan, self.recent_time());
            }
            Leave::Exit => self.reap(fiber()),
        }
        self.hand_over_if_replaced();
    }

    fn reap(&self, fiber: Runnable) {
        let _direct = Direct::begin();
        let stack = fiber.replace_stack(None).expect("a fiber that ran has a stack");
        if let Some((blocks, block)) = stack.tls() {
            // SAFETY: the fiber finished its block and has left it.
            unsafe { blocks.reset(block) };
        }
        self.stacks.put(class_of(&fiber), stack);
        match fiber.caller.get() {
            // The caller inherits the fiber's own reference.
            Some(caller) => {
                // SAFETY: it waits for nothing else. If `heir_of` has claimed it, it has not run since.
                unsafe { caller.claim(Outcome::Woken) }.into_iter().for_each(Wakeup::deliver)
            }
            None => join::announce_exit(&fiber.into_ref()),
        }
    }

    /// Calls a thief for a started fiber that we have queued, unless none could take it.
    #[inline]
    fn offer_started(&self) {
        if !self.runtime.is_pinned() {
            idle::offer_queued();
        }
    }

    /// Call this after queueing a fiber, in case that was behind the back of our replacement.
    /// There is no fence: the monitor looks at our queue again, long after the flag was set.
    #[inline]
    pub(super) fn hand_over_if_replaced(&self) {
        compiler_fence(SeqCst);
        if self.is_replaced() {
            self.pacer.has_chores.set(true);
            self.queue.hand_over();
        }
    }

    #[inline]
    pub(super) fn is_replaced(&self) -> bool {
        self.queue.remote.is_replaced.load(Relaxed)
    }

    #[inline]
    pub(super) fn recent_time(&self) -> u64 {
        self.pacer.recent_time()
    }

    /// Counts a step, and returns whether the quantum allows going straight to another fiber.
    #[inline]
    fn may_go_on(&self) -> bool {
        self.pacer.step(&self.queue.remote);
        !self.pacer.has_chores.get()
    }
}

#[inline]
fn class_of(fiber: &Task) -> super::stacks::Class {
    fiber.class.expect("only fibers are run")
}

/// Lets the other ready fibers run. Off a fiber, lets the other threads run.
#[inline]
pub(crate) fn yield_now() {
    let Some(running) = local::running() else { return thread::yield_now() };
    let next = running.carrier.successor();
    if next.is_some() || running.carrier.pacer.has_chores.get() {
        running.suspend(Leave::Yield, next);
    }
}

/// Yields if the fiber has had its time slice. For calls that may never have to wait.
#[inline]
pub(crate) fn cooperate() {
    #[cold]
    fn yield_if_over(running: Running) {
        // An intercepted call that can complete does not yield. Pinned fibers share the mark.
        let is_intercepted = Direct::is_in_force() && !running.carrier.runtime.is_pinned();
        if running.carrier.pacer.slice_is_over(&running.carrier.queue.remote) && !is_intercepted {
            running.suspend(Leave::Yield, None);
        }
    }
    if let Some(running) = local::running_to_cooperate()
        && running.carrier.pacer.step(&running.carrier.queue.remote)
    {
        yield_if_over(running);
    }
}

/// Queues a woken fiber to run next, on the waker's carrier, while what they share is in its cache.
#[inline]
pub(super) fn make_ready(fiber: Runnable) {
    queue_woken(fiber, RunQueue::push_next);
}

/// Queues a woken fiber behind the others.
pub(super) fn make_ready_in_turn(fiber: Runnable) {
    queue_woken(fiber, RunQueue::push);
}

#[inline]
fn queue_woken(fiber: Runnable, push: impl FnOnce(&RunQueue, Runnable)) {
    match local::carrier() {
        Some(carrier) if carrier.may_run(&fiber) => {
            push(&carrier.queue, fiber);
            carrier.hand_over_if_replaced();
            carrier.offer_started();
        }
        _ => send_away(fiber),
    }
}

impl Carrier {
    /// Queues a new fiber, given its own reference.
    #[inline]
    pub(super) fn start(&self, fiber: TaskRef) {
        self.queue.remote.spawns.add(1);
        self.queue.lane.add_spawned(fiber);
        self.hand_over_if_replaced();
        idle::offer_queued();
    }

    /// Queues a fiber that a timer or a descriptor has woken. It has probably left the cache.
    #[inline]
    pub(super) fn queue_cold(&self, fiber: Runnable) {
        if !self.may_run(&fiber) {
            return send_away(fiber);
        }
        self.prefetch(&fiber);
        self.queue.push(fiber);
    }

    #[inline]
    fn may_run(&self, fiber: &Runnable) -> bool {
        fiber.home.get() == ANYWHERE || usize::from(fiber.home.get()) == self.queue.lane.index
    }
}

/// Queues a fiber on the lane that it last ran on, and calls a thief if that lane is busy.
pub(super) fn send_to(lane: &Lane, fiber: Runnable) {
    let may_move = fiber.home.get() == ANYWHERE;
    if lane.send([fiber]) && may_move {
        idle::offer_queued();
    }
}

/// Queues a fiber for some other thread to run.
pub(super) fn send_away(fiber: Runnable) {
    // In the child of a `fork` the other fibers are as dead as the other threads.
    let Some(runtime) = runtime::existing().filter(|runtime| runtime.has_fibers()) else { return };
    match fiber.home.get() {
        ANYWHERE => runtime.inject(fiber),
        home => send_to(&runtime.lanes[usize::from(home)], fiber),
    }
}
