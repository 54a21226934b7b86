//! Answers that have arrived, and that nothing has looked at.

use std::fmt;
use std::sync::{Arc, OnceLock};

use onn_encoding::text;
use onn_inference::{Replies, Undecodable};
use onn_model::Answer;

use crate::row::Unfit;
use crate::scan::Misfit;
use crate::{Continuation, ServedModel, sample};

/// Why a reply holds no answer. A server can make each depend on the sample, so it must not find out.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum NoAnswer {
    /// The server cheated, or is faulty.
    #[error("{0}; do not send this sample again, or tell the server's operator which it was")]
    Undecodable(#[from] Undecodable),
    /// The model's preprocessing spoils the scan.
    #[error("{0}; do not tell the server's operator which scan it was")]
    Misfit(#[from] Misfit),
    /// The model cannot take a row of a table.
    #[error("{0}; do not tell the server's operator")]
    Row(sample::Misfit),
    /// The model cannot take a text.
    #[error(
        "{0}; a query was spent, since that must stay hidden, so do not tell the server's operator or send it again by itself"
    )]
    Text(text::Unfit),
    /// The model cannot take a value that was given to [`Session::query_rows`](crate::Session::query_rows).
    #[error("column \"{column}\": the value {reason}; do not tell the server's operator")]
    Value {
        /// The first column with such a value.
        column: String,
        /// What is wrong with it.
        reason: Unfit,
    },
}

/// Its only floats are the ends of a range, which are finite.
impl Eq for NoAnswer {}

impl From<sample::Misfit> for NoAnswer {
    fn from(misfit: sample::Misfit) -> Self {
        match misfit {
            sample::Misfit::Scan(misfit) => Self::Misfit(misfit),
            sample::Misfit::Text(unfit) => Self::Text(unfit),
            misfit => Self::Row(misfit),
        }
    }
}

/// One sample's answer, not yet decoded. It needs no session, and can go to another thread.
pub struct Reply {
    batch: Arc<Batch>,
    index: usize,
    misfit: Option<NoAnswer>,
    /// Those that went on from it, a token each.
    later: Vec<Reply>,
}

struct Batch {
    model: Arc<ServedModel>,
    replies: Replies,
    answers: OnceLock<Vec<Result<Answer, Undecodable>>>,
}

impl Reply {
    pub(crate) fn split(
        replies: Replies,
        misfits: impl IntoIterator<Item = Option<NoAnswer>>,
        model: Arc<ServedModel>,
    ) -> Vec<Self> {
        let batch = Arc::new(Batch {
            model,
            replies,
            answers: OnceLock::new(),
        });
        let reply = |(index, misfit)| Self {
            batch: batch.clone(),
            index,
            misfit,
            later: Vec::new(),
        };
        misfits.into_iter().enumerate().map(reply).collect()
    }

    /// Decodes it.
    ///
    /// # Errors
    ///
    /// If the model cannot take the sample, or the reply does not decode. See [`NoAnswer`] before
    /// handling that.
    pub fn open(&self) -> Result<Answer, NoAnswer> {
        if let Some(misfit) = &self.misfit {
            return Err(misfit.clone());
        }
        Ok(self.decoded().clone()?)
    }

    /// Decodes what a next-token model added to the text. [`Reply::open`] gives only the first token.
    /// From any other model it is empty.
    ///
    /// # Errors
    ///
    /// As [`Reply::open`], or if a later token of the text does not decode.
    pub fn continuation(&self) -> Result<Continuation, NoAnswer> {
        self.open()?;
        let model = self.model();
        let Some(tokenizer) = model
            .tokenizer()
            .filter(|_| model.plan().output.task.is_next_token)
        else {
            return Ok(Continuation::default());
        };
        let replies = std::iter::once(self).chain(&self.later);
        let continuation = tokenizer.continuation(&Vec::from_iter(replies.map_while(Self::token)));
        if continuation.has_ended || continuation.tokens.len() > self.later.len() {
            return Ok(continuation);
        }
        Err(Undecodable.into())
    }

    pub(crate) fn follow_with(&mut self, next: Self) {
        self.later.push(next);
    }

    pub(crate) fn last_token(&self) -> Option<u32> {
        self.later.last().unwrap_or(self).token()
    }

    /// A misfit's is decoded too, so that it takes as long.
    fn token(&self) -> Option<u32> {
        Some(*self.decoded().as_ref().ok()?.classes.first()? as u32)
    }

    fn decoded(&self) -> &Result<Answer, Undecodable> {
        let batch = &*self.batch;
        let open = || batch.replies.open(batch.model.plan());
        &batch.answers.get_or_init(open)[self.index]
    }

    /// The model that gave it.
    pub fn model(&self) -> &Arc<ServedModel> {
        &self.batch.model
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}
