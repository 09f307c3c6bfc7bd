//! TCP, UDP and Unix sockets behave as std's do, and park the fiber.

#![cfg(unix)]

harness::against_std_and_fibers!(
    addresses,
    datagrams,
    descriptors,
    ipv6,
    listeners,
    streams,
    tcp,
    unix
);

mod cancellation;
mod parking;
mod scheduling;
mod sequences;
mod support;
