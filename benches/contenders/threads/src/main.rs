#[path = "../../../workloads/mod.rs"]
mod workloads;

mod api {
    pub use std::thread::spawn;
    pub use std::{fs, io, net, os, process, sync, thread};
}

fn main() {
    let (job, workload) = bench_kit::select(workloads::TABLES);
    // glibc and the kernel take short cuts in a process of one thread, which no user of fibers has.
    api::spawn(|| {
        loop {
            std::thread::park()
        }
    });
    if job.on_main { workload(job) } else { api::spawn(move || workload(job)).join().unwrap() }
}
