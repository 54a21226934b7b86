//! The models inside the program. `scripts/rebuild-models` makes them.

use std::path::Path;

use onn_model::{FileError, Model, Reveal};

const DEMONSTRATION: &str = "This model is a demonstration, not a diagnostic tool.";

pub(super) struct Embedded {
    pub(super) name: &'static str,
    pub(super) notice: &'static str,
    pub(super) reveal: Reveal,
    file: &'static [u8],
}

pub(super) static MODELS: [Embedded; 3] = [
    Embedded {
        name: "digits",
        notice: "",
        // Its weights are no secret.
        reveal: Reveal::Scores,
        file: include_bytes!("../../models/digits.onn"),
    },
    Embedded {
        name: "chest-xray",
        notice: DEMONSTRATION,
        reveal: Reveal::Label,
        file: include_bytes!("../../models/chest-xray.onn"),
    },
    Embedded {
        name: "breast-cancer",
        notice: DEMONSTRATION,
        reveal: Reveal::Confidence,
        file: include_bytes!("../../models/breast-cancer.onn"),
    },
];

/// The model that `path` names, unless a file has that name.
pub(super) fn named(path: &Path) -> Option<&'static Embedded> {
    MODELS
        .iter()
        .find(|model| path == Path::new(model.name) && !path.is_file())
}

impl Embedded {
    pub(super) fn model(&self) -> Result<Model, FileError> {
        Model::from_bytes(self.file)
    }
}
