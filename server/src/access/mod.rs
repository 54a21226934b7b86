//! Who may call. TLS shows that a client holds a certificate's key, and the ledger says what that
//! certificate may do.

mod authority;
mod caller;
mod fitness;
mod gate;
mod state;
mod tls;

pub(crate) use authority::{Authority, SERVER_NAME, fingerprint};
pub(crate) use caller::Caller;
pub(crate) use fitness::check_client_chain;
pub(crate) use gate::{Anonymous, Gate};
pub(crate) use state::{State, secret_file};
pub(crate) use tls::{TlsOptions, read_certificates, read_key};
