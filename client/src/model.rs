//! What a client knows of a model.

use std::sync::Arc;

use onn_console::printable;
use onn_encoding::{Image, Input, Row, Shape, Text, sample};
use onn_inference::{Offer, Protocol};
use onn_model::{Noise, Plan, Reveal};
use onn_proto::ModelInfo;

use crate::{Error, MAX_NEW_TOKENS, Tokenizer};

static ONE_PIXEL: Image = Image::new(Shape::new(1, 1, 1));

/// The public side of a model, as a server serves it.
#[derive(Debug)]
pub struct ServedModel {
    /// As the server wrote it, which may not be safe to print.
    pub(crate) name_on_server: String,
    info: ModelInfo,
    plan: Plan,
    /// Without room for the noise.
    pub(crate) committed_plan: Plan,
    reveal: Reveal,
    noise: Option<Noise>,
    protocol: Protocol,
    hint_digest: Option<[u8; 32]>,
    fingerprint: [u8; 32],
    pub(crate) tokenizer: Option<Arc<Tokenizer>>,
}

impl ServedModel {
    pub(crate) fn new(name: &str, info: &ModelInfo, offer: &Offer) -> Result<Self, Error> {
        match offer.plan().inputs[..] {
            [Input::Image(_) | Input::Row(_) | Input::Text(_)]
            | [Input::Image(_), Input::Row(_)]
            | [Input::Row(_), Input::Image(_)] => {}
            _ => return Err(Error::UnknownInputs),
        }
        let terms = (
            &info.name,
            &info.revision[..],
            offer.plan(),
            offer.reveal(),
            offer.hint_digest(),
            offer.noise(),
        );
        let terms = minicbor::to_vec(terms).expect("a vector takes any plan");
        Ok(Self {
            name_on_server: name.into(),
            info: ModelInfo {
                table: None,
                ..info.clone()
            },
            tokenizer: None,
            plan: offer.plan().clone(),
            committed_plan: offer.plan_without_noise(),
            reveal: offer.reveal(),
            noise: offer.noise(),
            protocol: offer.protocol(),
            hint_digest: offer.hint_digest(),
            fingerprint: blake3::derive_key("onn client model fingerprint v2", &terms),
        })
    }

    /// How the server describes it. The text is safe to print. For its columns, see [`ServedModel::row`].
    pub fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// Its inputs, graph and task.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// What it reads, for [`sample::open`](crate::sample::open): a scan, a row, one of each, or a text.
    pub fn inputs(&self) -> &[Input] {
        &self.plan.inputs
    }

    /// How it reads a scan, if it reads one.
    pub fn image(&self) -> Option<&Image> {
        self.inputs().iter().find_map(|input| match input {
            Input::Image(image) => Some(image),
            _ => None,
        })
    }

    /// Its columns, if it reads a row.
    pub fn row(&self) -> Option<&Row> {
        self.plan.row()
    }

    /// How it takes a text, if it reads one.
    pub fn text(&self) -> Option<&Text> {
        self.plan.text()
    }

    /// Its tokenizer, if it reads a text. [`Tokenizer::text_of`] names a next-token model's classes.
    pub fn tokenizer(&self) -> Option<&Tokenizer> {
        self.tokenizer.as_deref()
    }

    /// The `options`, with what [`sample`] needs to read texts for it: its tokenizer, and at least one
    /// new token if it gives the next, or else none.
    pub fn reading(&self, options: &sample::Options) -> sample::Options {
        let mut options = options.clone();
        options.tokenizer = self.tokenizer.clone().map(|tokenizer| tokenizer as _);
        let asked = options.fitting.new_tokens;
        options.fitting.new_tokens = if self.plan.output.task.is_next_token {
            asked.clamp(1, MAX_NEW_TOKENS)
        } else {
            0
        };
        options
    }

    pub(crate) fn require_text(&self) -> Result<&Text, Error> {
        self.text()
            .ok_or_else(|| Error::NotForTexts(self.describe_inputs()))
    }

    /// Whether it can add so many tokens to a text of one.
    pub(crate) fn check_new_tokens(&self, count: usize) -> Result<(), Error> {
        let task = &self.plan.output.task;
        let most = self
            .text()
            .map_or(0, |text| text.tokens.min(MAX_NEW_TOKENS));
        match count {
            0 => Ok(()),
            _ if !task.is_next_token => Err(Error::CannotGenerate(task.to_string())),
            _ if count > most => Err(Error::TooManyTokens(most)),
            _ => Ok(()),
        }
    }

    /// Whether its samples can be rows of a table.
    pub(crate) fn reads_tables(&self) -> bool {
        self.row().is_some() || self.text().is_some()
    }

    /// [`ServedModel::image`], for a program that has only scans.
    ///
    /// For a model that reads none it is a stand-in of one pixel, so that a server cannot make such a
    /// program panic. [`Session::query`](crate::Session::query) then says what the model reads.
    pub fn input(&self) -> &Image {
        self.image().unwrap_or(&ONE_PIXEL)
    }

    /// Such as "scans (28x28 grey)" or "tables (12 columns)".
    pub(crate) fn describe_inputs(&self) -> String {
        if let Some(text) = self.text() {
            return format!("texts (of up to {} tokens)", text.tokens);
        }
        match (self.row(), self.image()) {
            (Some(row), Some(image)) => format!("tables ({row}) whose rows name scans ({image})"),
            (Some(row), None) => format!("tables ({row})"),
            (None, _) => format!("scans ({})", self.input()),
        }
    }

    /// The name of each class, finding or value, as the server wrote it. Those of tokens are empty.
    pub fn labels(&self) -> &[String] {
        &self.plan.output.task.labels
    }

    /// The form of its answers.
    pub fn reveal(&self) -> Reveal {
        self.reveal
    }

    /// What the server says that it adds to the scores. Only a [disclosure](crate::Client::disclose) shows that it does.
    pub fn noise(&self) -> Option<Noise> {
        self.noise
    }

    /// The protocol that runs it.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// The digest of its hint, where the protocol has one.
    pub fn hint_digest(&self) -> Option<[u8; 32]> {
        self.hint_digest
    }

    /// A digest of all that the server has said of it, which changes with the weights and is the
    /// same on every replica. It is not the [`Fingerprint`](crate::Fingerprint) that an owner publishes.
    pub fn fingerprint(&self) -> &[u8; 32] {
        &self.fingerprint
    }
}

pub(crate) fn made_printable(mut model: ModelInfo) -> ModelInfo {
    for text in [
        &mut model.name,
        &mut model.notice,
        &mut model.protocol,
        &mut model.reveal,
        &mut model.input,
        &mut model.task,
    ] {
        *text = printable(&*text);
    }
    model
}
