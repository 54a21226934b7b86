//! The options that both programs have.

use std::path::PathBuf;

use onn_encoding::text::Fitting;
use onn_encoding::{Depth, sample, scan};

use crate::default_cache_folder;

/// The options that say how scans, tables and texts are read.
#[derive(Clone, Debug, clap::Args)]
pub struct SampleOptions {
    /// The bits that your scanner uses, for deep files that do not say [default: inferred]
    #[arg(long, global = true, env = "ONN_SCAN_DEPTH", value_name = "BITS")]
    depth: Option<Depth>,
    /// A table's column that names each row in the answers; it is never sent
    #[arg(long, global = true, value_name = "COLUMN")]
    id: Option<String>,
    /// A table's column of texts [default: text], or of file names for a model that reads an image and a row
    /// [default: image, file or path]
    #[arg(long, global = true, value_name = "COLUMN")]
    column: Option<String>,
    /// The sheet to read, in a workbook that has several
    #[arg(long, global = true, value_name = "NAME")]
    sheet: Option<String>,
    /// Cut a text that is too long for the model, and say so in its answer
    #[arg(long, global = true)]
    truncate: bool,
}

impl SampleOptions {
    /// The same, for the readers.
    pub fn get(&self) -> sample::Options {
        sample::Options {
            scans: scan::Options { depth: self.depth },
            id: self.id.clone(),
            file_column: self.column.clone(),
            sheet: self.sheet.clone(),
            fitting: Fitting {
                truncate: self.truncate,
                new_tokens: 0,
            },
            ..sample::Options::default()
        }
    }
}

/// The option that places the caches.
#[derive(Debug, clap::Args)]
pub struct CacheOption {
    /// The folder for cached files [default: ~/.cache/onn]
    #[arg(long, global = true, env = "ONN_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl CacheOption {
    /// The chosen folder, or else the user's own if there is one.
    pub fn folder(&self) -> Option<PathBuf> {
        self.cache_dir.clone().or_else(default_cache_folder)
    }
}
