//! What a client knows of a model.

use onn_console::printable;
use onn_inference::{Offer, Protocol};
use onn_model::{Input, Plan, Reveal};
use onn_proto::ModelInfo;

/// The public side of a model, as a server serves it.
#[derive(Debug)]
pub struct ServedModel {
    info: ModelInfo,
    plan: Plan,
    reveal: Reveal,
    protocol: Protocol,
    fingerprint: [u8; 32],
    source_of_answers: [u8; 32],
}

impl ServedModel {
    pub(crate) fn new(info: &ModelInfo, offer: &Offer) -> Self {
        let terms = (
            &info.name,
            &info.revision[..],
            offer.plan(),
            offer.reveal(),
            offer.hint_digest(),
        );
        let terms = postcard::to_stdvec(&terms).expect("a vector takes any plan");
        let source = (&info.name, &info.revision[..], offer.reveal().to_string());
        let source = postcard::to_stdvec(&source).expect("a vector takes any text");
        Self {
            source_of_answers: blake3::derive_key("onn client source of answers v2", &source),
            info: info.clone(),
            plan: offer.plan().clone(),
            reveal: offer.reveal(),
            protocol: offer.protocol(),
            fingerprint: blake3::derive_key("onn client model fingerprint v1", &terms),
        }
    }

    /// How the server describes it. The text is safe to print.
    pub fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// Its graph, shapes and labels.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The size and colour that it reads.
    pub fn input(&self) -> &Input {
        &self.plan.input
    }

    /// The name of each class, as the server wrote it.
    pub fn labels(&self) -> &[String] {
        &self.plan.output.labels
    }

    /// The form of its answers.
    pub fn reveal(&self) -> Reveal {
        self.reveal
    }

    /// The protocol that runs it.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// A digest of all that the server has said of it, which changes with the weights and is the
    /// same on every replica.
    pub fn fingerprint(&self) -> &[u8; 32] {
        &self.fingerprint
    }

    /// A digest of what decides its answers. Another protocol or release leaves it the same.
    pub(crate) fn source_of_answers(&self) -> &[u8; 32] {
        &self.source_of_answers
    }
}

pub(crate) fn made_printable(mut model: ModelInfo) -> ModelInfo {
    for text in [
        &mut model.name,
        &mut model.notice,
        &mut model.protocol,
        &mut model.reveal,
        &mut model.input,
    ] {
        *text = printable(&*text);
    }
    model
}
