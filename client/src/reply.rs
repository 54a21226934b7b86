//! Answers that have arrived, and that nothing has looked at.

use std::fmt;
use std::sync::{Arc, OnceLock};

use onn_inference::{Replies, Undecodable};
use onn_model::Answer;

use crate::ServedModel;
use crate::scan::Misfit;

/// Why a reply holds no answer. A server can make either depend on the scan, so it must not find out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoAnswer {
    /// The server cheated, or is faulty.
    #[error("{0}; do not send this scan again, or tell the server's operator which it was")]
    Undecodable(#[from] Undecodable),
    /// The model's preprocessing spoils the scan.
    #[error("{0}; do not tell the server's operator which scan it was")]
    Misfit(#[from] Misfit),
}

/// One image's answer, not yet decoded. It needs no session, and can go to another thread.
pub struct Reply {
    batch: Arc<Batch>,
    index: usize,
    misfit: Option<Misfit>,
}

struct Batch {
    model: Arc<ServedModel>,
    replies: Replies,
    answers: OnceLock<Vec<Result<Answer, Undecodable>>>,
}

impl Reply {
    pub(crate) fn split(
        replies: Replies,
        misfits: impl Iterator<Item = Option<Misfit>>,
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
        misfits.enumerate().map(reply).collect()
    }

    /// Decodes it. See [`NoAnswer`] before handling a failure.
    pub fn open(&self) -> Result<Answer, NoAnswer> {
        if let Some(misfit) = self.misfit {
            return Err(misfit.into());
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
