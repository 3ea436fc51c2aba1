use std::{
    hash::{BuildHasher, RandomState},
    net::{Ipv4Addr, TcpListener},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

/// Below the range that the system gives to outgoing connections, so a stopped server finds its port free again.
const FIRST_PORT: u32 = 12_000;
const PORT_COUNT: u32 = 20_000;

/// A loopback port that nothing listens on and that this process has not been given before.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> =
        LazyLock::new(|| AtomicU32::new(RandomState::new().hash_one(()) as u32 % PORT_COUNT));
    (0..PORT_COUNT)
        .map(|_| (FIRST_PORT + NEXT.fetch_add(1, Ordering::Relaxed) % PORT_COUNT) as u16)
        .find(|&port| is_free(port))
        .expect("no loopback port is free")
}

pub(crate) fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}
