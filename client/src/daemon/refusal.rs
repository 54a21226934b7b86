//! The daemon's replies in JSON, and those that say no.

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::task::JoinError;

use crate::Error;

pub(super) const JSON: &str = "application/json";
pub(super) const JSON_LINES: &str = "application/x-ndjson";

/// Why a request, or one sample of it, has no answer.
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    pub(super) message: String,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self {
            status,
            message: message.to_string(),
        }
    }

    /// Not a status of the 500s, which callers retry by themselves.
    pub(super) fn unprocessable(message: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub(super) fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl From<&Error> for Refusal {
    fn from(error: &Error) -> Self {
        match error {
            Error::BudgetSpent(_) | Error::BudgetTooSmall { .. } => {
                Self::new(StatusCode::PAYMENT_REQUIRED, error)
            }
            Error::ModelChanged => {
                Self::unavailable("the server's model was replaced; send the sample again")
            }
            Error::NotForTexts(_) | Error::CannotGenerate(_) | Error::TooManyTokens(_) => {
                Self::new(StatusCode::BAD_REQUEST, error)
            }
            _ if error.is_transient() => Self::unavailable(error),
            _ => Self::new(StatusCode::BAD_GATEWAY, error),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::from(&error)
    }
}

impl From<JoinError> for Refusal {
    fn from(error: JoinError) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        respond(
            self.status,
            1,
            format!("{}\n", json!({"error": self.message})),
        )
    }
}

pub(super) fn respond(status: StatusCode, lines: usize, body: impl Into<Body>) -> Response {
    let kind = if lines == 1 { JSON } else { JSON_LINES };
    (status, [(header::CONTENT_TYPE, kind)], body.into()).into_response()
}

/// For a body whose lines have not been counted.
pub(super) fn respond_in_lines(status: StatusCode, body: Body) -> Response {
    (status, [(header::CONTENT_TYPE, JSON_LINES)], body).into_response()
}
