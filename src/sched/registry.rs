//! Every spawned task that has not been freed, for dumps and reports.
//!
//! Each lane lists its own spawns, under the lock that queueing them takes anyway. The child of a
//! `fork` goes without, since a thread that it lacks may have held that lock.

use std::cell::Cell;
use std::ptr::NonNull;

use super::lane::Lane;
use super::runtime;
use super::task::{Task, TaskRef};

type Link = Option<NonNull<Task>>;

/// The newest task of a doubly linked list.
#[derive(Default)]
pub(super) struct List(Link);

// SAFETY: the links of its tasks are touched only under the lane's lock.
unsafe impl Send for List {}

/// A task's place in a list.
pub(super) struct Entry {
    lane: Cell<Option<&'static Lane>>,
    newer: Cell<Link>,
    older: Cell<Link>,
}

impl Entry {
    pub(super) const fn new() -> Self {
        Self { lane: Cell::new(None), newer: Cell::new(None), older: Cell::new(None) }
    }
}

impl List {
    /// Adds a task that is not shared yet. This is the list of `lane`.
    #[inline]
    pub(super) fn insert(&mut self, task: &TaskRef, lane: &'static Lane) {
        task.entry.lane.set(Some(lane));
        task.entry.older.set(self.0);
        if let Some(older) = self.0.replace(task.as_ptr()) {
            // SAFETY: a task leaves the list, under this lock, before it is freed.
            unsafe { older.as_ref() }.entry.newer.set(Some(task.as_ptr()));
        }
    }
}

/// Returns whether `is_unshared` holds under the lock, and if so has `task` out of the registry.
///
/// # Safety
/// `task` is not freed yet. If `is_unshared` holds, no other thread can be in a call on it.
#[inline]
pub(super) unsafe fn remove_if(task: NonNull<Task>, is_unshared: impl FnOnce() -> bool) -> bool {
    // SAFETY: its neighbours leave the list, under this lock, before they are freed.
    unsafe {
        let entry = &task.as_ref().entry;
        let Some(lane) = entry.lane.get().filter(|_| !runtime::is_forked()) else {
            return is_unshared();
        };
        let spawned = &mut lane.lock().spawned;
        if !is_unshared() {
            return false;
        }
        let (newer, older) = (entry.newer.get(), entry.older.get());
        newer.map_or_else(|| spawned.0 = older, |newer| newer.as_ref().entry.older.set(older));
        if let Some(older) = older {
            older.as_ref().entry.newer.set(newer);
        }
        entry.lane.set(None);
        true
    }
}

/// Visits every task that lives throughout the call, and perhaps some that do not. No lock is
/// held during a visit.
pub(super) fn for_each(mut visit: impl FnMut(&TaskRef)) {
    let runtime = runtime::existing().filter(|_| !runtime::is_forked());
    for lane in runtime.into_iter().flat_map(|runtime| &runtime.lanes) {
        let mut visited: Option<TaskRef> = None;
        while let Some(task) = next_after(lane, visited.as_ref()) {
            visit(&task);
            visited = Some(task);
        }
    }
}

fn next_after(lane: &Lane, visited: Option<&TaskRef>) -> Option<TaskRef> {
    let spawned = &lane.lock().spawned;
    let mut link = visited.map_or(spawned.0, |task| task.entry.older.get());
    loop {
        // SAFETY: a task leaves the list, under this lock, before it is freed.
        unsafe {
            match TaskRef::upgrade(link?) {
                None => link = link?.as_ref().entry.older.get(),
                task => return task,
            }
        }
    }
}
