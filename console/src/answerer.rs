//! The model that gives an answer, as far as putting the answer into words needs it.

use std::borrow::Cow;

use onn_model::{Head, Output, Reveal, Scores};
use onn_tokenizer::Tokenizer;

/// The length of an honest server's revision.
const REVISION_BYTES: usize = 32;

/// The model that gives an answer.
#[derive(Clone, Copy, Debug)]
pub struct Answerer<'a> {
    /// Its name on its server. That of a proof has no name and no revision.
    pub name: &'a str,
    /// Its revision.
    pub revision: &'a [u8],
    /// What its logits mean.
    pub output: &'a Output,
    /// The form of its answers.
    pub reveal: Reveal,
    /// The standard deviation of any noise on its scores.
    pub noise: Option<f64>,
    /// Its tokenizer, if it reads text.
    pub tokenizer: Option<&'a Tokenizer>,
}

impl<'a> Answerer<'a> {
    /// The name of a class, or the text of a token.
    pub(crate) fn label(&self, class: usize) -> Cow<'a, str> {
        match self.next_token_tokenizer() {
            Some(tokenizer) => tokenizer.text_of(&[class as u32]).into(),
            None => self.output.task.labels[class].as_str().into(),
        }
    }

    pub(crate) fn next_token_tokenizer(&self) -> Option<&'a Tokenizer> {
        self.tokenizer.filter(|_| self.output.task.is_next_token)
    }

    /// The revision in hex digits.
    pub fn revision_in_hex(&self) -> String {
        // A server could send any number of bytes.
        self.revision
            .iter()
            .take(REVISION_BYTES)
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }

    fn noisy_unit(&self) -> &'static str {
        match (self.output.task.scores, &self.output.task.head) {
            (Scores::Logarithms, _) => "each value's logarithm",
            (_, Head::Values(_)) => "each value",
            (Scores::Probabilities, _) => "each probability",
            _ => "each logit",
        }
    }

    /// Such as "reveals label (3.3 bits an answer)".
    pub fn describe_reveal(&self) -> String {
        let form = match (self.reveal, &self.output.task.head) {
            (Reveal::Label, Head::Values(_)) => "values in steps".into(),
            (_, Head::Values(_)) if self.noise.is_some() => "values".into(),
            (_, Head::Values(_)) => "exact values".into(),
            (reveal, _) => reveal.to_string(),
        };
        let noise = self
            .noise
            .map(|deviation| format!(" with noise of {deviation} on {}", self.noisy_unit()))
            .unwrap_or_default();
        format!(
            "reveals {form}{noise} ({:.1} bits an answer)",
            self.reveal.bits(self.output)
        )
    }
}
