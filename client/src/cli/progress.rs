//! Progress bars, which show only on a terminal.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use indicatif::ProgressBar;
use onn_console::progress_bar;

use crate::Event;
use crate::results::notes;

/// Clones share the bars.
#[derive(Clone)]
pub(super) struct Progress {
    download: ProgressBar,
    reconnections: Arc<AtomicU32>,
}

impl Progress {
    pub(super) fn new() -> Self {
        Self {
            download: progress_bar("{decimal_bytes}/{decimal_total_bytes}, {eta} left")
                .with_message("fetching the model's hint"),
            reconnections: Arc::default(),
        }
    }

    /// Once answers are being printed this leaves the terminal alone, or it would wait for them.
    pub(super) fn observe(&self, event: Event<'_>) {
        match event {
            Event::Reconnecting(_) => {
                self.reconnections.fetch_add(1, Relaxed);
            }
            _ if self.download.is_finished() => {}
            Event::HintProgress { received, size } => {
                self.download.set_length(size);
                self.download.set_position(received);
            }
            Event::HintNotCached(error) => self
                .download
                .suspend(|| notes::warn_of_uncached("hint", error)),
            Event::TokenizerNotCached(error) => notes::warn_of_uncached("tokenizer", error),
        }
    }

    pub(super) fn end_download(&self) {
        self.download.finish_and_clear();
    }

    pub(super) fn reconnections(&self) -> u32 {
        self.reconnections.load(Relaxed)
    }

    /// The bar of the samples, whose message is [`Progress::activity`].
    pub(super) fn samples(&self, count: usize) -> ProgressBar {
        let bar = progress_bar("{pos}/{len}, {eta} left").with_message(self.activity());
        bar.set_length(count as u64);
        bar.tick();
        bar
    }

    pub(super) fn activity(&self) -> String {
        match self.reconnections() {
            0 => "classifying".into(),
            count => format!("classifying (reconnections: {count})"),
        }
    }
}
