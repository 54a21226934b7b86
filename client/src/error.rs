//! What can go wrong for a client.

use std::path::PathBuf;
use std::time::Duration;

use onn_console::printable;
use onn_encoding::{sample, scan};
use onn_proto::CredentialsError;
use tonic::{Code, Status};

use crate::{Fingerprint, InvalidTokenizer, NoAnswer};

/// Why a call failed. Text from the server is escaped, so every message is safe to print.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is not of the form `HOST:PORT`.
    #[error("{0:?} is not a server address; write HOST:PORT")]
    Address(String),
    /// The credentials file cannot be used.
    #[error("cannot use the credentials file {}: {reason}", printable(path.display()))]
    Credentials {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: CredentialsError,
    },
    /// The server at this address is on another machine, and nothing is sent there without TLS.
    #[error(
        "the server at {0} needs --credentials FILE; its owner makes one with `onn-server invite`"
    )]
    NeedsCredentials(String),
    /// Whatever answered did not prove that it is the server of the credentials. It was sent nothing.
    #[error(
        "{address} is not the server that these credentials are for ({reason}); check --server and --credentials"
    )]
    WrongServer {
        /// The address that was dialled.
        address: String,
        /// What was wrong with its proof.
        reason: String,
    },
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
    /// The server sent no message for this long.
    #[error("the server has not replied for {0:?}; if it is only slow, raise --timeout")]
    Stalled(Duration),
    /// The server turned the call down for now.
    #[error("the server refused: {0}")]
    Busy(String),
    /// The server does not know the credentials, or has revoked them.
    #[error("the server refused: {0}")]
    Unauthenticated(String),
    /// The query budget does not cover the batch, which was not charged.
    #[error("the server refused: {0}")]
    BudgetSpent(String),
    /// The budget would run out before all the tokens are generated. Nothing was sent.
    #[error("generating takes {needed} queries, and the budget has {left} left")]
    BudgetTooSmall {
        /// One for each new token of each text.
        needed: u64,
        /// As the session knows it.
        left: u64,
    },
    /// The server turned the call down for another reason, such as its version or the model's name.
    #[error("the server refused: {0}")]
    Refused(String),
    /// A new connection found another model under the session's name. Open a new session.
    #[error("the server's model was replaced; start again to use the new one")]
    ModelChanged,
    /// The server does not claim the [expected](crate::Client::expecting) fingerprint.
    #[error(
        "the server's model {model} has the fingerprint {claimed}, and not the one that is expected; check --model"
    )]
    OtherFingerprint {
        /// The model's name.
        model: String,
        /// What the server claims.
        claimed: Fingerprint,
    },
    /// A proof is about the model with this fingerprint, and another is expected.
    #[error("the proof is about the model {0}, and not the one that --expect names")]
    ProofOfOther(Fingerprint),
    /// The client's [token](crate::Client::with_cancellation) was cancelled.
    #[error("the call was cancelled")]
    Cancelled,
    /// The server's proof is of another plan, form of answer or noise than it serves, or of another coin.
    #[error("the server's proof is not about the model and the noise that it serves")]
    OtherProof,
    /// The server saw the coin for its noise, and then gave no proof. Asking again gives it a second draw.
    #[error(
        "the server drew its noise and then gave no valid proof ({0}); if you ask again, it has had a choice of two draws"
    )]
    WithheldDraw(Box<Error>),
    /// More samples than this were to be disclosed at once. Nothing was sent.
    #[error("at most {0} samples of this model can be disclosed at a time")]
    LargeDisclosure(usize),
    /// The samples cannot be proved, or the server's proof is refused.
    #[error(transparent)]
    Proof(#[from] onn_proof::Error),
    /// The model reads something else than a scan, a row, one of each, or a text.
    #[error("the model reads inputs that this release cannot send; upgrade it")]
    UnknownInputs,
    /// Scans alone were given to a model that reads what this describes.
    #[error("the model reads {0}, and was given scans")]
    NotForScans(String),
    /// Rows alone were given to a model that reads what this describes.
    #[error("the model reads {0}, and was given rows")]
    NotForRows(String),
    /// Texts were given to a model that reads what this describes.
    #[error("the model reads {0}, and was given texts")]
    NotForTexts(String),
    /// Tokens were to be generated by a model that answers with what this describes.
    #[error("only a next-token model can generate, and this one gives {0}")]
    CannotGenerate(String),
    /// More tokens were to be generated than this.
    #[error("at most {0} tokens can be generated with this model")]
    TooManyTokens(usize),
    /// The server's tokenizer is too large, or is not the one that the model's plan names.
    #[error("the server's tokenizer is too large, or is not its model's")]
    WrongTokenizer,
    /// The server's tokenizer cannot be run safely.
    #[error("the model's tokenizer is refused: {0}")]
    Tokenizer(InvalidTokenizer),
    /// The names that came with some rows lack this column of the model's, or have it twice.
    #[error("the rows need exactly one column named \"{0}\"")]
    Column(String),
    /// The row at this index has more or fewer values than there are names.
    #[error("the row at index {0} does not have one value for each column")]
    RowLength(usize),
    /// The server broke the protocol, or the samples do not suit the model.
    #[error(transparent)]
    Protocol(#[from] onn_inference::Error),
    /// A scan could not be read.
    #[error(transparent)]
    Scan(#[from] scan::Error),
    /// A file, or one sample of it, could not be read.
    #[error(transparent)]
    Sample(#[from] sample::Error),
    /// The reply holds no answer. Never tell the server, nor retry because of it:
    /// a cheating server would learn a bit of the sample.
    #[error(transparent)]
    NoAnswer(#[from] NoAnswer),
}

impl Error {
    /// Whether the same call may succeed later. No such error depends on a sample or an answer.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. } | Self::Transport(_) | Self::Stalled(_) | Self::Busy(_)
        )
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        // A status with a source was made on this side, from a failure of the transport.
        let is_local = std::error::Error::source(&status).is_some();
        let message = root_cause(&status);
        match status.code() {
            // In TLS 1.3 the verdict on a client's certificate comes after its handshake.
            _ if is_local && message.starts_with("received fatal alert") => {
                Error::Unauthenticated(format!(
                    "it does not accept these credentials ({message}); ask its owner for new ones"
                ))
            }
            _ if is_local => Error::Transport(message),
            Code::Unknown | Code::Internal | Code::Cancelled => Error::Transport(message),
            Code::Unavailable | Code::ResourceExhausted | Code::DeadlineExceeded => {
                Error::Busy(message)
            }
            Code::Unauthenticated => Error::Unauthenticated(message),
            Code::PermissionDenied => Error::BudgetSpent(message),
            Code::Unimplemented => Error::Refused(
                "it does not know this call; check that it is onn-server, and of this version"
                    .into(),
            ),
            _ => Error::Refused(message),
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
