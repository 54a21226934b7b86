//! The high halves of 16-bit products, each in one instruction.

use std::arch::x86_64::{__m256i, __m512i};

use super::TILE;

/// Defines `$name` as `$instruction` on two tiles of `$lane`, each of which fills `$registers`.
macro_rules! product {
    ($name:ident, $lane:ty, $instruction:literal, $token:ident, $registers:ty, $class:ident) => {
        fearless_simd::kernel!(
            #[inline(always)]
            #[expect(
                unsafe_code,
                reason = "the optimiser widens the intrinsic to 32-bit lanes, which is three times slower"
            )]
            pub fn $name(token: $token, left: [$lane; TILE], right: [$lane; TILE]) -> [$lane; TILE] {
                let [mut left, right]: [$registers; 2] = bytemuck::cast([left, right]);
                for (left, right) in left.iter_mut().zip(right) {
                    // SAFETY: the token proves that the instruction exists, and that touches only its operands.
                    unsafe {
                        std::arch::asm!(
                            concat!($instruction, " {product}, {left}, {right}"),
                            product = lateout($class) *left,
                            left = in($class) *left,
                            right = in($class) right,
                            options(pure, nomem, nostack, preserves_flags),
                        );
                    }
                }
                bytemuck::cast(left)
            }
        );
    };
}
product!(
    high_product_avx2,
    u16,
    "vpmulhuw",
    Avx2,
    [__m256i; 2],
    ymm_reg
);
product!(
    signed_high_product_avx2,
    i16,
    "vpmulhw",
    Avx2,
    [__m256i; 2],
    ymm_reg
);
product!(
    high_product_avx512,
    u16,
    "vpmulhuw",
    Avx512,
    [__m512i; 1],
    zmm_reg
);
product!(
    signed_high_product_avx512,
    i16,
    "vpmulhw",
    Avx512,
    [__m512i; 1],
    zmm_reg
);
