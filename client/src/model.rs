//! What a client knows of a model.

use onn_console::printable;
use onn_encoding::Image;
use onn_inference::{Offer, Protocol};
use onn_model::{Plan, Reveal};
use onn_proto::ModelInfo;

use crate::Error;

/// The public side of a model, as a server serves it.
#[derive(Debug)]
pub struct ServedModel {
    info: ModelInfo,
    plan: Plan,
    reveal: Reveal,
    protocol: Protocol,
    hint_digest: Option<[u8; 32]>,
    fingerprint: [u8; 32],
}

impl ServedModel {
    pub(crate) fn new(info: &ModelInfo, offer: &Offer) -> Result<Self, Error> {
        offer.plan().image().ok_or(Error::NotForScans)?;
        let terms = (
            &info.name,
            &info.revision[..],
            offer.plan(),
            offer.reveal(),
            offer.hint_digest(),
        );
        let terms = minicbor::to_vec(terms).expect("a vector takes any plan");
        Ok(Self {
            info: info.clone(),
            plan: offer.plan().clone(),
            reveal: offer.reveal(),
            protocol: offer.protocol(),
            hint_digest: offer.hint_digest(),
            fingerprint: blake3::derive_key("onn client model fingerprint v2", &terms),
        })
    }

    /// How the server describes it. The text is safe to print.
    pub fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// Its inputs, graph and task.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// How it reads a scan.
    pub fn input(&self) -> &Image {
        self.plan.image().expect("no other model is opened")
    }

    /// The name of each class, finding or value, as the server wrote it.
    pub fn labels(&self) -> &[String] {
        &self.plan.output.task.labels
    }

    /// The form of its answers.
    pub fn reveal(&self) -> Reveal {
        self.reveal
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
    /// same on every replica.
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
