//! A model's `tokenizer.json`, run by the `tokenizers` crate.
//!
//! It is a program that a server writes and the lab runs on private words. So `limits` bounds what
//! it can cost, and `pace` hides what it did cost.

mod continuation;
mod fit;
mod growth;
mod limits;
mod pace;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fmt, thread};

use onn_encoding::text::{MAX_TOKENIZER_BYTES, Padding, Unfit};
use serde_json::Value;
use tokenizers::{EncodeOptions, PaddingDirection, PaddingStrategy, Token};

use self::pace::Pacer;

pub use self::continuation::Continuation;
pub use self::pace::SLOT;

/// The largest real tokenizers load in a few seconds.
const LOADING_TIME: Duration = Duration::from_secs(60);

/// Turns texts into tokens and back. A clone shares all with the original.
#[derive(Clone)]
pub struct Tokenizer {
    loaded: Arc<Loaded>,
    pacer: Option<Arc<Pacer>>,
}

struct Loaded {
    pipeline: tokenizers::Tokenizer,
    digest: [u8; 32],
    vocabulary: usize,
    /// Those that no text may spell: all special tokens but `unknown`.
    special: HashSet<u32>,
    unknown: Option<u32>,
    any_word: Option<u32>,
}

/// How a tokenizer's file says to pad.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StatedPadding {
    /// Where.
    pub side: Padding,
    /// With which token.
    pub id: u32,
    /// To how many tokens, if that is fixed.
    pub length: Option<usize>,
}

/// Why a file is not taken as a tokenizer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum InvalidTokenizer {
    #[error("it is not a tokenizer.json that can be run: {}", .0.escape_debug())]
    Unreadable(String),
    #[error("the tokenizer has over {1} {0}")]
    OverLimit(&'static str, usize),
    #[error(
        "the tokenizer has the regular expression {0:?}, which is not among those known to be quick"
    )]
    Regex(String),
    #[error("the tokenizer's decoder makes a text longer")]
    GrowingDecoder,
    #[error("the tokenizer did not load within {} s", LOADING_TIME.as_secs())]
    DoesNotLoad,
}

impl InvalidTokenizer {
    fn unreadable(cause: impl ToString) -> Self {
        Self::Unreadable(shortened(&cause.to_string()))
    }
}

/// For a message that repeats a part of the file.
fn shortened(text: &str) -> String {
    const SHOWN_CHARACTERS: usize = 200;
    text.chars().take(SHOWN_CHARACTERS).collect()
}

impl Tokenizer {
    /// Loads the contents of a `tokenizer.json`. One from a server must then be [paced](Self::paced).
    ///
    /// # Errors
    ///
    /// If it is none, or could take too much time or memory.
    pub fn new(file: impl AsRef<[u8]>) -> Result<Self, InvalidTokenizer> {
        limits::at_most(file.as_ref().len(), MAX_TOKENIZER_BYTES, "bytes")?;
        let file = file.as_ref().to_vec();
        let (sender, loaded) = mpsc::channel();
        let loading = thread::Builder::new().spawn(move || {
            // No one waits for a tokenizer that is late.
            _ = sender.send(Loaded::new(&file));
        });
        loading.map_err(InvalidTokenizer::unreadable)?;
        let loaded = loaded
            .recv_timeout(LOADING_TIME)
            .map_err(|error| match error {
                mpsc::RecvTimeoutError::Timeout => InvalidTokenizer::DoesNotLoad,
                _ => InvalidTokenizer::unreadable("its parts do not go together"),
            })?;
        Ok(Self {
            loaded: Arc::new(loaded?),
            pacer: None,
        })
    }

    /// The same, but [fitting](onn_encoding::text::Tokenize::fit) a text takes one core for one [`SLOT`], whatever the text.
    #[must_use]
    pub fn paced(self) -> Self {
        let pacer = Some(Arc::default());
        Self { pacer, ..self }
    }

    /// One more than its greatest id.
    pub fn vocabulary(&self) -> usize {
        self.loaded.vocabulary
    }

    /// The padding that its file states. It applies none.
    pub fn padding(&self) -> Option<StatedPadding> {
        let stated = self.loaded.pipeline.get_padding()?;
        Some(StatedPadding {
            side: match stated.direction {
                PaddingDirection::Left => Padding::Left,
                PaddingDirection::Right => Padding::Right,
            },
            id: stated.pad_id,
            length: match stated.strategy {
                PaddingStrategy::Fixed(length) => Some(length),
                _ => None,
            },
        })
    }

    /// The id of a token, such as `[PAD]`.
    pub fn id_of(&self, token: &str) -> Option<u32> {
        self.loaded.pipeline.token_to_id(token)
    }

    /// Whether no text can hold that token: it is special, and does not stand for the unknown.
    pub fn is_special(&self, id: u32) -> bool {
        self.loaded.special.contains(&id)
    }

    /// The special tokens that it puts before every text, and those after.
    pub fn frame(&self) -> (Vec<u32>, Vec<u32>) {
        let template = self.loaded.pipeline.get_post_processor().single();
        let ids = |tokens: &[(Token, u8)]| tokens.iter().map(|(token, _)| token.id()).collect();
        (ids(&template.prefix), ids(&template.suffix))
    }

    /// The tokens of all of `text` within its [frame](Self::frame). It is never paced.
    ///
    /// # Errors
    ///
    /// If the tokenizer fails on it.
    pub fn ids(&self, text: &str) -> Result<Vec<u32>, Unfit> {
        let (before, after) = self.frame();
        Ok([before, self.loaded.words(text)?, after].concat())
    }
}

impl Loaded {
    fn new(file: &[u8]) -> Result<Self, InvalidTokenizer> {
        let json = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
        limits::check_marks(json)?;
        let mut json: Value = serde_json::from_slice(json).map_err(InvalidTokenizer::unreadable)?;
        // Dropout is for training. It would give one text other tokens each time.
        if let Some(dropout) = json.pointer_mut("/model/dropout") {
            *dropout = Value::Null;
        }
        limits::check_short_forms(&json)?;
        tokenizers::canonicalize_value(&mut json).map_err(InvalidTokenizer::unreadable)?;
        limits::check(&json)?;
        growth::check(&json)?;
        let pipeline = load(&json)?;

        let model = &json["model"];
        let unknown = model["unk_token"]
            .as_str()
            .and_then(|token| pipeline.token_to_id(token))
            .or_else(|| model["unk_id"].as_u64()?.try_into().ok());
        let added = pipeline.get_added_vocabulary().get_added_tokens_decoder();
        let special = added.filter(|(id, token)| token.special && Some(*id) != unknown);
        let greatest = pipeline.get_vocab(true).map(|(_, id)| id as usize).max();
        let mut loaded = Self {
            digest: blake3::hash(file).into(),
            vocabulary: greatest.map_or(0, |id| id + 1),
            special: special.map(|(id, _)| id).collect(),
            unknown,
            any_word: None,
            pipeline,
        };
        // This also makes whatever is made on first use, which must not take from a private text's time.
        let words = loaded.words("a text, in 6 words  or so");
        loaded.any_word = words.ok().and_then(|words| words.first().copied());
        Ok(loaded)
    }

    /// The tokens of `text`, with no frame.
    fn words(&self, text: &str) -> Result<Vec<u32>, Unfit> {
        let options = EncodeOptions::no_specials()
            .with_encode_special_tokens(true)
            .without_padding()
            .without_truncation();
        let encodings = guarded(|| {
            growth::check_text(&self.pipeline, text)?;
            self.pipeline.encode(text, &options).wait()
        });
        let encodings = encodings.ok_or(Unfit::Failed)?;
        let mut ids = Vec::new();
        for &id in encodings.iter().flat_map(|one| one.ids()) {
            if self.special.contains(&id) {
                ids.extend(self.spelled_out(id).ok_or(Unfit::Failed)?);
            } else {
                ids.push(id);
            }
        }
        Ok(ids)
    }

    /// A special token's characters. Some vocabularies hold it as a word too, and find it in a text.
    fn spelled_out(&self, id: u32) -> Option<Vec<u32>> {
        let id_of = |character: char| {
            let id = self
                .pipeline
                .token_to_id(character.encode_utf8(&mut [0; 4]));
            id.filter(|id| !self.special.contains(id)).or(self.unknown)
        };
        self.pipeline.id_to_token(id)?.chars().map(id_of).collect()
    }
}

fn load(json: &Value) -> Result<tokenizers::Tokenizer, InvalidTokenizer> {
    tokenizers::from_json(&json.to_string()).map_err(InvalidTokenizer::unreadable)
}

/// None if it fails or panics.
fn guarded<T>(work: impl FnOnce() -> tokenizers::Result<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()?.ok()
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokenizer")
            .field("vocabulary", &self.vocabulary())
            .finish_non_exhaustive()
    }
}
