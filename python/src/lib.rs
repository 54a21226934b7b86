//! `onn._native`, which hands the package's calls to the Rust libraries. `onn/_native.pyi` has its types.

mod errors;
mod evaluate;
mod job;
mod lines;
mod model;
mod proof;
mod samples;
mod session;
mod table;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::process::ExitCode;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{evaluate::evaluate, model::Model, proof::Proof, session::Session, table::to_csv};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs `onn-server`, and gives its exit status.
    #[pyfunction]
    fn server_main(py: Python<'_>, words: Vec<OsString>) -> u8 {
        number_of(py.detach(|| onn_server::cli::main(words)))
    }

    /// Runs `onn-client`, and gives its exit status.
    #[pyfunction]
    fn client_main(py: Python<'_>, words: Vec<OsString>) -> u8 {
        number_of(py.detach(|| onn_client::cli::main(words)))
    }

    /// An `ExitCode` can be compared, but not read.
    fn number_of(status: ExitCode) -> u8 {
        let number = (0..=u8::MAX).find(|&number| ExitCode::from(number) == status);
        number.expect("the programs make it from a byte")
    }
}

/// Options from the `words` that a program would take, so that they are checked by the same rules.
fn parse<T: clap::Args>(words: Vec<std::ffi::OsString>) -> PyResult<T> {
    let command = T::augment_args(clap::Command::new("onn").no_binary_name(true));
    command
        .try_get_matches_from(words)
        .and_then(|matches| T::from_arg_matches(&matches))
        .map_err(errors::of_options)
}
