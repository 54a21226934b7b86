//! The models that a server offers.

use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use onn_inference::Service;
use onn_proto::ModelInfo;

/// Named models. The first is the default.
#[derive(Default)]
pub struct Catalog {
    entries: Vec<Entry>,
}

/// One model of a [`Catalog`]. A session keeps its own clone.
#[derive(Clone)]
pub struct Entry {
    /// What clients are told about it.
    pub info: ModelInfo,
    /// The model, ready to serve.
    pub service: Arc<Service>,
}

impl Catalog {
    /// Offers `service` under `name`. Clients show the `notice`, if any, beside its answers.
    pub fn add(&mut self, name: &str, notice: &str, service: Service) -> Result<()> {
        ensure!(!name.is_empty(), "a model's name is empty");
        ensure!(
            self.find(name).is_none(),
            "two models are named {name:?}; rename one with --model NAME=FILE"
        );
        let offer = service.offer();
        let cost = offer.cost();
        let info = ModelInfo {
            name: name.into(),
            notice: notice.into(),
            protocol: offer.protocol().to_string(),
            reveal: offer.reveal().to_string(),
            input: onn_console::describe_input(&offer.plan().input),
            classes: offer.plan().output.labels.len() as u32,
            bytes_per_query: cost.bytes,
            hint_bytes: cost.hint_bytes,
            batch_limit: offer.batch_limit() as u32,
            queries_left: None,
        };
        self.entries.push(Entry {
            info,
            service: Arc::new(service),
        });
        Ok(())
    }

    /// Every model, the default first.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The model of this name, or the default for an empty name.
    pub fn find(&self, name: &str) -> Option<&Entry> {
        self.entries
            .iter()
            .find(|entry| name.is_empty() || entry.info.name == name)
    }

    pub(crate) fn hint(&self, digest: &[u8]) -> Option<Bytes> {
        let matches = |entry: &&Entry| {
            entry
                .service
                .offer()
                .hint_digest()
                .is_some_and(|own| own == digest)
        };
        self.entries.iter().find(matches)?.service.hint()
    }
}
