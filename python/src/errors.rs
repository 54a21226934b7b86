//! The exception for each error of the libraries. `onn/errors.py` defines them.

use onn_client::Error as ClientError;
use onn_proof::Error as ProofError;
use pyo3::prelude::*;

/// An exception of the class with that name.
pub fn named(class: &str, message: impl ToString) -> PyErr {
    let message = message.to_string();
    Python::attach(|py| {
        let errors = py.import("onn.errors");
        let exception = errors.and_then(|errors| errors.call_method1("_make", (class, message)));
        exception.map_or_else(|error| error, PyErr::from_value)
    })
}

/// Whatever no library claims is a fault of the caller's files or options.
pub fn of(error: impl Into<anyhow::Error>) -> PyErr {
    let error = error.into();
    let class = if let Some(error) = error.downcast_ref() {
        class_of_client(error)
    } else if let Some(error) = error.downcast_ref() {
        class_of_proof(error)
    } else if error.is::<onn_compiler::Error>() {
        "CompileError"
    } else {
        "InputError"
    };
    named(class, format!("{error:#}"))
}

/// Without the usage of a command that the caller never saw.
pub fn of_options(error: clap::Error) -> PyErr {
    let text = error.to_string();
    let cause = text.split("\n\n").next().unwrap_or_default();
    named("InputError", cause.trim_start_matches("error: "))
}

fn class_of_client(error: &ClientError) -> &'static str {
    use ClientError::*;
    match error {
        _ if error.is_transient() => "ServerUnavailable",
        Credentials { .. } | NeedsCredentials(_) | WrongServer { .. } | Unauthenticated(_) => {
            "CredentialsError"
        }
        BudgetSpent(_) | BudgetTooSmall { .. } => "BudgetSpent",
        ModelChanged | OtherFingerprint { .. } => "WrongModel",
        ProofOfOther(_) => "InvalidProof",
        Address(_) | CannotGenerate(_) | TooManyTokens(_) => "InputError",
        _ => "ServerError",
    }
}

fn class_of_proof(error: &ProofError) -> &'static str {
    use ProofError::*;
    match error {
        LargeModel | LargeProof | Reveal(_) | NoAccuracy | SampleCount | UnfitSample(_)
        | UnfitTruth(_) => "InputError",
        _ => "InvalidProof",
    }
}
