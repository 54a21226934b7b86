//! The limits that every plan keeps to. A client refuses a plan beyond them before any other work.

/// Inputs of a plan.
pub const INPUTS: usize = 16;
/// Bits of an input's value.
pub const INPUT_BITS: u32 = 16;
/// Operations in a plan.
pub const OPS: usize = 2048;
/// Terms in one sum.
pub const TERMS: usize = 256;
/// Channels of a tensor, such as the splits or the leaves of a forest.
pub const CHANNELS: usize = 1 << 21;
/// Any other side of a tensor or a window, and any stride, dilation or padding.
pub const SIDE: usize = onn_encoding::MAX_SIDE;
/// Values in all the tensors of a plan together.
pub const VALUES: usize = 1 << 27;
/// Values that the terms of a plan read, each counted once per term, view and pooling tap.
pub const READS: usize = 1 << 29;
/// Taps along the axes of all terms, each counted once per output along its axis, and offsets of views.
pub const AXIS_TAPS: usize = 1 << 24;
/// Weights in a model.
pub const WEIGHTS: usize = 1 << 28;
/// Multiply-adds in a query.
pub const PRODUCTS: usize = 1 << 36;
/// Taps of a maximum along its axis.
pub const MAX_TAPS: usize = 4096;
/// The most that pooling can multiply a value by.
pub const POOL_GAIN: u64 = 1 << 24;
/// Bits of a clamp's values. A norm's variance takes the most.
pub const CLAMP_BITS: u32 = 20;
/// Bits of a table's values, and of any usual activation.
pub const VALUE_BITS: u32 = 14;
/// Bits of the input of a table.
pub const TABLE_BITS: u32 = 10;
/// Bits of a sum, sign included.
pub const SUM_BITS: u32 = 31;
/// `Sum::bits + max(Sum::norm_bits, 10)`, which keeps the noise of `layered` within its modulus.
pub const NOISE_BITS: u32 = 44;
/// The least that [`NOISE_BITS`] counts for a sum's `norm_bits`.
pub(crate) const LEAST_NORM_BITS: u32 = 10;
/// Classes of a model, or tokens that it chooses among.
pub const CLASSES: usize = 1 << 16;
/// From so many classes on, `layered` finds the best of them on shares.
pub const MANY_CLASSES: usize = 1 << 12;
/// Comparisons that make an answer: the classes times the `K` of `top:K`, or 17 for each finding's confidence.
pub const COMPARISONS: usize = 1 << 18;
/// Bytes in the name of a class.
pub const LABEL_BYTES: usize = 256;
/// Bytes in a model file.
pub const FILE_BYTES: u64 = 1 << 31;
