//! Four blocks in one 512-bit register or in two of 256 bits, and the choice between them.
//!
//! A [`Width`] exists only if the processor has its instructions, and a [`Quad`] comes only from a
//! `Width`. So holding either makes those instructions safe to run.

#![expect(
    unsafe_code,
    reason = "runs instructions that were detected at run time; no pointer is used"
)]

use std::arch::x86_64::*;
use std::mem::transmute;

use bytemuck::cast;

use crate::Block;
use crate::simd::{self, Level};

/// The widest VAES and carry-less multiplication that the processor has.
#[derive(Clone, Copy)]
pub enum Vaes {
    /// With AVX2.
    Narrow(Width256),
    /// With AVX-512.
    Wide(Width512),
}

impl Vaes {
    /// `None` without the instructions, or on a thread that is held to the baseline.
    #[inline]
    pub fn detect() -> Option<Self> {
        let detected = is_x86_feature_detected!("aes")
            && is_x86_feature_detected!("vaes")
            && is_x86_feature_detected!("pclmulqdq")
            && is_x86_feature_detected!("vpclmulqdq");
        match simd::level() {
            Level::Avx2 if detected => Some(Self::Narrow(Width256(()))),
            Level::Avx512 if detected => Some(Self::Wide(Width512(()))),
            _ => None,
        }
    }
}

/// Runs `$body` with `$width` bound to the [`Width`] of a [`Vaes`], and its instructions enabled.
#[macro_export]
macro_rules! with_vaes {
    ($vaes:expr, $width:ident => $body:expr) => {
        match $vaes {
            $crate::vaes::Vaes::Narrow($width) => $crate::vaes::Width::enable(
                $width,
                #[inline(always)]
                || $body,
            ),
            $crate::vaes::Vaes::Wide($width) => $crate::vaes::Width::enable(
                $width,
                #[inline(always)]
                || $body,
            ),
        }
    };
}

/// Proof that the processor has VAES on registers of one width.
pub trait Width: Copy {
    /// Four blocks in such registers.
    type Quad: Quad;

    /// Runs `kernel`, compiled for these instructions as far as it is inlined.
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R;

    /// Puts `blocks` in registers.
    fn load(self, blocks: [Block; 4]) -> Self::Quad;

    /// Four copies of `block`.
    fn splat(self, block: Block) -> Self::Quad;
}

/// Four blocks. Every operation works on each block by itself.
pub trait Quad: Copy {
    /// Takes the blocks out of their registers.
    fn blocks(self) -> [Block; 4];

    /// Bitwise XOR.
    fn xor(self, other: Self) -> Self;

    /// Bitwise AND.
    fn and(self, other: Self) -> Self;

    /// The wrapping sums of the 64-bit halves.
    fn add_halves(self, other: Self) -> Self;

    /// Exchanges the 64-bit halves.
    fn swap_halves(self) -> Self;

    /// Moves every byte up by `BYTES` places, and fills with zeros.
    fn shift_up<const BYTES: i32>(self) -> Self;

    /// Byte `i` becomes the byte that byte `i` of `places` names.
    fn shuffle_bytes(self, places: Self) -> Self;

    /// One of AES's rounds 1 to 9.
    fn round(self, key: Self) -> Self;

    /// AES's round 10.
    fn last_round(self, key: Self) -> Self;

    /// The carry-less product of two halves. Bit 0 of `HALVES` picks this one's, and bit 4 the
    /// other's.
    fn multiply<const HALVES: i32>(self, other: Self) -> Self;
}

/// Defines a [`Width`] and its [`Quad`], from the instruction for each operation.
macro_rules! width {
    (
        $width:ident, $quad:ident([$register:ty; $count:literal]), $features:literal,
        splat: $splat:ident,
        swap_halves: $shuffle_words:ident,
        shift_up: $shift_up:ident,
        multiply: $multiply:ident,
        $($operation:ident: $instruction:ident,)*
    ) => {
        #[doc = concat!("Proof that the processor has `", $features, "`.")]
        #[derive(Clone, Copy)]
        pub struct $width(());

        #[derive(Clone, Copy)]
        pub struct $quad([$register; $count]);

        impl Width for $width {
            type Quad = $quad;

            #[inline(always)]
            fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
                #[target_feature(enable = $features)]
                fn enabled<R>(kernel: impl FnOnce() -> R) -> R {
                    kernel()
                }
                // SAFETY: `self` exists.
                unsafe { enabled(kernel) }
            }

            #[inline(always)]
            fn load(self, blocks: [Block; 4]) -> $quad {
                // SAFETY: both types are 64 bytes, of any value.
                $quad(unsafe { transmute::<[Block; 4], [$register; $count]>(blocks) })
            }

            #[inline(always)]
            fn splat(self, block: Block) -> $quad {
                // SAFETY: `self` exists.
                $quad([unsafe { $splat(cast(block)) }; $count])
            }
        }

        impl Quad for $quad {
            #[inline(always)]
            fn blocks(self) -> [Block; 4] {
                // SAFETY: both types are 64 bytes, of any value.
                unsafe { transmute::<[$register; $count], [Block; 4]>(self.0) }
            }

            #[inline(always)]
            fn swap_halves(self) -> Self {
                // Two bits for each 32-bit word, from the lowest: 2, 3, 0 and 1.
                each_register!($shuffle_words::<0b01_00_11_10>, self)
            }

            #[inline(always)]
            fn shift_up<const BYTES: i32>(self) -> Self {
                each_register!($shift_up::<BYTES>, self)
            }

            #[inline(always)]
            fn multiply<const HALVES: i32>(self, other: Self) -> Self {
                each_register!($multiply::<HALVES>, self, other)
            }

            $(
                #[inline(always)]
                fn $operation(self, other: Self) -> Self {
                    each_register!($instruction, self, other)
                }
            )*
        }
    };
}

macro_rules! each_register {
    ($instruction:expr, $quad:expr $(, $other:expr)?) => {{
        let mut result = $quad;
        for i in 0..result.0.len() {
            // SAFETY: a quad exists.
            result.0[i] = unsafe { $instruction($quad.0[i] $(, $other.0[i])?) };
        }
        result
    }};
}

width! {
    Width256, Quad256([__m256i; 2]), "avx2,vaes,vpclmulqdq",
    splat: _mm256_broadcastsi128_si256,
    swap_halves: _mm256_shuffle_epi32,
    shift_up: _mm256_bslli_epi128,
    multiply: _mm256_clmulepi64_epi128,
    xor: _mm256_xor_si256,
    and: _mm256_and_si256,
    add_halves: _mm256_add_epi64,
    shuffle_bytes: _mm256_shuffle_epi8,
    round: _mm256_aesenc_epi128,
    last_round: _mm256_aesenclast_epi128,
}

width! {
    Width512, Quad512([__m512i; 1]), "avx512f,avx512bw,avx512vl,vaes,vpclmulqdq",
    splat: _mm512_broadcast_i32x4,
    swap_halves: _mm512_shuffle_epi32,
    shift_up: _mm512_bslli_epi128,
    multiply: _mm512_clmulepi64_epi128,
    xor: _mm512_xor_si512,
    and: _mm512_and_si512,
    add_halves: _mm512_add_epi64,
    shuffle_bytes: _mm512_shuffle_epi8,
    round: _mm512_aesenc_epi128,
    last_round: _mm512_aesenclast_epi128,
}
