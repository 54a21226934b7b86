//! What `onn-server` and `onn-client` have in common: how they read samples with their truth, print, fail and cache.
//!
//! All that only a program needs is behind the feature `programs`.

#[cfg(feature = "programs")]
mod answerer;
#[cfg(feature = "programs")]
mod durable;
#[cfg(feature = "programs")]
pub mod evidence;
#[cfg(feature = "programs")]
mod options;
#[cfg(feature = "programs")]
mod output;
#[cfg(feature = "programs")]
mod proof_file;
#[cfg(feature = "programs")]
mod record;
mod text;
#[cfg(feature = "programs")]
pub mod truth;

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

#[cfg(feature = "programs")]
pub use self::{
    answerer::Answerer,
    durable::{Destination, deliver},
    options::{CacheOption, SampleOptions},
    output::{complain, exit, note, place_of, print, progress_bar},
    proof_file::ProofFile,
    record::{About, Record},
};
pub use text::{name_of, printable};

/// `onn` in the user's cache folder.
pub fn default_cache_folder() -> Option<PathBuf> {
    let user = etcetera::choose_base_strategy().ok()?;
    Some(user.cache_dir().join("onn"))
}

/// Makes `folder`, and any that lead to it, for its owner alone.
///
/// # Errors
///
/// If one of them is missing and cannot be made.
pub fn private_folder(folder: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Whether two paths lead to one existing file, so that writing one would destroy the other.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
