//! The server's log, on standard error.

use std::io;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(clap::Args)]
#[command(next_help_heading = "Logs")]
pub(super) struct Logs {
    /// Lines for people, or one JSON object a line
    #[arg(long, value_enum, default_value_t = Format::Text, value_name = "FORMAT")]
    log_format: Format,
    /// error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logs {
    pub(super) fn start(&self) {
        // Libraries are left out at every level, since they may print what crosses the wire.
        let own = Targets::new().with_target("onn_server", self.log_level);
        let log = tracing_subscriber::fmt()
            .with_writer(io::stderr)
            .with_max_level(self.log_level)
            .with_target(false)
            .log_internal_errors(false);
        match self.log_format {
            Format::Text => log.finish().with(own).init(),
            Format::Json => log.json().flatten_event(true).finish().with(own).init(),
        }
    }
}
