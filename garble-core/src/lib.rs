//! Arithmetic garbling over mixed prime moduli.

mod block;
mod hash;
pub mod simd;

pub use block::Block;
pub use hash::{Hash, Permutation};
