//! The inner product on Arm's carry-less multiplication.

#![expect(
    unsafe_code,
    reason = "calls a function whose instructions were detected at run time"
)]

use std::arch::aarch64::vmull_p64;
use std::arch::is_aarch64_feature_detected;

use garble_core::Block;

use super::portable;

/// The inner product, if the processor has PMULL, which Rust counts as part of `aes`.
pub fn dot(left: &[Block], right: &[Block]) -> Option<Block> {
    // SAFETY: the feature was just detected.
    is_aarch64_feature_detected!("aes").then(|| unsafe { dot_singles(left, right) })
}

#[target_feature(enable = "neon,aes")]
fn dot_singles(left: &[Block], right: &[Block]) -> Block {
    portable::dot(left, right, |a, b| vmull_p64(a, b))
}
