//! The Java client's partitioner, so that our topics line up with those that Java writes.

/// The hash of a key's bytes. The key's partition is this modulo the number of partitions.
#[inline]
pub fn hash(key: &[u8]) -> u32 {
    murmur2::murmur2(key, murmur2::KAFKA_SEED) & 0x7FFF_FFFF
}

#[cfg(test)]
mod tests {
    #[test]
    fn hashes_as_the_java_client_does() {
        for (key, javas) in [("21", -973_932_308), ("foobar", -790_332_482), ("a-little-bit-long-string", -985_981_536)]
        {
            assert_eq!(super::hash(key.as_bytes()) as i32, javas & i32::MAX);
        }
    }
}
