//! Why a proof cannot be made, or is refused.

use onn_model::{Invalid, UnfitNoise, UnfitReveal};

use crate::limits;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a proof cannot be made, or is refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error("not a proof; make one with `onn-server prove`")]
    NotAProof,
    #[error("the proof has format version {0}, which this release does not read; upgrade onn")]
    Version(u32),
    #[error("the proof is damaged or cut short, or its model needs a later release of onn")]
    Damaged,
    #[error("the proof's model is not valid: {0}")]
    Invalid(#[from] Invalid),
    #[error("the model has a tensor or a plan that is too large for a proof")]
    LargeModel,
    #[error(
        "the proof is over {} bytes; prove fewer samples at a time",
        limits::FILE_BYTES
    )]
    LargeProof,
    #[error(transparent)]
    Reveal(#[from] UnfitReveal),
    #[error(transparent)]
    Noise(#[from] UnfitNoise),
    #[error(
        "a proof has noise on at most {} logits; prove fewer samples at a time",
        limits::DRAWS
    )]
    ManyDraws,
    #[error("values are neither right nor wrong, so this model has no accuracy; prove its answers")]
    NoAccuracy,
    #[error("a proof is of 1 to {} samples", limits::SAMPLES)]
    SampleCount,
    #[error("sample {} does not fit the model's input", .0 + 1)]
    UnfitSample(usize),
    #[error("the truth of sample {} is not one of the model's classes or findings", .0 + 1)]
    UnfitTruth(usize),
    #[error("the proof is of {proved} samples, and {given} were given")]
    OtherCount { proved: usize, given: usize },
    #[error("the proof is of other samples or labels, or of these in another order")]
    OtherSamples,
    #[error(
        "the proof's answers have noise of {0}, by which its prover may have moved each score twelve times as far; if the owner has published a deviation, pass that as --noise"
    )]
    Noisy(f64),
    #[error("the proof's answers have noise of {own}, and not {expected}")]
    OtherNoise { own: f64, expected: f64 },
    #[error("the proof's answers have no noise; leave out --noise")]
    NoNoise,
    #[error("the proof does not hold")]
    False,
}
