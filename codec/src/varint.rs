//! Variable-length integers, and taking pieces off the front of a slice.

#[inline(always)]
pub(crate) fn write(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline(always)]
pub(crate) fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

#[inline(always)]
pub(crate) fn write_signed(number: i64, out: &mut Vec<u8>) {
    write(zigzag(number), out);
}

/// Bytes after their length.
#[inline(always)]
pub(crate) fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

/// `None` if the input ends first, or the number needs more than 64 bits.
#[inline(always)]
pub(crate) fn read(input: &mut &[u8]) -> Option<u64> {
    let first = *input.split_off_first()?;
    if first < 0x80 {
        return Some(u64::from(first));
    }
    let mut number = u64::from(first & 0x7F);
    for shift in [7, 14, 21, 28, 35, 42, 49, 56] {
        let byte = *input.split_off_first()?;
        number |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    let last = *input.split_off_first()?;
    (last <= 1).then(|| number | u64::from(last) << 63)
}

#[inline(always)]
pub(crate) fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

#[inline(always)]
pub(crate) fn read_signed(input: &mut &[u8]) -> Option<i64> {
    read(input).map(unzigzag)
}

#[inline(always)]
pub(crate) fn read_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = usize::try_from(read(input)?).ok()?;
    take(input, len)
}

#[inline(always)]
pub(crate) fn take<'a>(input: &mut &'a [u8], len: usize) -> Option<&'a [u8]> {
    let (taken, rest) = input.split_at_checked(len)?;
    *input = rest;
    Some(taken)
}

#[inline(always)]
pub(crate) fn take_array<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    let (taken, rest) = input.split_first_chunk()?;
    *input = rest;
    Some(*taken)
}
