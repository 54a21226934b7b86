//! Answers that have arrived, and that nothing has looked at.

use std::fmt;
use std::sync::{Arc, OnceLock};

use onn_inference::{Replies, Undecodable};
use onn_model::Answer;

use crate::ServedModel;

/// One image's answer, not yet decoded. It needs no session, and can go to another thread.
pub struct Reply {
    batch: Arc<Batch>,
    index: usize,
}

struct Batch {
    model: Arc<ServedModel>,
    replies: Replies,
    answers: OnceLock<Vec<Result<Answer, Undecodable>>>,
}

impl Reply {
    pub(crate) fn split(replies: Replies, images: usize, model: Arc<ServedModel>) -> Vec<Self> {
        let batch = Arc::new(Batch {
            model,
            replies,
            answers: OnceLock::new(),
        });
        let reply = |index| Self {
            batch: batch.clone(),
            index,
        };
        (0..images).map(reply).collect()
    }

    /// Decodes it. See [`Error::Undecodable`](crate::Error::Undecodable) before handling a failure.
    pub fn open(&self) -> Result<Answer, Undecodable> {
        let batch = &*self.batch;
        let answers = batch
            .answers
            .get_or_init(|| batch.replies.open(batch.model.plan()));
        answers[self.index].clone()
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
