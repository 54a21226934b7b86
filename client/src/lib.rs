//! Classify a scan, a table's row or a text with a model that you never see, on a server that never sees it.
//!
//! ```no_run
//! use onn_client::{Client, scan};
//!
//! let mut session = Client::invited("lab.credentials")?.open(Some("digits"))?;
//! let scan = scan::load("scan.png".as_ref(), session.model().input())?;
//! let reply = session.query(&[scan])?.remove(0);
//! // Hang up first, so that the server cannot time what is done with the answer.
//! drop(session);
//! let answer = reply.open()?;
//! println!("{}", reply.model().labels()[answer.classes[0]]);
//! # Ok::<(), onn_client::Error>(())
//! ```
//!
//! A [`Client`] names a server: [`Client::invited`] takes the file that the model's owner gave you,
//! and [`Client::connect`] the address of a server on this machine. A [`Session`] is a connection to
//! one of its models. Opening one costs three round trips and some public-key work, so keep it for
//! many scans, and pass them to [`Session::query`] together so that they share round trips.
//!
//! Every call blocks, and computes on all cores. From async code, use `spawn_blocking`, and drop
//! the session there too. No call waits for ever ([`Client::with_timeout`]), and a session whose
//! connection breaks makes another ([`Client::with_retries`]).
//!
//! With `default-features = false`, the crate is this library alone, without the program.
//!
//! # Tables
//!
//! A model may read the columns of [`ServedModel::row`]. Ask about rows that are in memory, or about
//! those of a CSV or `.xlsx` file:
//!
//! ```no_run
//! use onn_client::row::Value::{Missing, Number, Text};
//! use onn_client::{Client, sample};
//!
//! let mut session = Client::invited("lab.credentials")?.open(Some("risk"))?;
//! let rows = [[Number(61.0), Text("female")], [Missing, Text("male")]];
//! let from_memory = session.query_rows(&["age", "sex"], &rows)?;
//!
//! let options = sample::Options { id: Some("patient".into()), ..Default::default() };
//! let from_file: Vec<_> = session.query_file("patients.csv", &options).collect();
//! drop(session);
//!
//! println!("{:?}", from_memory[0].open()?.classes);
//! for (origin, reply) in from_file {
//!     match reply?.open() {
//!         Ok(answer) => println!("{:?}: {:?}", origin.id, answer.classes),
//!         Err(reason) => eprintln!("row {:?}: {reason}", origin.row),
//!     }
//! }
//! # Ok::<(), onn_client::Error>(())
//! ```
//!
//! # Texts
//!
//! A model may read a [text](ServedModel::text), and either classify it or give its next token. The session
//! gets the tokenizer. [`Session::query_file`] takes `.txt` files and tables.
//!
//! ```no_run
//! use onn_client::{Client, Fitting};
//!
//! let mut session = Client::invited("lab.credentials")?.open(Some("gpt2"))?;
//! let fitting = Fitting { truncate: true, new_tokens: 5 };
//! let replies = session.query_texts(&["The lungs are"], fitting)?;
//! drop(session);
//!
//! for (origin, reply) in replies {
//!     println!("{:?}, cut: {}", reply?.continuation()?.text, origin.is_truncated);
//! }
//! # Ok::<(), onn_client::Error>(())
//! ```
//!
//! # Proofs
//!
//! [`Client::expecting`] refuses a server that claims another model than the published one.
//! [`Client::disclose`] shows it samples and checks its proof of their answers, and [`proof`] verifies a file.
//!
//! # A server that cheats
//!
//! It can make an answer depend on a pixel, a cell or a word, and then watch what you do next and when.
//! So open a [`Reply`] only after the session has ended, as above, or on a thread that it never waits for:
//!
//! ```no_run
//! # let mut session = onn_client::Client::connect("127.0.0.1:7450")?.open(None)?;
//! # let images: Vec<Vec<u8>> = Vec::new();
//! let (sender, replies) = std::sync::mpsc::channel::<onn_client::Reply>();
//! let reader = std::thread::spawn(move || {
//!     for reply in replies {
//!         println!("{:?}", reply.open());
//!     }
//! });
//! for batch in images.chunks(session.default_batch()) {
//!     for reply in session.query(batch)? {
//!         _ = sender.send(reply);
//!     }
//! }
//! drop((session, sender));
//! reader.join().unwrap();
//! # Ok::<(), onn_client::Error>(())
//! ```

mod alert;
mod channel;
#[cfg(feature = "cli")]
pub mod cli;
mod client;
mod connection;
#[cfg(feature = "cli")]
mod controls;
#[cfg(feature = "cli")]
mod daemon;
mod error;
mod hint_cache;
mod meter;
mod model;
mod proofs;
mod reply;
#[cfg(feature = "cli")]
mod results;
mod retry;
mod rows;
pub mod scan;
mod session;
mod target;
mod texts;
mod tokenizer;

pub use client::{Client, Event};
pub use error::Error;
pub use hint_cache::HintCache;
pub use meter::Usage;
pub use model::ServedModel;
pub use onn_encoding::text::Fitting;
pub use onn_encoding::{Image, Input, Text, row, sample};
pub use onn_inference::{Offer, Protocol, Undecodable};
pub use onn_model::{Answer, Head, Noise, Reveal, Task};
pub use onn_proof::{self as proof, Fingerprint};
pub use onn_proto::{Column, DEFAULT_ADDRESS, ModelInfo, Table};
pub use onn_tokenizer::{Continuation, InvalidTokenizer, Tokenizer};
pub use proofs::Disclosure;
pub use reply::{NoAnswer, Reply};
pub use session::Session;
pub use texts::MAX_NEW_TOKENS;
pub use tokio_util::sync::CancellationToken;
