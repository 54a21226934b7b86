//! What the readers ask of a tokenizer. The crate `onn-tokenizer` has one, and is apart so that the
//! protocols do not link it.

use std::fmt::Debug;

use super::Text;

/// Turns texts into tokens.
pub trait Tokenize: Debug + Send + Sync {
    /// The BLAKE3 digest of its file.
    fn digest(&self) -> [u8; 32];

    /// The tokens of `text` for a model's `input`.
    ///
    /// # Errors
    ///
    /// If it has none or too many, or the tokenizer fails. A server can make each depend on the
    /// text's words, so it must not find out.
    fn fit(&self, text: &str, input: &Text, fitting: Fitting) -> Result<Tokens, Unfit>;
}

impl PartialEq for dyn Tokenize {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl Eq for dyn Tokenize {}

/// What to do with a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fitting {
    /// Whether one that is too long is cut, and not refused.
    pub truncate: bool,
    /// The tokens that a next-token model will add; 0 for any other model. All but the last need a
    /// place, and with any it is a text's start that is cut.
    pub new_tokens: usize,
}

/// A text that fits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tokens {
    /// With the tokenizer's frame, and no padding.
    pub ids: Vec<u32>,
    /// Whether some of it was cut.
    pub is_truncated: bool,
}

/// Why a text gives no tokens for a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Unfit {
    #[error("the text is empty")]
    Empty,
    #[error("the model's tokenizer finds no token in the text")]
    NoTokens,
    #[error(
        "the text has {tokens} tokens and the model has room for {room}; shorten it, or pass --truncate"
    )]
    TooLong { tokens: usize, room: usize },
    #[error(
        "the text has {bytes} bytes and the model has room for {room}; shorten it, or pass --truncate"
    )]
    TooLarge { bytes: usize, room: usize },
    #[error("the model has no room for any of the text beside the tokens that are added to it")]
    NoRoom,
    #[error("the model's tokenizer fails on the text")]
    Failed,
    #[error("the model's tokenizer gives a token that the model lacks")]
    OutsideVocabulary,
    #[error("the model's tokenizer did not finish in time")]
    OutOfTime,
}
