//! What both the command line and the daemon say on standard error.

use std::io;

use onn_console::note;

use super::answerer;
use crate::ServedModel;

pub(crate) fn introduce(model: &ServedModel) {
    let answerer = answerer(model);
    note(format_args!(
        "{}: {}, {} protocol, {}, revision {:.8}",
        answerer.name,
        model.plan().inputs_in_words(),
        model.protocol(),
        answerer.describe_reveal(),
        answerer.revision_in_hex(),
    ));
    if !model.info().notice.is_empty() {
        note(&model.info().notice);
    }
}

pub(crate) fn warn_of_uncached(what: &str, error: &io::Error) {
    note(format_args!(
        "warning: the {what} was not cached: {error}; see --cache-dir and --cache-limit"
    ));
}

/// For a user who has to wait after Ctrl-C.
pub(crate) fn say_finishing() {
    note("finishing the samples that have been paid for; press Ctrl-C again to give them up");
}
