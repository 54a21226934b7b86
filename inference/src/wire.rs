//! Payloads of any length over a channel of bounded messages, and packed integers within them.

use bytes::Bytes;
use onn_ot::{Channel, MAX_MESSAGE};

use crate::Error;

/// A payload that passes this size gets all its room at once, since growing it would hold it twice.
const LARGE_PAYLOAD: usize = 32 << 20;

/// The widest packed value. From any bit of a byte, it still ends within one word.
const PACKED_BITS: u32 = 56;

/// Sends `payload` in pieces. The first piece that is not full ends it.
pub fn send(channel: &mut (impl Channel + ?Sized), payload: Vec<u8>) -> Result<(), Error> {
    if payload.len() < MAX_MESSAGE {
        return Ok(channel.send(payload)?);
    }
    for start in (0..=payload.len()).step_by(MAX_MESSAGE) {
        channel.send(payload[start..payload.len().min(start + MAX_MESSAGE)].to_vec())?;
    }
    Ok(())
}

/// Receives what [`send`] sent, unless it is longer than `limit`.
pub fn receive(
    channel: &mut dyn Channel,
    limit: usize,
    what: &'static str,
) -> Result<Bytes, Error> {
    let mut earlier = Vec::new();
    loop {
        let piece = channel.receive()?;
        if earlier.len() + piece.len() > limit {
            return Err(Error::Malformed(what));
        }
        if piece.len() < MAX_MESSAGE && earlier.is_empty() {
            return Ok(piece);
        }
        if earlier.len() >= LARGE_PAYLOAD {
            earlier.reserve_exact(limit - earlier.len());
        }
        earlier.extend_from_slice(&piece);
        if piece.len() < MAX_MESSAGE {
            return Ok(earlier.into());
        }
    }
}

/// Receives a payload whose length is known.
pub fn receive_exact(
    channel: &mut dyn Channel,
    length: usize,
    what: &'static str,
) -> Result<Bytes, Error> {
    let payload = receive(channel, length, what)?;
    if payload.len() != length {
        return Err(Error::Malformed(what));
    }
    Ok(payload)
}

/// The bytes that [`pack`] writes.
pub fn packed_length(count: usize, bits: u32) -> usize {
    (count * bits as usize).div_ceil(8)
}

/// Appends the low `bits` of each value, lowest first, and fills the last byte with zeros.
pub fn pack(values: impl IntoIterator<Item = u64>, bits: u32, bytes: &mut Vec<u8>) {
    debug_assert!(bits <= PACKED_BITS);
    let mask = (1 << bits) - 1;
    let mut unwritten = 0u128;
    let mut count = 0;
    for value in values {
        unwritten |= u128::from(value & mask) << count;
        count += bits;
        if count >= 64 {
            bytes.extend_from_slice(&(unwritten as u64).to_le_bytes());
            unwritten >>= 64;
            count -= 64;
        }
    }
    bytes.extend_from_slice(&unwritten.to_le_bytes()[..count.div_ceil(8) as usize]);
}

/// The values that [`pack`] wrote, and then zeros without end.
pub fn unpack(bytes: &[u8], bits: u32) -> impl Iterator<Item = u64> {
    debug_assert!(bits <= PACKED_BITS);
    let mask = (1 << bits) - 1;
    (0..).step_by(bits as usize).map(move |position: usize| {
        let rest = bytes.get(position / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(&word) => u64::from_le_bytes(word),
            None => rest
                .iter()
                .rev()
                .fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        (word >> (position % 8)) & mask
    })
}

/// The first `count` values of [`unpack`], several times as fast.
pub fn unpack_many(bytes: &[u8], bits: u32, count: usize) -> Vec<u64> {
    /// Eight values take `bits` bytes, and the last is read as a word.
    const WINDOW: usize = 64;
    debug_assert!(bits <= PACKED_BITS);
    let mask = (1 << bits) - 1;
    // This shows the compiler that every read is within the window.
    let bits = bits.min(PACKED_BITS) as usize;
    let eight = |window: &[u8; WINDOW]| -> [u64; 8] {
        std::array::from_fn(|index| {
            let position = index * bits;
            let word: u64 = bytemuck::pod_read_unaligned(&window[position / 8..][..8]);
            (u64::from_le(word) >> (position % 8)) & mask
        })
    };
    let mut values = Vec::with_capacity(count.next_multiple_of(8));
    for group in 0..count.div_ceil(8) {
        let rest = bytes.get(group * bits..).unwrap_or_default();
        let mut last = [0; WINDOW];
        let window = rest.first_chunk().unwrap_or_else(|| {
            last[..rest.len()].copy_from_slice(rest);
            &last
        });
        values.extend(eight(window));
    }
    values.truncate(count);
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn payloads_of_every_size_arrive_whole_up_to_the_limit() {
        let (mut left, mut right) = onn_ot::pair();
        for length in [0, 1, MAX_MESSAGE - 1, MAX_MESSAGE, 2 * MAX_MESSAGE + 1] {
            let payload: Vec<u8> = (0..length).map(|index| (index % 251) as u8).collect();
            send(&mut left, payload.clone()).unwrap();
            assert_eq!(
                receive_exact(&mut right, length, "payload").unwrap(),
                payload
            );
        }
        send(&mut left, vec![0; 9]).unwrap();
        assert!(matches!(
            receive(&mut right, 8, "payload"),
            Err(Error::Malformed("payload"))
        ));
    }

    #[test]
    fn unpacking_undoes_packing() {
        for bits in 1..=PACKED_BITS {
            let values: Vec<u64> = (1..20u64)
                .map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits))
                .collect();
            let mut bytes = Vec::new();
            pack(values.iter().copied(), bits, &mut bytes);
            assert_eq!(bytes.len(), packed_length(values.len(), bits));
            assert!(unpack(&bytes, bits).take(values.len()).eq(values));
            assert!(
                unpack(&bytes, bits)
                    .take(99)
                    .eq(unpack_many(&bytes, bits, 99))
            );
        }
    }
}
