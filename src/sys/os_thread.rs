//! What the kernel can tell about one of our OS threads.

/// Looks at a thread from another. After that thread's end the answers mean nothing.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    #[cfg(target_os = "linux")]
    id: libc::pid_t,
    #[cfg(target_os = "linux")]
    clock: libc::clockid_t,
}

#[cfg(target_os = "linux")]
impl Probe {
    pub(crate) fn of_current_thread() -> Self {
        let mut clock = 0;
        // SAFETY: the calling thread is alive, and `clock` is valid to write.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        Self { id: current_id(), clock }
    }

    /// The nanoseconds for which the thread has run.
    pub(crate) fn cpu_time(self) -> u64 {
        super::clock::read(self.clock).unwrap_or(0)
    }

    /// Whether the thread waits in the kernel, and not merely for a CPU. Where that cannot be
    /// read the answer is yes: a thread too many is better than a hang.
    pub(crate) fn is_blocked(self) -> bool {
        use std::io::Read;

        // The state follows the id and a name of at most 15 bytes. Only numbers follow it.
        let mut stat = [0; 64];
        let file = std::fs::File::open(format!("/proc/self/task/{}/stat", self.id));
        let _ = file.and_then(|mut file| file.read(&mut stat));
        let state =
            stat.iter().rposition(|&byte| byte == b')').and_then(|name_end| stat.get(name_end + 2));
        !matches!(state, Some(b'R' | b'T' | b't'))
    }
}

#[cfg(not(target_os = "linux"))]
impl Probe {
    pub(crate) fn of_current_thread() -> Self {
        Self {}
    }

    pub(crate) fn cpu_time(self) -> u64 {
        0
    }

    pub(crate) fn is_blocked(self) -> bool {
        true
    }
}

/// The kernel's id for the calling thread, whichever TLS block it runs on.
#[cfg(target_os = "linux")]
pub(super) fn current_id() -> libc::pid_t {
    // SAFETY: `gettid` has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

/// Whether the main thread could, when first asked, run on more than one CPU. An allocator's lock may ask,
/// which rules out `available_parallelism`.
pub(crate) fn has_several_cpus() -> bool {
    #[cfg(target_os = "linux")]
    {
        static ANSWER: once_cell::race::OnceBool = once_cell::race::OnceBool::new();
        // SAFETY: zeroes are a valid set, and the kernel writes at most its size. The call fails
        // where there are too many CPUs for it.
        ANSWER.get_or_init(|| unsafe {
            let mut cpus = std::mem::zeroed();
            libc::sched_getaffinity(libc::getpid(), size_of_val(&cpus), &mut cpus) != 0
                || libc::CPU_COUNT(&cpus) > 1
        })
    }
    #[cfg(not(target_os = "linux"))]
    true
}

/// Whether the calling thread has started a child process that would see it exit: Linux sends
/// the parent-death signal when the starting thread ends.
pub(crate) fn has_children() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: zeroes are a valid `siginfo_t`, and `WNOWAIT` leaves every child as it is.
    unsafe {
        let only_look = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        libc::waitid(
            libc::P_ALL,
            0,
            &mut std::mem::zeroed(),
            only_look | libc::__WNOTHREAD | libc::__WALL,
        ) == 0
    }
    #[cfg(not(target_os = "linux"))]
    false
}
