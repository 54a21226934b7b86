//! The inner loops. Each is defined by its [`portable`] form, and has a faster twin that is chosen
//! at run time. All take constant time.

#[cfg(target_arch = "aarch64")]
mod arm;
mod portable;
#[cfg(target_arch = "x86_64")]
mod vaes;
#[cfg(target_arch = "x86_64")]
mod x86;

use garble_core::{Block, Permutation};

/// [`Cipher::fold_streams`] works on this many columns at once.
pub const LANES: usize = 8;

/// It folds at most `2^MAX_K` seeds.
pub const MAX_K: usize = 8;

/// The trees that [`GroveCipher`] grows side by side.
pub const GROVE: usize = 4;

/// The node at one position of each tree of a grove.
pub type Nodes = [Block; GROVE];

/// AES-128 under a public key, fused with the work on its output.
pub enum Cipher {
    Portable(Box<Permutation>),
    #[cfg(target_arch = "x86_64")]
    Vaes(Box<vaes::Keys>),
}

impl Cipher {
    pub fn new(key: Block) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(vaes) = vaes::Keys::new([key; 4]) {
            return Self::Vaes(Box::new(vaes));
        }
        Self::Portable(Box::new(Permutation::new(key)))
    }

    /// The encryption of `counter`.
    pub fn block_at(&self, counter: usize) -> Block {
        let mut blocks = [Block::ZERO];
        self.stream(counter as u64, &mut blocks);
        blocks[0]
    }

    /// Sets block `i` to the encryption of `first + i`.
    pub fn stream(&self, first: u64, blocks: &mut [Block]) {
        match self {
            Self::Portable(permutation) => portable::stream(permutation, first, blocks),
            #[cfg(target_arch = "x86_64")]
            Self::Vaes(vaes) => vaes.stream(first, blocks),
        }
    }

    /// Expands each of `2^k` seeds to the stream `π(seed ^ column) ^ seed`. Sets `sum` to the XOR
    /// of all streams, and row `j < k` to the XOR of those whose index has bit `j` set.
    ///
    /// `sum` is a multiple of [`LANES`] long, and rows start `stride` blocks apart.
    pub fn fold_streams(
        &self,
        seeds: &[Block],
        rows: &mut [Block],
        stride: usize,
        sum: &mut [Block],
    ) {
        debug_assert!(seeds.len().is_power_of_two() && seeds.len() <= 1 << MAX_K);
        debug_assert!(sum.len().is_multiple_of(LANES));
        match self {
            Self::Portable(permutation) => {
                portable::fold_streams(permutation, seeds, rows, stride, sum)
            }
            #[cfg(target_arch = "x86_64")]
            Self::Vaes(vaes) => vaes.fold_streams(seeds, rows, stride, sum),
        }
    }
}

/// AES-128 under a public key for each tree of a grove.
pub enum GroveCipher {
    Portable(Box<[Permutation; GROVE]>),
    #[cfg(target_arch = "x86_64")]
    Vaes(Box<vaes::Keys>),
}

impl GroveCipher {
    pub fn new(keys: [Block; GROVE]) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(vaes) = vaes::Keys::new(keys) {
            return Self::Vaes(Box::new(vaes));
        }
        Self::Portable(Box::new(keys.map(Permutation::new)))
    }

    /// Replaces each node `x` of `left` by `H(x) = π(σ(x)) ^ σ(x)`, puts `x ^ H(x)` in `right`, and
    /// returns each tree's XOR of the new `left`. The length is a power of two, and at least 2.
    pub fn split_nodes(&self, left: &mut [Nodes], right: &mut [Nodes]) -> Nodes {
        debug_assert!(left.len() >= 2 && left.len().is_power_of_two());
        match self {
            Self::Portable(permutations) => portable::split_nodes(permutations, left, right),
            #[cfg(target_arch = "x86_64")]
            Self::Vaes(vaes) => vaes.split_nodes(left, right),
        }
    }
}

/// Starts to bring `value` into the cache, where stable Rust has an instruction for that.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    x86::prefetch(value);
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// The inner product in GF(2^128), modulo `x^128 + x^7 + x^2 + x + 1`.
pub fn dot(left: &[Block], right: &[Block]) -> Block {
    assert_eq!(left.len(), right.len());
    #[cfg(target_arch = "x86_64")]
    if let ((left, left_rest), (right, right_rest)) = (left.as_chunks(), right.as_chunks())
        && let Some(product) = vaes::dot(left, right)
    {
        if left_rest.is_empty() {
            return product;
        }
        return product ^ dot_singles(left_rest, right_rest);
    }
    dot_singles(left, right)
}

fn dot_singles(left: &[Block], right: &[Block]) -> Block {
    #[cfg(target_arch = "x86_64")]
    if let Some(product) = x86::dot(left, right) {
        return product;
    }
    #[cfg(target_arch = "aarch64")]
    if let Some(product) = arm::dot(left, right) {
        return product;
    }
    portable::dot(left, right, portable::carryless_product)
}

/// Transposes 128 rows that start `stride` blocks apart: bit `j` of output `i` is bit `i` of row
/// `j`. The output is a multiple of 128 long, and rows hold an even number of blocks.
pub fn transpose(rows: &[Block], stride: usize, output: &mut [Block]) {
    debug_assert!(output.len().is_multiple_of(128));
    #[cfg(target_arch = "x86_64")]
    if x86::transpose(rows, stride, output) {
        return;
    }
    portable::transpose(rows, stride, output);
}

/// Runs `test` once on each set of instructions that this processor has.
#[cfg(test)]
pub fn on_every_level(mut test: impl FnMut()) {
    use garble_core::simd;
    simd::levels().for_each(|level| simd::at_most(level, &mut test));
}

#[cfg(test)]
mod tests;
