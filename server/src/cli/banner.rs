//! What a server tells its owner as it starts.

use anyhow::Result;
use indicatif::DecimalBytes;
use onn_console::{Answerer, printable};

use super::models::Source;
use crate::Shared;
use crate::catalog::Entry;
use crate::net::Server;

pub(super) fn banner(shared: &Shared, server: &Server) -> Result<String> {
    let entries = shared.catalog.entries();
    let mut lines: Vec<_> = entries.iter().map(|entry| describe(entry)).collect();
    lines.push(if shared.gate.is_open_to_all() {
        "open to every program on this machine, with no budget".into()
    } else if shared.gate.is_open() {
        "open to your own programs on this machine, with no budget".into()
    } else {
        "open to invited clients only, by mutual TLS; see `onn-server invite --help`".into()
    });
    if let Some(metrics) = &server.metrics {
        lines.push(format!(
            "metrics on http://{}/metrics",
            metrics.local_addr()?
        ));
    }
    lines.push(format!("listening on {}", server.grpc.local_addr()?));
    Ok(lines.join("\n"))
}

pub(super) fn warn_of_large_budgets(shared: &Shared, sources: &[Source]) {
    let largest = shared.gate.largest_budget().unwrap_or(0);
    for (entry, source) in shared.catalog.entries().iter().zip(sources) {
        if let Some(safe) = entry
            .safe_budget()
            .filter(|&safe| safe < largest && !source.is_embedded())
        {
            onn_console::note(format_args!(
                "warning: {}: a client has a budget of {largest}, and above {safe} one that cheats may unlock \
                 weights from the hint; lower it with `onn-server budget`, or reveal less",
                printable(&entry.info.name)
            ));
        }
    }
}

fn describe(entry: &Entry) -> String {
    let info = &entry.info;
    let service = &entry.service;
    let offer = service.offer();
    let answerer = Answerer {
        name: &info.name,
        revision: &info.revision,
        output: &offer.plan().output,
        reveal: offer.reveal(),
        noise: info.noise,
        tokenizer: None,
    };
    let mut lines = vec![
        format!(
            "{}: {}, {}, {}, revision {:.8}",
            printable(&info.name),
            info.input,
            info.task,
            answerer.describe_reveal(),
            answerer.revision_in_hex()
        ),
        format!("{} protocol: {}", info.protocol, service.reason()),
    ];
    if let Some((digest, budget)) = offer.hint_digest().zip(entry.safe_budget()) {
        lines.push(format!(
            "hint {:.16}: {}, once for each client; it hides the weights up to a budget of {budget}",
            blake3::Hash::from(digest).to_hex(),
            DecimalBytes(info.hint_bytes),
        ));
    }
    if info.tokenizer_bytes > 0 {
        let size = DecimalBytes(info.tokenizer_bytes);
        lines.push(format!("tokenizer: {size}, public, once for each client"));
    }
    if offer.public_weights() {
        lines.push("the weights are public: every client receives them".into());
    }
    if !info.notice.is_empty() {
        lines.push(info.notice.clone());
    }
    lines.join("\n  ")
}
