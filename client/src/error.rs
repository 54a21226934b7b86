//! What can go wrong for a client.

use onn_console::printable;
use onn_inference::Undecodable;
use onn_model::scan;
use tonic::{Code, Status};

/// Why a call failed. Text from the server is escaped, so every message is safe to print.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is not of the form `HOST:PORT`.
    #[error("{0:?} is not a server address; write HOST:PORT")]
    Address(String),
    /// No connection could be made.
    #[error("cannot reach {address}: {reason}; is onn-server running there?")]
    Unreachable {
        /// The server's address.
        address: String,
        /// The operating system's reason.
        reason: String,
    },
    /// The connection broke, or the other end does not speak the contract.
    #[error("the connection to the server failed: {0}")]
    Transport(String),
    /// The server turned the call down.
    #[error("the server refused: {0}")]
    Refused(String),
    /// The server broke the protocol, or the images do not suit the model.
    #[error(transparent)]
    Protocol(#[from] onn_inference::Error),
    /// A scan could not be read.
    #[error(transparent)]
    Scan(#[from] scan::Error),
    /// The server's circuit gave no valid answer. Never tell the server, nor retry because of it:
    /// a cheating server would learn a bit of the scan.
    #[error(transparent)]
    Undecodable(#[from] Undecodable),
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::Unknown
            | Code::Internal
            | Code::Unavailable
            | Code::Cancelled
            | Code::Unimplemented => Error::Transport(root_cause(&status)),
            _ => Error::Refused(printable(status.message())),
        }
    }
}

/// The innermost error, since the layers of a gRPC stack add little to it.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    match (error.source(), error.downcast_ref::<Status>()) {
        (Some(source), _) => root_cause(source),
        (None, Some(status)) if status.message().is_empty() => status.code().to_string(),
        (None, Some(status)) => printable(status.message()),
        (None, None) => printable(error),
    }
}
