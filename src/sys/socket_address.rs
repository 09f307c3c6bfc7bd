//! Conversions between std's socket addresses and the kernel's.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::net;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net as unix;
use std::path::Path;

#[cfg(target_os = "android")]
use std::os::android::net::SocketAddrExt;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;

pub(crate) use socket2::SockAddr as RawAddress;

pub(crate) fn to_inet(address: &RawAddress) -> io::Result<net::SocketAddr> {
    address.as_socket().ok_or_else(|| io::Error::new(ErrorKind::InvalidInput, "invalid argument"))
}

/// A path that std can hold but not construct, as one that fills `sun_path`, gives the unnamed
/// address. The datagram that it came with has been taken, so this must not fail.
pub(crate) fn to_unix(address: &RawAddress) -> io::Result<unix::SocketAddr> {
    if address.len() != 0 && !address.is_unix() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "not a Unix socket"));
    }
    #[cfg(any(target_os = "linux", target_os = "android"))]
    if let Some(name) = address.as_abstract_namespace() {
        return unix::SocketAddr::from_abstract_name(name);
    }
    // Some systems keep the padding that the sender bound its path with.
    let padded = address.as_pathname().map_or(&[][..], |path| path.as_os_str().as_bytes());
    let path = padded.split(|&byte| byte == 0).next().unwrap_or_default();
    // The empty path gives the unnamed address.
    unix::SocketAddr::from_pathname(OsStr::from_bytes(path))
        .or_else(|_| unix::SocketAddr::from_pathname(""))
}

pub(crate) fn from_unix(address: &unix::SocketAddr) -> io::Result<RawAddress> {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    if let Some(name) = address.as_abstract_name() {
        return RawAddress::unix(OsStr::from_bytes(&[&[0], name].concat()));
    }
    RawAddress::unix(address.as_pathname().unwrap_or(Path::new("")))
}
