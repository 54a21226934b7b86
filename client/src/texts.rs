//! Asking about texts, and continuing them a token at a time.

use std::iter::zip;
use std::time::{Duration, Instant};

use onn_encoding::text::Fitting;

use crate::rows::Asked;
use crate::{Error, NoAnswer, Reply, Session, Text, sample};

/// The most tokens to generate for one text. Each is a query.
pub const MAX_NEW_TOKENS: usize = 256;

/// The time between a reply and the query that goes on from it, or else a multiple.
const PAUSE: Duration = Duration::from_millis(20);

impl Session {
    /// Asks about `texts`, which form one batch of at most [`Session::batch_limit`]. One that the
    /// model cannot take is sent all the same, and [`Reply::open`] says what is wrong with it.
    /// Its [origin](sample::Origin::is_truncated) tells whether one was cut.
    ///
    /// A next-token model is asked [`Fitting::new_tokens`] times, whatever it answers, and
    /// [`Reply::continuation`] has the result.
    ///
    /// # Errors
    ///
    /// Before anything is sent, if the model reads no text, or it or the budget has no room for so
    /// many new tokens. Later, if the session fails.
    pub fn query_texts(
        &mut self,
        texts: &[impl AsRef<str>],
        fitting: Fitting,
    ) -> Result<Vec<Asked>, Error> {
        let model = self.model().clone();
        model.require_text()?;
        model.check_new_tokens(fitting.new_tokens)?;
        let options = model.reading(&sample::Options {
            fitting,
            ..sample::Options::default()
        });
        let samples = zip(1.., texts).flat_map(|(number, text)| {
            sample::typed(number, text.as_ref(), model.inputs(), &options)
        });
        self.query_readable(samples.collect(), options.fitting)
    }

    /// As [`Session::ask`]. A next-token model is then asked again, with each answer added to its text.
    pub(crate) fn ask_and_continue(
        &mut self,
        samples: &[&[u16]],
        misfits: impl IntoIterator<Item = Option<NoAnswer>>,
        fitting: Fitting,
    ) -> Result<Vec<Reply>, Error> {
        let model = self.model().clone();
        let Some(text) = model.text().filter(|_| fitting.new_tokens > 1) else {
            return self.ask(samples, misfits);
        };
        let needed = (samples.len() * fitting.new_tokens) as u64;
        if let Some(left) = self
            .queries_left()
            .filter(|left| (1..needed).contains(left))
        {
            return Err(Error::BudgetTooSmall { needed, left });
        }
        let mut replies = self.ask(samples, misfits)?;
        let mut texts = Vec::from_iter(samples.iter().map(|values| values.to_vec()));
        for _ in 1..fitting.new_tokens {
            in_even_time(|| {
                for (values, reply) in zip(&mut texts, &replies) {
                    *values = extended(text, values, reply.last_token());
                }
            });
            let samples = Vec::from_iter(texts.iter().map(Vec::as_slice));
            let next = self.ask(&samples, samples.iter().map(|_| None))?;
            for (reply, next) in zip(&mut replies, next) {
                reply.follow_with(next);
            }
        }
        Ok(replies)
    }
}

/// Padding stands in for a `token` that did not come, so that the queries go on.
fn extended(text: &Text, values: &[u16], token: Option<u32>) -> Vec<u16> {
    let mut ids = text.decode(values);
    let token = token.filter(|&id| (id as usize) < text.vocabulary);
    ids.push(token.unwrap_or(text.pad_id));
    ids.truncate(text.tokens);
    text.encode(&ids).into_iter().map(u16::from).collect()
}

/// A cheating server can make an answer depend on a word, and time the next query.
fn in_even_time(work: impl FnOnce()) {
    let started = Instant::now();
    work();
    let pauses = started.elapsed().div_duration_f64(PAUSE) as u32 + 1;
    std::thread::sleep((PAUSE * pauses).saturating_sub(started.elapsed()));
}
