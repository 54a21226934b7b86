//! Decoding, recording and printing answers.
//!
//! A cheating server can make an answer depend on a pixel, a cell or a word, and time what the client does next. So
//! all of this runs on threads that no session waits for.

mod cost;
mod csv;
mod failure;
mod journal;
pub(crate) mod notes;
mod printer;
mod private;
pub(crate) mod schema;
mod secret;
mod state;

use std::sync::Arc;
use std::time::SystemTime;

use onn_console::{About, Answerer, Record};
use serde::Serialize;

pub(crate) use self::cost::{Cost, Share};
pub(crate) use self::failure::Failure;
pub(crate) use self::journal::{Answered, Journal, Key, Place, Question, Questions, shows_detail};
pub(crate) use self::printer::{Format, Printer, Printout};
pub(crate) use self::private::open_private;
pub(crate) use self::secret::Secret;
pub(crate) use self::state::StateFolder;
use crate::sample::{self, Content, Likeness, Misfit, Origin};
use crate::{Answer, Reply, ServedModel, Undecodable};

/// A sample that could be read, without its values.
#[derive(Clone)]
pub(crate) struct Asking {
    pub(crate) origin: Origin,
    pub(crate) question: Question,
    /// As [`Content::digest`].
    pub(crate) digest: [u8; 32],
    pub(crate) likeness: Arc<Likeness>,
    misfit: Option<Misfit>,
}

impl Asking {
    pub(crate) fn new(questions: &Questions, origin: Origin, content: &Content) -> Self {
        Self {
            origin,
            question: questions.about(content),
            digest: content.digest,
            likeness: Arc::new(content.likeness.clone()),
            misfit: content.misfit.clone(),
        }
    }
}

/// What the asking side did with a sample. Nothing in it has been decoded.
pub(crate) enum Step {
    Unreadable(Origin, sample::Error),
    /// The last row of a watched table, which may be half-written.
    Unfinished(Origin),
    InJournal(Asking),
    Asked(Asking, Reply, Share),
}

/// What became of one sample.
pub(crate) struct Outcome {
    pub(crate) origin: Origin,
    /// None if it could not be read.
    question: Option<Question>,
    model: Arc<ServedModel>,
    time: SystemTime,
    answer: Result<Answer, Failure>,
    /// Those that a next-token model gave after that answer.
    later_tokens: Vec<u32>,
    /// None if nothing was sent.
    share: Option<Share>,
}

/// The client's own fields of a line of JSON.
#[derive(Serialize)]
pub(crate) struct Bill {
    protocol: String,
    #[serde(flatten)]
    share: Share,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resumed: bool,
}

impl Outcome {
    /// Decodes the reply, or looks the answer up. It cannot fail, since that would show in what is
    /// asked next.
    pub(crate) fn of(step: Step, model: &Arc<ServedModel>, journal: Option<&Journal>) -> Self {
        let mut time = SystemTime::now();
        let mut later_tokens = Vec::new();
        let (asking, answer, share) = match step {
            Step::Unreadable(origin, error) => {
                let failure = Failure::unreadable(error, &origin, model);
                return Self::unsent(origin, model, failure);
            }
            Step::Unfinished(origin) => return Self::unsent(origin, model, Failure::Unfinished),
            Step::Asked(asking, reply, share) => {
                let answer = reply.continuation().and_then(|continuation| {
                    later_tokens.extend(continuation.tokens.iter().skip(1));
                    reply.open()
                });
                (asking, answer.map_err(Failure::NoAnswer), Some(share))
            }
            Step::InJournal(asking) => {
                let recorded = journal.and_then(|journal| journal.recall(&asking.question));
                time = recorded
                    .as_ref()
                    .and_then(|recorded| recorded.time)
                    .unwrap_or(time);
                later_tokens.extend(recorded.iter().flat_map(|recorded| &recorded.later_tokens));
                let answer = match recorded.map(|recorded| recorded.answer) {
                    Some(Some(answer)) if model.plan().output.could_give(&answer) => Ok(answer),
                    Some(None) if model.text().is_some() => Err(Failure::UnansweredBefore),
                    Some(None) => Err(Failure::NoAnswer(Undecodable.into())),
                    _ => Err(Failure::Damaged),
                };
                (asking, answer, None)
            }
        };
        Self {
            origin: asking.origin,
            question: Some(asking.question),
            model: model.clone(),
            time,
            answer: asking
                .misfit
                .map_or(answer, |misfit| Err(Failure::NoAnswer(misfit.into()))),
            later_tokens,
            share,
        }
    }

    pub(crate) fn unsent(origin: Origin, model: &Arc<ServedModel>, failure: Failure) -> Self {
        Self {
            origin,
            question: None,
            model: model.clone(),
            time: SystemTime::now(),
            answer: Err(failure),
            later_tokens: Vec::new(),
            share: None,
        }
    }

    pub(crate) fn record(&self) -> Result<Record<'_>, &Failure> {
        let answer = self.answer.as_ref()?;
        let record = Record::new(&self.origin, answerer(&self.model), self.time, answer);
        Ok(record.followed_by(&self.later_tokens))
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.answer.as_ref().err()
    }

    /// The header of its table in CSV, and its row.
    pub(crate) fn csv(&self) -> (String, String) {
        csv::lines(self)
    }

    /// That under which a journal records it, if it could be read.
    pub(crate) fn key(&self) -> Option<Key> {
        self.question.as_ref().map(|question| question.key)
    }

    pub(crate) fn time(&self) -> SystemTime {
        self.time
    }

    pub(crate) fn about(&self) -> About {
        About::new(&self.origin, answerer(&self.model), self.time)
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.answer.is_ok() && self.share.is_none()
    }

    pub(crate) fn bill(&self) -> Bill {
        Bill {
            protocol: self.model.protocol().to_string(),
            share: self.share.unwrap_or_default(),
            resumed: self.is_resumed(),
        }
    }
}

pub(crate) fn answerer(model: &ServedModel) -> Answerer<'_> {
    Answerer {
        name: &model.info().name,
        revision: &model.info().revision,
        output: &model.plan().output,
        reveal: model.reveal(),
        noise: model.noise().map(|noise| noise.deviation),
        tokenizer: model.tokenizer(),
    }
}
