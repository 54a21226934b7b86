//! Why a scan is refused.

use std::io;

use super::{MAX_FILE_BYTES, MAX_FILE_PIXELS, MAX_FITTED_BYTES, MAX_FRAMES, MAX_PIXELS, Misfit};

/// Why a scan could not be read. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// [`find`](super::find) found nothing in a folder.
    #[error("the folder holds no scans")]
    EmptyFolder,
    /// The content is in no known format.
    #[error("not a PNG, JPEG, TIFF, BMP, WebP or DICOM image")]
    UnknownFormat,
    /// The file is over [`MAX_FILE_BYTES`].
    #[error("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    FileTooLarge,
    /// The image is over [`MAX_PIXELS`].
    #[error("the image is {0}x{1}, over the limit of {MAX_PIXELS} pixels")]
    ImageTooLarge(u32, u32),
    /// The file is over [`MAX_FRAMES`].
    #[error("the file holds more frames than the limit of {MAX_FRAMES}")]
    TooManyFrames,
    /// The file is over [`MAX_FILE_PIXELS`].
    #[error("the frames hold {0} pixels, over the limit of {MAX_FILE_PIXELS} for one file")]
    TooManyPixels(u64),
    /// The file is over [`MAX_FITTED_BYTES`].
    #[error(
        "the {count} frames take {} MiB at the model's size, over the limit of {} MiB for one file",
        bytes.div_ceil(1 << 20),
        MAX_FITTED_BYTES >> 20
    )]
    FramesTooLarge {
        /// The file's frames.
        count: usize,
        /// What they would take.
        bytes: u64,
    },
    /// A DICOM file states a modality that the model is not for.
    #[error("the file's modality is {found}, and the model is for {}", accepted.join(", "))]
    OtherModality {
        /// The file's.
        found: String,
        /// The model's.
        accepted: Vec<String>,
    },
    /// Only from [`load`](super::load) and [`decode`](super::decode).
    #[error(transparent)]
    Misfit(#[from] Misfit),
    /// Only from [`load`](super::load) and [`decode`](super::decode), which take a single image.
    #[error("the file holds several frames; export the one that is meant")]
    SeveralFrames,
    /// A DICOM report, plan or index.
    #[error("the DICOM file holds no image")]
    NoImage,
    /// The picture lies in the alpha channel alone, which models do not read.
    #[error("the picture is drawn only by transparency; flatten it onto its background")]
    OnlyAlpha,
    /// Nothing can be seen in the picture.
    #[error("the scan shows as one flat level; it is blank, or its window or depth is wrong")]
    Flat,
    /// The file declares no depth, and its pixels do not settle it.
    #[error(
        "the file declares no depth, and its pixels leave it unclear; state it with --depth BITS"
    )]
    UnclearDepth,
    /// The depth is known, but not whether black is zero or a negative value.
    #[error(
        "too few values are negative to tell whether black is zero; export it with a window or unsigned"
    )]
    UnclearSign,
    /// The pixels contradict the tag or option of this name.
    #[error("over a tenth of the pixels are larger than {0} allows")]
    BeyondRange(&'static str),
    /// The file is valid, but uses a feature that has no decoder here.
    #[error("this kind of image is not supported ({0}); export it as PNG")]
    Unsupported(String),
    /// The file breaks the rules of its format.
    #[error("the image is damaged or cut short ({0})")]
    Damaged(String),
}

impl Error {
    pub(super) fn damaged(cause: impl ToString) -> Self {
        Error::Damaged(cause.to_string())
    }

    pub(super) fn unsupported(feature: impl ToString) -> Self {
        Error::Unsupported(feature.to_string())
    }

    pub(super) fn miscounted_frames() -> Self {
        Error::damaged("its Pixel Data does not hold its Number of Frames")
    }

    pub(super) fn wrong_size() -> Self {
        Error::damaged("its pixels do not fill the size that it states")
    }
}
