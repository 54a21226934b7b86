//! Classify a scan with a model that you never see, on a server that never sees the scan.
//!
//! ```no_run
//! let client = onn_client::Client::connect("127.0.0.1:7450")?;
//! let mut session = client.open(Some("digits"))?;
//! let answer = session.classify_file("scan.png")?;
//! println!("{}", session.labels()[answer.classes[0]]);
//! # Ok::<(), onn_client::Error>(())
//! ```
//!
//! A [`Client`] is a connection, and a [`Session`] is a conversation with one model on it. Opening
//! a session costs a round trip and some public-key work, so keep it for many scans, and pass them
//! to [`Session::classify`] together so that they share round trips.
//!
//! Every call blocks, and computes on all cores. From async code, use `spawn_blocking`.

mod channel;
pub mod cli;
mod client;
mod error;
mod hint_cache;
mod meter;
mod session;

pub use client::Client;
pub use error::Error;
pub use hint_cache::HintCache;
pub use meter::Usage;
pub use onn_inference::{Offer, Protocol, Undecodable};
pub use onn_model::{Answer, Reveal, scan};
pub use onn_proto::{DEFAULT_ADDRESS, ModelInfo};
pub use session::Session;
