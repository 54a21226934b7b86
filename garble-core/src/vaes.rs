//! AES-128 on VAES, two blocks to a register, fused with the work on its input and output.
//!
//! The `aes` crate is the portable twin. It goes through memory between steps, which takes as long
//! again as the rounds.

#![expect(
    unsafe_code,
    reason = "calls functions whose instructions were detected at run time; no pointer is used"
)]

use std::arch::x86_64::*;

use bytemuck::cast;

use crate::Block;

/// Eight registers in flight keep two AES units of latency four busy.
pub const BATCH: usize = 16;

/// The states of one batch.
pub type Batch = [__m256i; BATCH / 2];

/// Proof that the processor has VAES and AVX2.
#[derive(Clone, Copy)]
pub(crate) struct Vaes(());

impl Vaes {
    pub(crate) fn detect() -> Option<Self> {
        let detected = crate::simd::avx2().is_some()
            && is_x86_feature_detected!("aes")
            && is_x86_feature_detected!("vaes");
        detected.then_some(Self(()))
    }

    pub(crate) fn hash(self, key: Block, blocks: &mut [Block]) {
        // SAFETY: `self` exists.
        unsafe { hash(key, blocks) }
    }

    pub(crate) fn expand(self, key: Block, seeds: &[Block], stream: &mut [Block]) {
        // SAFETY: `self` exists.
        unsafe { expand(key, seeds, stream) }
    }
}

/// Round keys, each in both halves of a register. They exist only if the processor has VAES and AVX2.
#[derive(Clone)]
pub struct RoundKeys([__m256i; 11]);

impl RoundKeys {
    /// Expands `key`, if the processor has the instructions.
    pub fn new(key: Block) -> Option<Self> {
        // SAFETY: the features were just detected.
        Vaes::detect().map(|_| Self(unsafe { expand_key(key) }))
    }

    /// The eleven keys.
    pub fn get(&self) -> &[__m256i; 11] {
        &self.0
    }
}

#[inline]
#[target_feature(enable = "avx2,vaes")]
fn expand_key(key: Block) -> [__m256i; 11] {
    const ROUND_CONSTANTS: [i32; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 0x1b, 0x36];
    let mut key: __m256i = cast([key; 2]);
    let mut keys = [key; 11];
    for (next, constant) in keys[1..].iter_mut().zip(ROUND_CONSTANTS) {
        // With the rotated last word in every column, ShiftRows does nothing.
        let rotated = _mm256_shuffle_epi8(key, _mm256_set1_epi32(0x0c0f_0e0d));
        let substituted = _mm256_aesenclast_epi128(rotated, _mm256_set1_epi32(constant));
        key = _mm256_xor_si256(key, _mm256_slli_si256::<4>(key));
        key = _mm256_xor_si256(key, _mm256_slli_si256::<8>(key));
        key = _mm256_xor_si256(key, substituted);
        *next = key;
    }
    keys
}

/// Rounds 1 to 9. Callers merge their own XORs into the first and last round keys.
///
/// # Safety
///
/// The processor must have VAES and AVX2, as it does wherever [`RoundKeys`] exist.
#[inline]
#[target_feature(enable = "avx2,vaes")]
pub fn middle_rounds(keys: &[__m256i; 11], states: &mut Batch) {
    for &key in &keys[1..10] {
        for state in states.iter_mut() {
            *state = _mm256_aesenc_epi128(*state, key);
        }
    }
}

/// Runs `step` on each batch of `blocks`. The last is padded with zeros.
#[inline(always)]
fn for_each_batch(blocks: &mut [Block], mut step: impl FnMut(&mut [Block; BATCH])) {
    let (batches, rest) = blocks.as_chunks_mut();
    let mut last = [Block::ZERO; BATCH];
    if rest.is_empty() {
        return batches.iter_mut().for_each(step);
    }
    last[..rest.len()].copy_from_slice(rest);
    batches.iter_mut().chain([&mut last]).for_each(&mut step);
    rest.copy_from_slice(&last[..rest.len()]);
}

#[inline]
#[target_feature(enable = "avx2,vaes")]
fn permute(keys: &[__m256i; 11], mut states: Batch) -> Batch {
    for state in &mut states {
        *state = _mm256_xor_si256(*state, keys[0]);
    }
    middle_rounds(keys, &mut states);
    for state in &mut states {
        *state = _mm256_aesenclast_epi128(*state, keys[10]);
    }
    states
}

/// `π(x ⊕ t) ⊕ x` for each `x` of `permuted`, under the next `tweaks`.
#[inline]
#[target_feature(enable = "avx2,vaes")]
fn finish_hash(keys: &[__m256i; 11], permuted: &Batch, tweaks: &mut __m256i) -> Batch {
    let mut states = *permuted;
    for state in &mut states {
        *state = _mm256_xor_si256(_mm256_xor_si256(*state, keys[0]), *tweaks);
        *tweaks = _mm256_add_epi64(*tweaks, _mm256_set_epi64x(0, 2, 0, 2));
    }
    middle_rounds(keys, &mut states);
    for (state, &permuted) in states.iter_mut().zip(permuted) {
        *state = _mm256_aesenclast_epi128(*state, _mm256_xor_si256(permuted, keys[10]));
    }
    states
}

#[target_feature(enable = "avx2,vaes")]
fn hash(key: Block, blocks: &mut [Block]) {
    let keys = &expand_key(key);
    let mut tweaks = cast([Block::ZERO, Block::ONE]);
    for_each_batch(blocks, |batch| {
        *batch = cast(finish_hash(keys, &permute(keys, cast(*batch)), &mut tweaks))
    });
}

#[target_feature(enable = "avx2,vaes")]
fn expand(key: Block, seeds: &[Block], stream: &mut [Block]) {
    let keys = &expand_key(key);
    let length = stream.len() / seeds.len();
    let mut parts = stream.chunks_exact_mut(length).zip((0..).step_by(length));
    for seeds in seeds.chunks(BATCH) {
        let mut padded = [Block::ZERO; BATCH];
        padded[..seeds.len()].copy_from_slice(seeds);
        let permuted: [__m128i; BATCH] = cast(permute(keys, cast(padded)));
        for (&seed, (part, first)) in permuted[..seeds.len()].iter().zip(&mut parts) {
            let seed = [_mm256_broadcastsi128_si256(seed); BATCH / 2];
            let mut tweaks = cast([Block::new(first, 0), Block::new(first + 1, 0)]);
            for_each_batch(part, |batch| {
                *batch = cast(finish_hash(keys, &seed, &mut tweaks))
            });
        }
    }
}
