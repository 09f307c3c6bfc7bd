use std::time::Instant;

use bench_kit::scenario::{
    COPY_BYTES, ECHO_BUFFER, LOOPBACK, MESSAGE, READ_TIMEOUT, STREAM_BYTES, STREAM_CHUNK,
    scratch_file, send_without_pacing,
};
use bench_kit::{Job, announce, report_time};
use tokio::fs::File;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UdpSocket, UnixStream};
use tokio::spawn;
use tokio::time::timeout;

workloads![echo, echo_timeout, udp_ping_pong, unix_ping_pong, stream, copy_file, copy_socket];

pub async fn serve<F>(converse: impl Fn(TcpStream) -> F)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    // As long a backlog as fibers and Go ask for.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(LOOPBACK.parse().unwrap()).unwrap();
    let listener = socket.listen(i32::MAX as u32).unwrap();
    announce(listener.local_addr());
    loop {
        let (stream, _) = listener.accept().await.unwrap();
        if stream.set_nodelay(true).is_ok() {
            spawn(converse(stream));
        }
    }
}

async fn echo(_: Job) {
    serve(reflect).await;
}

async fn reflect(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    let mut buffer = [0; ECHO_BUFFER];
    while let length @ 1.. = stream.read(&mut buffer).await? {
        stream.write_all(&buffer[..length]).await?;
    }
    Ok(())
}

async fn echo_timeout(_: Job) {
    serve(|mut stream| async move {
        let mut buffer = [0; ECHO_BUFFER];
        while let length @ 1.. = timeout(READ_TIMEOUT, stream.read(&mut buffer)).await?? {
            stream.write_all(&buffer[..length]).await?;
        }
        Ok(())
    })
    .await;
}

async fn udp_ping_pong(job: Job) {
    let near = UdpSocket::bind(LOOPBACK).await.unwrap();
    let far = UdpSocket::bind(LOOPBACK).await.unwrap();
    near.connect(far.local_addr().unwrap()).await.unwrap();
    spawn(async move {
        let mut datagram = [0; MESSAGE.len()];
        while let Ok((length, sender)) = far.recv_from(&mut datagram).await {
            far.send_to(&datagram[..length], sender).await.unwrap();
        }
    });
    for rounds in job.rounds(1) {
        for _ in 0..rounds {
            let mut received = [0; MESSAGE.len()];
            near.send(&MESSAGE).await.unwrap();
            near.recv(&mut received).await.unwrap();
            assert_eq!(received, MESSAGE);
        }
    }
}

async fn unix_ping_pong(job: Job) {
    let (mut near, far) = UnixStream::pair().unwrap();
    spawn(reflect(far));
    for rounds in job.rounds(1) {
        for _ in 0..rounds {
            // With room to spare, a short read tells tokio that the socket is empty.
            let mut received = [0; 2 * MESSAGE.len()];
            near.write_all(&MESSAGE).await.unwrap();
            let length = near.read(&mut received).await.unwrap();
            assert_eq!(received[..length], MESSAGE);
        }
    }
}

async fn stream(_: Job) {
    let (near, far) = tcp_pair().await;
    let started = Instant::now();
    spawn(fill(near, STREAM_BYTES));
    assert_eq!(drain(far).await, STREAM_BYTES);
    report_time("time", started.elapsed(), 1);
}

async fn copy_file(job: Job) {
    let path = scratch_file(COPY_BYTES);
    let (mut near, far) = tcp_pair().await;
    let (sink, mut copies) = (spawn(drain(far)), 0);
    for rounds in job.rounds(1) {
        for _ in 0..rounds {
            copy(File::open(&path).await.unwrap(), &mut near).await;
        }
        copies += rounds;
    }
    drop(near);
    assert_eq!(sink.await.unwrap(), copies * COPY_BYTES);
}

async fn copy_socket(job: Job) {
    for rounds in job.rounds(1) {
        let ((source, inbound), (outbound, sink)) = (tcp_pair().await, tcp_pair().await);
        spawn(fill(source, rounds * COPY_BYTES));
        spawn(copy(inbound, outbound));
        assert_eq!(drain(sink).await, rounds * COPY_BYTES);
    }
}

/// `io::copy` would move only 8 KiB at a time.
async fn copy(reader: impl AsyncRead + Unpin, mut writer: impl AsyncWrite + Unpin) {
    io::copy_buf(&mut BufReader::with_capacity(STREAM_CHUNK, reader), &mut writer).await.unwrap();
}

async fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind(LOOPBACK).await.unwrap();
    send_without_pacing(&listener);
    let far = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let (near, _) = listener.accept().await.unwrap();
    near.set_nodelay(true).unwrap();
    (near, far)
}

async fn fill(mut stream: TcpStream, bytes: u64) {
    let chunk = vec![1; STREAM_CHUNK];
    for _ in 0..bytes / STREAM_CHUNK as u64 {
        stream.write_all(&chunk).await.unwrap();
    }
}

async fn drain(mut stream: TcpStream) -> u64 {
    let (mut chunk, mut total) = (vec![0; STREAM_CHUNK], 0);
    while let length @ 1.. = stream.read(&mut chunk).await.unwrap() {
        total += length as u64;
    }
    total
}
