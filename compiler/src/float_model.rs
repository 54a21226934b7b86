//! An ONNX model with its owner's options, from reading it to compiling it.

use std::path::{Path, PathBuf};

use onn_model::{Head, Image, limits};

use crate::calibration::Calibration;
use crate::float::Network;
use crate::import::{self, Imported};
use crate::written::Written;
use crate::{
    Compiled, DEFAULT_AGREEMENT, Error, HeadKind, Labels, Options, Progress, Samples, labels, onnx,
};

/// An ONNX model as the compiler understands it, before the compiler rounds it.
pub struct FloatModel {
    pub(crate) network: Network,
    pub(crate) written: Option<Written>,
    pub(crate) image: Image,
    pub(crate) labels: Vec<String>,
    pub(crate) target: f64,
    pub(crate) options: Options,
    files: Vec<PathBuf>,
}

impl FloatModel {
    /// Reads a model, and checks that it and the `options` can be compiled.
    ///
    /// # Errors
    ///
    /// If a file is damaged, a node is not supported, the model is beyond a limit, or the options do
    /// not suit it.
    pub fn load(path: &Path, options: &Options) -> Result<Self, Error> {
        let refuse = |reason: &str| Err(Error::Model(reason.into()));
        let target = options.agreement.unwrap_or(DEFAULT_AGREEMENT);
        if !(0.5..1.0).contains(&target) {
            return refuse("--agreement must be at least 50% and below 100%");
        }
        let onnx = onnx::Onnx::load(path)?;
        let Imported {
            mut network,
            written,
        } = import::import(&onnx, options)?;
        if options.head == Some(HeadKind::Findings) && network.logits() > 1 {
            network.head = Head::Findings(vec![0.0; network.logits()]);
        }
        let shape = network.input;
        if options
            .resize
            .is_some_and(|side| !(shape.height.min(shape.width)..=limits::SIDE).contains(&side))
        {
            return refuse(&format!(
                "--resize must lie between the model's input size, {}, and {}",
                shape.height.min(shape.width),
                limits::SIDE
            ));
        }
        if options.crop.is_some() && options.resize.is_none() {
            return refuse(
                "--crop needs --resize, the short side that an image is scaled to first",
            );
        }
        let classes = network.head.labels(network.logits());
        let labels = match &options.labels {
            Some(Labels::File(path)) => labels::read(path, classes)?,
            Some(Labels::Names(names)) => names.clone(),
            None => import::class_names(&onnx)
                .filter(|names| labels::check(names, classes).is_ok())
                .unwrap_or_else(|| (0..classes).map(|class| class.to_string()).collect()),
        };
        Ok(Self {
            network,
            written,
            image: Image {
                shape,
                short_side: options.resize,
                filter: options.filter,
                display: options.display.clone(),
                modalities: options.modalities.clone().unwrap_or_default(),
            },
            files: vec![path.into()],
            labels,
            target,
            options: options.clone(),
        })
    }

    /// How a scan becomes pixels.
    pub fn input(&self) -> &Image {
        &self.image
    }

    /// The files that the graph came from: the ONNX file, and then its external weights by name.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The logits for an image: the values before any final softmax or sigmoid.
    ///
    /// # Panics
    ///
    /// If `pixels` is not of the input's size.
    pub fn logits(&self, pixels: &[u8]) -> Vec<f32> {
        self.assert_size(pixels);
        self.network.run(pixels).logits().to_vec()
    }

    /// The classes that the graph as written answers with, its own rounding included. Agreement is
    /// measured against these.
    ///
    /// # Panics
    ///
    /// If `pixels` is not of the input's size.
    pub fn answer(&self, pixels: &[u8]) -> Vec<usize> {
        self.assert_size(pixels);
        let head = &self.network.head;
        match &self.written {
            Some(written) => written.answer(head, pixels),
            None => head.decide(&self.logits(pixels)),
        }
    }

    /// Makes the integer model, with the calibration `samples`.
    ///
    /// # Errors
    ///
    /// If the images will not do, or the model would agree with the graph less often than the target.
    pub fn compile(mut self, samples: Samples, progress: Progress) -> Result<Compiled, Error> {
        let images = Calibration::load(samples, &self.image, &self.network, progress)?;
        let mut files = self.files.clone();
        files.extend_from_slice(&images.files);
        self.image.modalities = self
            .options
            .modalities
            .clone()
            .unwrap_or(images.modalities.clone());
        let model = self.integer_model(&images, progress)?;
        Ok(Compiled { model, files })
    }

    fn assert_size(&self, pixels: &[u8]) {
        assert_eq!(
            pixels.len(),
            self.image.shape.size(),
            "the image has the wrong size"
        );
    }
}
