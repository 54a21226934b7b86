//! Classifies images one at a time on one session, and prints a line of JSON for each.
//!
//! `seconds` is the query alone, without the session's set-up or the reading of the file.

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use onn_client::{Client, scan};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Arguments {
    /// The file from `onn-server invite`
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,
    /// The server's address
    #[arg(long, value_name = "ADDR")]
    server: Option<String>,
    /// Scans, or folders of them
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let client = Client::new(
        arguments.server.as_deref(),
        arguments.credentials.as_deref(),
    )?;
    let mut session = client.open(None)?;
    let mut results = Vec::new();
    for image in scan::find(&arguments.images) {
        let scan = scan::load(&image, session.model().input())?;
        let started = Instant::now();
        let before = session.usage();
        let reply = session.query(&[scan])?.remove(0);
        results.push((image, reply, started.elapsed(), session.usage() - before));
    }
    // The answers are read once the server can no longer time what is done with them.
    drop(session);
    for (image, reply, time, usage) in results {
        let class = reply.open()?.classes.first().copied();
        let line = serde_json::json!({
            "image": image.to_string_lossy(),
            "class": class,
            "label": class.map(|class| &reply.model().labels()[class]),
            "seconds": time.as_secs_f64(),
            "bytes_sent": usage.bytes_sent,
            "bytes_received": usage.bytes_received,
            "round_trips": usage.round_trips,
        });
        println!("{line}");
    }
    Ok(())
}
