//! The counterparts of the std-shaped workloads, under the same names.

use std::pin::Pin;

use bench_kit::Job;
use tokio::runtime::Builder;
use tokio::task::JoinHandle;

type Workload = (&'static str, fn(Job) -> Pin<Box<dyn Future<Output = ()> + Send>>);

/// Defines `WORKLOADS`, the table of the given async functions.
macro_rules! workloads {
    ($($name:ident),* $(,)?) => {
        pub const WORKLOADS: &[crate::Workload] =
            &[$((stringify!($name), |job| Box::pin($name(job)))),*];
    };
}

mod additions;
mod files;
mod http;
mod locks;
mod scale;
mod sockets;
mod tasks;

fn main() {
    let (job, workload) = bench_kit::select(&[
        tasks::WORKLOADS,
        locks::WORKLOADS,
        sockets::WORKLOADS,
        http::WORKLOADS,
        files::WORKLOADS,
        scale::WORKLOADS,
        additions::WORKLOADS,
    ]);
    // A job on `main` measures the hand-over to a worker, which `current_thread` does not have.
    let is_alone = job.workers == 1 && !job.on_main;
    let mut builder =
        if is_alone { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = builder.worker_threads(job.workers).enable_all().build().unwrap();
    if job.on_main {
        runtime.block_on(workload(job));
    } else {
        // A task is woken more cheaply than the future given to `block_on`.
        runtime.block_on(runtime.spawn(workload(job))).unwrap();
    }
}

fn spawn_all<F>(count: u64, task: impl FnMut(u64) -> F) -> Vec<JoinHandle<F::Output>>
where
    F: Future<Output: Send> + Send + 'static,
{
    (0..count).map(task).map(tokio::spawn).collect()
}

async fn join_all<T>(tasks: Vec<JoinHandle<T>>) -> Vec<T> {
    let mut results = Vec::with_capacity(tasks.len());
    for task in tasks {
        results.push(task.await.unwrap());
    }
    results
}

async fn sum_all(tasks: Vec<JoinHandle<u64>>) -> u64 {
    let mut sum = 0;
    for task in tasks {
        sum += task.await.unwrap();
    }
    sum
}
