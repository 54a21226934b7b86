//! Every way in which a server turns a client down. `onn.proto` says what the codes promise.

use tonic::{Code, Status};

/// Each message follows "the server refused: ", and none depends on a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("it needs credentials; ask its owner for an invitation, and pass --credentials FILE")]
    NoCredentials,
    #[error(
        "it serves only the user who started it; ask its owner for an invitation, and pass --credentials FILE"
    )]
    OtherUser,
    #[error("it does not know these credentials; ask its owner for a new invitation")]
    Unknown,
    #[error("these credentials are revoked; ask its owner for a new invitation")]
    Revoked,
    #[error("the budget of {0} queries is spent; ask its owner to raise it")]
    Spent(u64),
    #[error(
        "the budget has {left} queries left and this needs {needed}; send fewer, or ask its owner to raise it"
    )]
    OverBudget { left: u64, needed: u64 },
    #[error("it cannot use its store of budgets; try again shortly")]
    NoLedger,
    #[error("it is shutting down; connect again")]
    Draining,
    #[error("the session was idle for too long; connect again")]
    Idle,
    #[error("the model has been replaced; connect again")]
    Replaced,
    #[error("it is busy, since {0}; try again later")]
    Busy(&'static str),
    #[error("the client stalled, or its link is too slow; try again")]
    Stalled,
    #[error("a batch holds at most {limit} images here, not {images}; lower --batch")]
    Batch { images: usize, limit: u32 },
    #[error(
        "the client speaks protocol version {0} and the server version {own}; upgrade the older one",
        own = onn_proto::VERSION
    )]
    Version(u32),
    // A status travels in a header, so it must stay short.
    #[error("it has no model {name:.64}; choose from {choices:.512}")]
    NoModel { name: String, choices: String },
    #[error("it has no such {0}; connect again, in case the model has been replaced")]
    NoDownload(&'static str),
    #[error("it cannot prove this: {0}")]
    Unprovable(onn_proof::Error),
    #[error("{0}")]
    Oversized(String),
    #[error("{0}")]
    Malformed(String),
}

impl Refusal {
    /// Its status code, and its label in the metrics.
    pub(crate) fn kind(&self) -> (Code, &'static str) {
        match self {
            Self::NoCredentials | Self::OtherUser | Self::Unknown => {
                (Code::Unauthenticated, "credentials")
            }
            Self::Revoked => (Code::Unauthenticated, "revoked"),
            Self::Spent(_) | Self::OverBudget { .. } => (Code::PermissionDenied, "budget"),
            Self::NoLedger => (Code::Unavailable, "store"),
            Self::Draining => (Code::Unavailable, "draining"),
            Self::Idle => (Code::Unavailable, "idle"),
            Self::Replaced => (Code::Unavailable, "replaced"),
            Self::Busy(_) => (Code::ResourceExhausted, "busy"),
            Self::Stalled => (Code::DeadlineExceeded, "stalled"),
            Self::Batch { .. } | Self::Oversized(_) | Self::Unprovable(_) => {
                (Code::OutOfRange, "oversized")
            }
            Self::Version(_) => (Code::FailedPrecondition, "version"),
            Self::NoModel { .. } | Self::NoDownload(_) => (Code::NotFound, "not_found"),
            Self::Malformed(_) => (Code::InvalidArgument, "malformed"),
        }
    }

    /// For a frame that tonic or the `Framer` would not take.
    pub(crate) fn of_frame(status: Status) -> Self {
        match status.code() {
            Code::OutOfRange => Self::Oversized(status.message().into()),
            _ => Self::Malformed(status.message().into()),
        }
    }
}

impl crate::Shared {
    /// Logs and counts `refusal`, and gives its status.
    pub(crate) fn refuse(&self, client: &str, refusal: Refusal) -> Status {
        let (code, reason) = refusal.kind();
        let status = Status::new(code, refusal.to_string());
        if self.log_lines.take() {
            tracing::info!(client, reason, told = status.message(), "refused");
        }
        self.metrics.count_refusal(reason);
        status
    }
}
