//! Answers that have arrived, and that nothing has looked at.

use std::fmt;
use std::sync::{Arc, OnceLock};

use onn_inference::{Replies, Undecodable};
use onn_model::Answer;

use crate::row::Unfit;
use crate::scan::Misfit;
use crate::{ServedModel, sample};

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
            misfit => Self::Row(misfit),
        }
    }
}

/// One sample's answer, not yet decoded. It needs no session, and can go to another thread.
pub struct Reply {
    batch: Arc<Batch>,
    index: usize,
    misfit: Option<NoAnswer>,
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
        };
        misfits.into_iter().enumerate().map(reply).collect()
    }

    /// Decodes it. See [`NoAnswer`] before handling a failure.
    pub fn open(&self) -> Result<Answer, NoAnswer> {
        if let Some(misfit) = &self.misfit {
            return Err(misfit.clone());
        }
        let batch = &*self.batch;
        let answers = batch
            .answers
            .get_or_init(|| batch.replies.open(batch.model.plan()));
        Ok(answers[self.index].clone()?)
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
