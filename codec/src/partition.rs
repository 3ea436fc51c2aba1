//! The Java client's partitioner, so that our topics line up with those that Java writes.

/// The hash of a key's bytes.
#[inline]
pub fn hash(key: &[u8]) -> u32 {
    murmur2::murmur2(key, murmur2::KAFKA_SEED)
}

/// The partition, of a positive number of them, that a hash falls in.
#[inline]
pub fn of(hash: u32, partitions: i32) -> i32 {
    (hash & 0x7FFF_FFFF) as i32 % partitions
}

#[cfg(test)]
mod tests {
    #[test]
    fn hashes_as_the_java_client_does() {
        assert_eq!(super::hash(b"21") as i32, -973_932_308);
        assert_eq!(super::hash(b"foobar") as i32, -790_332_482);
        assert_eq!(super::hash(b"a-little-bit-long-string") as i32, -985_981_536);
        assert_eq!(super::of(super::hash(b"21"), 7), (-973_932_308 & 0x7FFF_FFFF) % 7);
    }
}
