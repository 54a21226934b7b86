//! The models that a server offers.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use anyhow::{Result, ensure};
use bytes::Bytes;
use onn_console::printable;
use onn_inference::Service;
use onn_model::Model;
use onn_proof::Prover;
use onn_proto::{MAX_PAYLOAD, ModelInfo, Table};

use crate::limits::{Limits, MEBIBYTE};
use crate::lock;
use crate::refusal::Refusal;

const DEFAULT_MEMORY_LIMIT: u64 = 512 * MEBIBYTE;
/// The bytes that one model's columns may take in the list of models.
const LISTED_TABLE_BYTES: usize = 8 << 10;

/// Named models. The first is the default.
pub(crate) struct Catalog {
    entries: Mutex<Vec<Arc<Entry>>>,
    /// Models that have been replaced. Their hints and tokenizers are served while a session still uses them.
    retired: Mutex<Vec<Weak<Entry>>>,
    memory_limit: u64,
    max_batch: usize,
}

/// One model. A session keeps the entry that it opened with.
pub(crate) struct Entry {
    pub(crate) info: ModelInfo,
    pub(crate) service: Arc<Service>,
    tokenizer: Option<Bytes>,
    prover: OnceLock<Result<Prover<Arc<Model>>, onn_proof::Error>>,
    cache: Option<PathBuf>,
    replaced: AtomicBool,
}

impl Catalog {
    pub(crate) fn new(entries: Vec<Entry>, limits: &Limits) -> Result<Self> {
        let largest = entries.iter().map(|entry| entry.memory(1)).max();
        let catalog = Self {
            entries: Mutex::default(),
            retired: Mutex::default(),
            memory_limit: limits.memory_limit.map_or_else(
                || DEFAULT_MEMORY_LIMIT.max(2 * largest.unwrap_or_default()),
                |megabytes| megabytes as u64 * MEBIBYTE,
            ),
            max_batch: limits.max_batch,
        };
        for entry in entries {
            let name = &entry.info.name;
            ensure!(!name.is_empty(), "a model's name is empty");
            ensure!(
                catalog.find(name).is_err(),
                "two models are named {name:?}; rename one with --model NAME=FILE"
            );
            catalog.put(entry)?;
        }
        Ok(catalog)
    }

    /// Offers `entry`, in place of any model of its name.
    pub(crate) fn put(&self, mut entry: Entry) -> Result<()> {
        // No request may take more than half of the memory, so that no client can hold it all.
        let fits = |&images: &usize| 2 * entry.memory(images) <= self.memory_limit;
        ensure!(
            fits(&1),
            "{}: its queries need a --memory-limit of {} or more",
            printable(&entry.info.name),
            (2 * entry.memory(1)).div_ceil(MEBIBYTE)
        );
        let most = entry.service.offer().batch_limit().min(self.max_batch);
        entry.info.batch_limit = (1..=most).take_while(fits).count() as u32;

        let mut entries = lock(&self.entries);
        let Some(old) = entries
            .iter_mut()
            .find(|old| old.info.name == entry.info.name)
        else {
            entries.push(Arc::new(entry));
            return Ok(());
        };
        let mut retired = lock(&self.retired);
        retired.retain(|entry| entry.strong_count() > 0);
        retired.push(Arc::downgrade(old));
        old.replaced.store(true, Relaxed);
        *old = Arc::new(entry);
        Ok(())
    }

    /// Bytes of working memory for all requests together.
    pub(crate) fn memory_limit(&self) -> u64 {
        self.memory_limit
    }

    /// Every model, the default first.
    pub(crate) fn entries(&self) -> Vec<Arc<Entry>> {
        lock(&self.entries).clone()
    }

    /// What clients are told of every model. The tables share half of the one message that holds it.
    pub(crate) fn list(&self, queries_left: Option<u64>) -> Vec<ModelInfo> {
        let entries = self.entries();
        let room = LISTED_TABLE_BYTES.min(MAX_PAYLOAD / 2 / entries.len().max(1));
        let describe = |entry: &Arc<Entry>| ModelInfo {
            queries_left,
            table: Table::within(&entry.service.offer().plan().inputs, room),
            ..entry.info.clone()
        };
        entries.iter().map(describe).collect()
    }

    /// The model of this name, or the default for an empty name.
    pub(crate) fn find(&self, name: &str) -> Result<Arc<Entry>, Refusal> {
        let entries = lock(&self.entries);
        let names = || entries.iter().map(|entry| entry.info.name.as_str());
        match names().position(|own| name.is_empty() || own == name) {
            Some(index) => Ok(entries[index].clone()),
            None => Err(Refusal::NoModel {
                name: name.into(),
                choices: names().collect::<Vec<_>>().join(", "),
            }),
        }
    }

    pub(crate) fn hint(&self, digest: &[u8]) -> Option<Bytes> {
        let has_it = |entry: &Arc<Entry>| {
            entry
                .service
                .offer()
                .hint_digest()
                .is_some_and(|own| own == digest)
        };
        self.in_use().find(has_it)?.service.hint()
    }

    pub(crate) fn tokenizer(&self, digest: &[u8]) -> Option<Bytes> {
        let has_it = |entry: &Arc<Entry>| {
            entry
                .service
                .offer()
                .plan()
                .text()
                .is_some_and(|text| text.tokenizer_digest == digest)
        };
        self.in_use().find(has_it)?.tokenizer.clone()
    }

    fn in_use(&self) -> impl Iterator<Item = Arc<Entry>> {
        let mut entries = self.entries();
        entries.extend(lock(&self.retired).iter().filter_map(Weak::upgrade));
        entries.into_iter()
    }
}

impl Entry {
    /// Clients show the `notice`, if any, beside the answers.
    pub(crate) fn new(
        name: &str,
        notice: &str,
        service: Service,
        tokenizer: Option<Bytes>,
        cache: Option<PathBuf>,
    ) -> Self {
        let offer = service.offer();
        let info = ModelInfo {
            name: name.into(),
            notice: notice.into(),
            protocol: offer.protocol().to_string(),
            reveal: offer.reveal().to_string(),
            noise: offer.noise().map(|noise| noise.deviation),
            input: offer.plan().inputs_in_words(),
            classes: offer.plan().output.task.labels.len() as u32,
            task: offer.plan().output.task.to_string(),
            bytes_per_query: offer.cost().bytes,
            hint_bytes: offer.cost().hint_bytes,
            tokenizer_bytes: tokenizer.as_ref().map_or(0, |file| file.len() as u64),
            revision: service.revision().to_vec().into(),
            ..ModelInfo::default()
        };
        Self {
            info,
            service: Arc::new(service),
            tokenizer,
            prover: OnceLock::new(),
            cache,
            replaced: AtomicBool::new(false),
        }
    }

    /// The first call commits to the model, unless the cache has its commitment.
    pub(crate) fn prover(&self) -> Result<&Prover<Arc<Model>>, Refusal> {
        let commit = || Prover::with_cache(self.service.model(), self.cache.as_deref());
        let prover = self.prover.get_or_init(commit).as_ref();
        prover.map_err(|error| Refusal::Unprovable(error.clone()))
    }

    /// About the bytes of memory that a request needs.
    pub(crate) fn memory(&self, images: usize) -> u64 {
        let cost = self.service.offer().cost();
        cost.memory + images as u64 * cost.memory_per_image
    }

    /// The most answers with which a client that cheats cannot weaken its hint, if it has one.
    pub(crate) fn safe_budget(&self) -> Option<u64> {
        let offer = self.service.offer();
        let bits = offer.reveal().bits(&offer.plan().output);
        offer
            .hint_digest()
            .map(|_| (onn_inference::HINT_SAFE_BITS / bits) as u64)
    }

    pub(crate) fn is_replaced(&self) -> bool {
        self.replaced.load(Relaxed)
    }
}
