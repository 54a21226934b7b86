//! The ways in which a session can fail. None depends on a secret.

use onn_ot::Closed;

/// Why a model cannot be served, or why a session ended.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The channel closed.
    #[error(transparent)]
    Closed(#[from] Closed),
    /// Oblivious transfer failed.
    #[error(transparent)]
    Transfer(onn_ot::Error),
    /// The named message had the wrong length or encoding.
    #[error("the other party sent a malformed {0}")]
    Malformed(&'static str),
    /// The server's plan breaks a rule.
    #[error("the server's model is refused: {0}")]
    Plan(#[from] onn_model::Invalid),
    /// The offer has a kind of input, operation, task or protocol that this release lacks.
    #[error("the server's model needs a later release of onn; upgrade this program")]
    Newer,
    /// The model cannot answer in that form.
    #[error(transparent)]
    Reveal(#[from] onn_model::UnfitReveal),
    /// The model cannot have that noise on its answers.
    #[error(transparent)]
    Noise(#[from] onn_model::UnfitNoise),
    /// The offer would be too long.
    #[error("the model has too many weights to make them public")]
    PublicWeightsTooLarge,
    /// A layer's noise fits no modulus.
    #[error("a layer's noise is too large for the layered protocol")]
    NoiseTooLarge,
    /// The layers are too large together.
    #[error(
        "the model is too large for the layered protocol: its hint would pass 2^28 coefficients, or a query 2^31"
    )]
    LayeredTooLarge,
    /// The products of two tensors are too large together.
    #[error("the model's products of two tensors are too large for the layered protocol")]
    ProductsTooLarge,
    /// The tables are too many and too large together.
    #[error("the model's tables are too large for the layered protocol")]
    TablesTooLarge,
    /// Shares of a sample were given to `circuit`, or to a model that looks its input up.
    #[error("a shared input needs the layered protocol, and a model without embeddings")]
    SharedInput,
    /// A value of a sample is above its input's largest.
    #[error("a value of a sample is out of its input's range")]
    ValueRange,
    /// `circuit` was forced on a model that is too large for it.
    #[error(
        "the circuit protocol would send {megabytes} MB a query for this model, over the limit of {limit} MB; use --protocol layered"
    )]
    CircuitTooLarge {
        /// The size of one query.
        megabytes: u64,
        /// The most that is allowed.
        limit: u64,
    },
    /// The model is too large for a client.
    #[error(
        "a client of this model would need {mebibytes} MiB of memory, over the limit of {limit} MiB"
    )]
    Memory {
        /// What a session could need.
        mebibytes: u64,
        /// The most that is allowed.
        limit: u64,
    },
    /// A request held no images, or too many.
    #[error("a batch holds 1 to {limit} images, not {images}")]
    Batch {
        /// The images in the request.
        images: usize,
        /// The most that are allowed.
        limit: usize,
    },
    /// An image has not the size of the model's input.
    #[error("an image has {found} values where the model takes {expected}")]
    ImageSize {
        /// The values in the image.
        found: usize,
        /// The values in the model's input.
        expected: usize,
    },
    /// The hint is missing, or is not the one that the server announced.
    #[error("the model's hint is missing or does not match its digest")]
    Hint,
    /// The session was used after an error.
    #[error("the session has already failed")]
    Aborted,
}

impl From<onn_ot::Error> for Error {
    fn from(error: onn_ot::Error) -> Self {
        match error {
            onn_ot::Error::Closed(closed) => Self::Closed(closed),
            other => Self::Transfer(other),
        }
    }
}

impl From<garble_core::WrongLength> for Error {
    fn from(_: garble_core::WrongLength) -> Self {
        Self::Malformed("part of a garbled circuit")
    }
}

/// The circuit gave a class that the model does not have, so the server did not follow the protocol.
/// Or else the sample was [out of range](crate::Replies::are_in_range).
///
/// Whether this happens can depend on the image. Report it locally, and never retry because of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the server's reply does not decode to an answer")]
pub struct Undecodable;
