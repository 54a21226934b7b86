//! The model owner's side of `onn`: a [`Catalog`] of models, served over gRPC by a [`Server`].
//!
//! The network runs on an async runtime, and each session's protocol on a thread of its own.

mod catalog;
mod channel;
pub mod cli;
mod rpc;
mod server;
mod session;

pub use catalog::{Catalog, Entry};
pub use server::Server;
