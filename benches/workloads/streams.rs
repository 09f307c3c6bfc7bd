//! Sockets between tasks of one process.

use std::io::{Read, Write};
use std::time::Instant;

use bench_kit::scenario::{
    COPY_BYTES, LOOPBACK, MESSAGE, STREAM_BYTES, STREAM_CHUNK, scratch_file, send_without_pacing,
};
use bench_kit::{Job, report_time, workloads};

use super::calls::{pass_message, repeat};
use super::common::echo::reflect;
use crate::api::fs::File;
use crate::api::net::{TcpListener, TcpStream, UdpSocket};
use crate::api::os::unix::net::UnixStream;
use crate::api::{io, spawn};

workloads![udp_ping_pong, unix_ping_pong, stream, copy_file, copy_socket];

pub fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind(LOOPBACK).unwrap();
    send_without_pacing(&listener);
    let far = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (near, _) = listener.accept().unwrap();
    near.set_nodelay(true).unwrap();
    (near, far)
}

pub fn udp_pair() -> (UdpSocket, UdpSocket) {
    let (near, far) = (UdpSocket::bind(LOOPBACK).unwrap(), UdpSocket::bind(LOOPBACK).unwrap());
    near.connect(far.local_addr().unwrap()).unwrap();
    (near, far)
}

pub fn pass_datagram(sender: &UdpSocket, receiver: &UdpSocket) {
    let mut received = [0; MESSAGE.len()];
    sender.send(&MESSAGE).unwrap();
    receiver.recv(&mut received).unwrap();
    assert_eq!(received, MESSAGE);
}

fn udp_ping_pong(job: Job) {
    let (near, far) = udp_pair();
    spawn(move || {
        let mut datagram = [0; MESSAGE.len()];
        while let Ok((length, sender)) = far.recv_from(&mut datagram) {
            far.send_to(&datagram[..length], sender).unwrap();
        }
    });
    repeat(job, |_| pass_datagram(&near, &near));
}

fn unix_ping_pong(job: Job) {
    let (near, far) = UnixStream::pair().unwrap();
    spawn(move || reflect(far));
    repeat(job, |_| pass_message(&near, &near));
}

fn stream(_: Job) {
    let (near, far) = tcp_pair();
    let started = Instant::now();
    spawn(move || fill(near, STREAM_BYTES));
    assert_eq!(drain(far), STREAM_BYTES);
    report_time("time", started.elapsed(), 1);
}

fn copy_file(job: Job) {
    let path = scratch_file(COPY_BYTES);
    let (mut near, far) = tcp_pair();
    let sink = spawn(move || drain(far));
    let copies = repeat(job, |_| {
        io::copy(&mut File::open(&path).unwrap(), &mut near).unwrap();
    });
    drop(near);
    assert_eq!(sink.join().unwrap(), copies * COPY_BYTES);
}

fn copy_socket(job: Job) {
    for rounds in job.rounds(1) {
        let ((source, mut inbound), (mut outbound, sink)) = (tcp_pair(), tcp_pair());
        spawn(move || fill(source, rounds * COPY_BYTES));
        spawn(move || io::copy(&mut inbound, &mut outbound).unwrap());
        assert_eq!(drain(sink), rounds * COPY_BYTES);
    }
}

fn fill(mut stream: TcpStream, bytes: u64) {
    let chunk = vec![1; STREAM_CHUNK];
    (0..bytes / STREAM_CHUNK as u64).for_each(|_| stream.write_all(&chunk).unwrap());
}

fn drain(mut stream: TcpStream) -> u64 {
    let (mut chunk, mut total) = (vec![0; STREAM_CHUNK], 0);
    while let length @ 1.. = stream.read(&mut chunk).unwrap() {
        total += length as u64;
    }
    total
}
