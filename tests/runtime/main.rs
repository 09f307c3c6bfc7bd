//! The runtime keeps its promise, whatever the program or the system does.

mod blocking;
mod config;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(unix)]
mod fork;
mod hand_over;
#[cfg(target_os = "linux")]
mod idle;
#[cfg(unix)]
mod overflow;
mod panics;
#[cfg(target_os = "linux")]
mod rescue;
#[cfg(target_os = "linux")]
mod scale;
#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
mod single_step;
mod sleepers;
mod spawning;
mod support;
mod tracing;
