// Included once for each kind of `Stream`.

use std::io::{ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::time::Duration;

use lib::thread;
use rstest::rstest;
use socket2::SockRef;

use crate::support::{MOMENT, assert_times_out, fill, kind, pattern, read_all, read_some};

const HUGE: usize = 64 << 20;

fn pair() -> (Stream, Stream) {
    try_pair().unwrap()
}

/// Checks that `read` waits for what `peer` sends a moment later.
fn assert_waits_for(mut peer: &Stream, read: impl FnOnce() -> Vec<u8>) {
    thread::scope(|scope| {
        scope.spawn(move || {
            thread::sleep(MOMENT);
            peer.write_all(b"late").unwrap();
        });
        assert_eq!(read(), b"late");
    });
}

#[rstest]
fn data_comes_before_the_end(#[values(false, true)] reader_is_first: bool) {
    check(move || {
        let (reader, mut writer) = pair();
        let writer = thread::spawn(move || {
            thread::sleep(MOMENT);
            writer.write_all(b"abc").unwrap();
        });
        if !reader_is_first {
            writer.join().unwrap();
        }
        assert_eq!(read_some(&reader), b"abc");
        assert_eq!(read_some(&reader), b"");
        assert_eq!(read_some(&reader), b"");
    });
}

#[test]
fn copy_passes_on_each_piece_as_it_comes() {
    check(|| {
        let ((mut source, mut inbound), (mut outbound, mut sink)) = (pair(), pair());
        let copier = thread::spawn(move || lib::io::copy(&mut inbound, &mut outbound).unwrap());
        let lengths = [1, 8 << 10, 3, 1 << 20, 5];
        for piece in lengths.map(pattern) {
            let mut received = vec![0; piece.len()];
            thread::scope(|scope| {
                scope.spawn(|| source.write_all(&piece).unwrap());
                sink.read_exact(&mut received).unwrap();
            });
            assert!(received == piece);
        }
        drop(source);
        assert_eq!(copier.join().unwrap(), lengths.iter().sum::<usize>() as u64);
    });
}

#[test]
fn copy_returns_the_error_of_either_side() {
    check(|| {
        let (mut reader, mut writer) = pair();
        reader.set_read_timeout(Some(MOMENT)).unwrap();
        assert_times_out(MOMENT, || lib::io::copy(&mut reader, &mut Vec::new()));
        reader.set_read_timeout(None).unwrap();
        writer.write_all(b"too long").unwrap();
        assert_eq!(kind(lib::io::copy(&mut reader, &mut &mut [0; 4][..])), ErrorKind::WriteZero);
    });
}

#[test]
fn one_stream_is_read_and_written_at_once() {
    check(|| {
        let (near, far) = pair();
        let data = pattern(HUGE);
        thread::scope(|scope| {
            scope.spawn(move || lib::io::copy(&mut &far, &mut &far).unwrap());
            scope.spawn(|| {
                (&near).write_all(&data).unwrap();
                near.shutdown(Shutdown::Write).unwrap();
            });
            assert!(read_all(&near) == data);
        });
    });
}

#[test]
fn one_write_sends_everything_to_a_slow_reader() {
    check(|| {
        let (mut writer, reader) = pair();
        let reader = thread::spawn(move || {
            thread::sleep(MOMENT);
            read_all(reader)
        });
        let data = pattern(HUGE);
        assert_eq!(writer.write(&data).unwrap(), HUGE);
        drop(writer);
        assert!(reader.join().unwrap() == data);
    });
}

#[rstest]
#[case::few_large(3_000_001, 4)]
#[case::many_small(10_007, 500)]
#[case::more_than_one_call_takes(10_007, 1_100)]
fn one_vectored_write_sends_everything(#[case] size: usize, #[case] count: usize) {
    check(move || {
        let (mut writer, reader) = pair();
        let reader = thread::spawn(move || read_all(reader));
        let data = pattern(size * count);
        let bufs: Vec<_> =
            data.chunks(size).flat_map(|chunk| [&[], chunk]).map(IoSlice::new).collect();
        let expected = size * count.min(512);
        assert_eq!(writer.write_vectored(&bufs).unwrap(), expected);
        drop(writer);
        assert!(reader.join().unwrap() == data[..expected]);
    });
}

#[test]
fn a_vectored_read_waits_and_scatters() {
    check(|| {
        let (reader, writer) = pair();
        assert_waits_for(&writer, || {
            let (mut head, mut tail) = ([0; 1], [0; 8]);
            let mut bufs = [&mut [][..], &mut head, &mut tail].map(IoSliceMut::new);
            let count = (&reader).read_vectored(&mut bufs).unwrap();
            [&head, &tail[..count - 1]].concat()
        });
    });
}

#[test]
fn empty_transfers_do_not_wait() {
    check(|| {
        let (mut stream, _peer) = pair();
        assert_eq!(stream.read_vectored(&mut [IoSliceMut::new(&mut [])]).unwrap(), 0);
        assert_eq!(stream.write_vectored(&[IoSlice::new(&[])]).unwrap(), 0);
        assert_eq!(stream.write(&[]).unwrap(), 0);
        stream.flush().unwrap();
    });
}

#[rstest]
#[case(Duration::from_nanos(1))]
#[case(Duration::from_micros(500))]
#[case(Duration::from_millis(40))]
fn a_read_times_out_and_the_stream_goes_on(#[case] timeout: Duration) {
    check(move || {
        let (mut reader, writer) = pair();
        reader.set_read_timeout(Some(timeout)).unwrap();
        assert_times_out(timeout, || reader.read(&mut [0; 8]));
        reader.set_read_timeout(None).unwrap();
        assert_waits_for(&writer, || read_some(&reader));
    });
}

#[test]
fn a_zero_timeout_is_refused_and_changes_nothing() {
    check(|| {
        let (mut stream, _peer) = pair();
        stream.set_read_timeout(Some(MOMENT)).unwrap();
        assert_eq!(kind(stream.set_read_timeout(Some(Duration::ZERO))), ErrorKind::InvalidInput);
        assert_eq!(kind(stream.set_write_timeout(Some(Duration::ZERO))), ErrorKind::InvalidInput);
        assert_eq!(stream.read_timeout().unwrap(), Some(MOMENT));
        assert_eq!(stream.write_timeout().unwrap(), None);
        assert_times_out(MOMENT, || stream.read(&mut [0; 8]));
    });
}

#[rstest]
fn a_vast_timeout_waits(#[values(Duration::MAX, Duration::from_nanos(u64::MAX))] vast: Duration) {
    check(move || {
        let (reader, writer) = pair();
        reader.set_read_timeout(Some(vast)).unwrap();
        assert_waits_for(&writer, || read_some(&reader));
    });
}

#[test]
fn a_write_that_times_out_counts_what_it_sent() {
    check(|| {
        let (mut writer, reader) = pair();
        writer.set_write_timeout(Some(MOMENT)).unwrap();
        let data = pattern(HUGE);
        let sent = writer.write(&data).unwrap();
        assert!(0 < sent && sent < HUGE);
        let filler = fill(&writer);
        drop(writer);
        let received = read_all(reader);
        assert_eq!(received.len(), sent + filler);
        assert!(received[..sent] == data[..sent]);
    });
}

#[test]
fn a_nonblocking_write_comes_back_short() {
    check(|| {
        let (mut writer, reader) = pair();
        writer.set_nonblocking(true).unwrap();
        let sent = writer.write(&vec![0; HUGE]).unwrap();
        assert!(0 < sent && sent < HUGE);
        drop(writer);
        assert_eq!(read_all(reader).len(), sent);
    });
}

#[test]
fn clones_share_settings_and_outlive_the_original() {
    check(|| {
        let (original, writer) = pair();
        assert_waits_for(&writer, || read_some(&original));
        let mut clone = original.try_clone().unwrap();

        original.set_read_timeout(Some(MOMENT)).unwrap();
        assert_times_out(MOMENT, || clone.read(&mut [0; 8]));
        clone.set_read_timeout(None).unwrap();
        clone.set_nonblocking(true).unwrap();
        assert_eq!(kind((&original).read(&mut [0; 8])), ErrorKind::WouldBlock);
        original.set_nonblocking(false).unwrap();

        drop(original);
        assert_waits_for(&writer, || read_some(&clone));
    });
}

#[test]
#[allow(clippy::useless_conversion)]
fn settings_made_before_conversion_apply() {
    check(|| {
        let (stream, peer) = pair();
        let stream = StdStream::from(stream);
        stream.set_read_timeout(Some(MOMENT)).unwrap();
        let outside = stream.try_clone().unwrap();
        let mut stream = Stream::from(stream);
        assert_times_out(MOMENT, || stream.read(&mut [0; 8]));

        outside.set_read_timeout(None).unwrap();
        assert_waits_for(&peer, || read_some(&stream));
        outside.set_nonblocking(true).unwrap();
        assert_eq!(kind(stream.read(&mut [0; 8])), ErrorKind::WouldBlock);
    });
}

#[test]
fn settings_made_through_the_descriptor_apply_to_every_clone() {
    check(|| {
        let (stream, peer) = pair();
        let mut clone = stream.try_clone().unwrap();
        assert_waits_for(&peer, || read_some(&clone));
        SockRef::from(&stream).set_read_timeout(Some(MOMENT)).unwrap();
        assert_times_out(MOMENT, || clone.read(&mut [0; 8]));
        SockRef::from(&stream).set_write_timeout(Some(MOMENT)).unwrap();
        assert!(fill(&clone) > 0);
    });
}

#[test]
fn settings_made_through_a_converted_clone_apply() {
    check(|| {
        let (mut stream, _peer) = pair();
        let outside = StdStream::from(OwnedFd::from(stream.try_clone().unwrap()));
        outside.set_nonblocking(true).unwrap();
        assert_eq!(kind(stream.read(&mut [0; 8])), ErrorKind::WouldBlock);
    });
}

#[test]
fn a_stream_blocks_wherever_it_goes() {
    check(|| {
        let (one, other) = pair();
        for (stream, peer) in
            [(one.try_clone().unwrap(), &other), (other.try_clone().unwrap(), &one)]
        {
            assert_waits_for(peer, || read_some(&stream));
            assert_waits_for(peer, || on_os_thread(|| read_some(&stream)));
            let stream = StdStream::from(OwnedFd::from(stream));
            assert_waits_for(peer, || on_os_thread(|| read_some(&stream)));
            let stream = Stream::from(OwnedFd::from(stream));
            assert_waits_for(peer, || read_some(&stream));
        }
    });
}

fn on_os_thread<T: Send>(body: impl FnOnce() -> T + Send) -> T {
    fibers::blocking(|| std::thread::scope(|scope| scope.spawn(body).join().unwrap()))
}

#[test]
fn shutdown_through_a_clone_ends_waits() {
    check(|| {
        let (stream, _peer) = pair();
        thread::scope(|scope| {
            let reader = scope.spawn(|| read_some(&stream));
            let writer = scope.spawn(|| (&stream).write_all(&vec![0; HUGE]));
            thread::sleep(MOMENT);
            stream.try_clone().unwrap().shutdown(Shutdown::Both).unwrap();
            assert_eq!(reader.join().unwrap(), b"");
            assert_eq!(kind(writer.join().unwrap()), ErrorKind::BrokenPipe);
        });
    });
}

#[test]
fn readers_of_one_stream_each_get_a_byte() {
    check(|| {
        let (reader, mut writer) = pair();
        let mut bytes: Vec<u8> = thread::scope(|scope| {
            let read = || {
                let mut byte = [0];
                (&reader).read_exact(&mut byte).map(|()| byte[0]).unwrap()
            };
            let readers: Vec<_> = (0..8).map(|_| scope.spawn(read)).collect();
            thread::sleep(MOMENT);
            writer.write_all(b"01234567").unwrap();
            readers.into_iter().map(|reader| reader.join().unwrap()).collect()
        });
        bytes.sort();
        assert_eq!(bytes, b"01234567");
    });
}

#[test]
fn writing_to_a_closed_stream_raises_no_signal() {
    harness::in_child(&[], || {
        // SAFETY: the default action runs none of our code.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        check(|| {
            let (mut stream, _peer) = pair();
            stream.shutdown(Shutdown::Write).unwrap();
            assert_eq!(kind(stream.write(b"x")), ErrorKind::BrokenPipe);
        });
    });
}
