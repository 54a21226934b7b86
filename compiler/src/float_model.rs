//! An ONNX model with its owner's options, from reading it to compiling it.

use std::path::{Path, PathBuf};

use onn_model::{Head, Image, Shape, limits};
use rayon::prelude::*;

use crate::calibration::Calibration;
use crate::float::Network;
use crate::import::{self, Imported};
use crate::onnx::Onnx;
use crate::written::Written;
use crate::{
    Compiled, DEFAULT_AGREEMENT, Error, GraphError, HeadError, HeadKind, Labels, OptionError,
    Options, Progress, Samples, labels, task,
};

/// So many calibration images say enough about a model's outputs.
const SURVEYED: usize = 256;

/// An ONNX model as the compiler understands it, before the compiler rounds it.
pub struct FloatModel {
    pub(crate) network: Network,
    pub(crate) written: Option<Written>,
    pub(crate) image: Image,
    pub(crate) labels: Vec<String>,
    pub(crate) target: f64,
    pub(crate) options: Options,
    /// If not, the network has a head of classes, which the calibration images must bear out.
    is_settled: bool,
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
        Self::new(&Onnx::load(path)?, options)
    }

    /// As [`load`](Self::load), for the contents of an ONNX file.
    ///
    /// # Errors
    ///
    /// Those of [`load`](Self::load), or if the model keeps weights in other files.
    pub fn from_bytes(bytes: &[u8], options: &Options) -> Result<Self, Error> {
        Self::new(&Onnx::parse(bytes.to_vec().into())?, options)
    }

    fn new(onnx: &Onnx, options: &Options) -> Result<Self, Error> {
        let target = options.agreement.unwrap_or(DEFAULT_AGREEMENT);
        if !(0.5..1.0).contains(&target) {
            return Err(OptionError::Agreement.into());
        }
        let names = options.labels.as_ref().map(Labels::read).transpose()?;
        let Imported {
            mut network,
            shown,
            written,
        } = import::import(onnx, options)?;
        let image = image(network.input, options)?;

        let logits = network.logits();
        let kind = task::kind(&shown, logits, names.as_ref().map(Vec::len), options)?;
        network.head = task::head(kind.unwrap_or(HeadKind::Classes), &shown, logits, options)?;
        let needed = network.head.labels(logits);
        let labels = match options.labels.as_ref().zip(names) {
            // One name for one output is a finding's or a value's, so the head is asked for later.
            Some((_, names)) if kind.is_none() && logits == 1 && names.len() == 1 => names,
            Some((source, names)) => {
                labels::check(&names, needed).map_err(|reason| source.refused(reason))?;
                names
            }
            None => import::class_names(onnx)
                .filter(|names| labels::check(names, needed).is_ok())
                .unwrap_or_else(|| (0..needed).map(|class| class.to_string()).collect()),
        };
        Ok(Self {
            network,
            written,
            image,
            labels,
            target,
            options: options.clone(),
            is_settled: kind.is_some(),
            files: onnx.files(),
        })
    }

    /// How the [`logits`](Self::logits) are read, unless it takes calibration images to settle that.
    /// Values have steps of 1 here.
    pub fn head(&self) -> Option<&Head> {
        self.is_settled.then_some(&self.network.head)
    }

    /// How a scan becomes pixels.
    pub fn input(&self) -> &Image {
        &self.image
    }

    /// The files that the graph came from: the ONNX file, and then its external weights in order
    /// of path.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The logits for an image: the values before any final softmax, sigmoid or threshold. For a
    /// regression, the graph's outputs.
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
    /// If the images will not do, nothing settles what the outputs mean, or the model would agree
    /// with the graph less often than the target.
    pub fn compile(mut self, samples: Samples, progress: Progress) -> Result<Compiled, Error> {
        let images = Calibration::load(samples, &self.image, &self.network, progress)?;
        self.settle_head(samples, &images, progress)?;
        let mut files = self.files.clone();
        if let Some(Labels::File(path)) = &self.options.labels {
            files.push(path.clone());
        }
        files.extend_from_slice(&images.files);
        self.image.modalities = self
            .options
            .modalities
            .clone()
            .unwrap_or(images.modalities.clone());
        let model = self.integer_model(&images, progress)?;
        Ok(Compiled { model, files })
    }

    /// Confirms a head of classes that nothing has settled yet, and gives values their steps.
    fn settle_head(
        &mut self,
        samples: Samples,
        images: &Calibration,
        progress: Progress,
    ) -> Result<(), Error> {
        if let Head::Values(unscaled) = &self.network.head {
            let scales = task::scales(unscaled, &self.outputs(images, progress)?);
            task::count_in_steps(&mut self.network, &scales);
            if let Some(written) = &mut self.written {
                task::count_in_steps(&mut written.network, &scales);
            }
            self.network.head = Head::Values(scales);
        } else if !self.is_settled {
            let outputs = self.outputs(images, progress)?;
            let are_classes = task::are_classes(&outputs)
                || matches!(samples, Samples::Folder(root) if task::show_classes(self, root));
            if !are_classes {
                return Err(HeadError::Unsettled(task::seen(&outputs)).into());
            }
        }
        Ok(())
    }

    /// The logits of each of an even sample of the real `images`.
    fn outputs(&self, images: &Calibration, progress: Progress) -> Result<Vec<Vec<f32>>, Error> {
        let all: Vec<_> = images.real().collect();
        let chosen = all.par_iter().step_by(all.len().div_ceil(SURVEYED));
        progress("looking at the outputs", 0, 1);
        let outputs: Vec<_> = chosen.map(|pixels| self.logits(pixels)).collect();
        progress("looking at the outputs", 1, 1);
        if !outputs.iter().flatten().all(|output| output.is_finite()) {
            return Err(GraphError::NotFinite.into());
        }
        Ok(outputs)
    }

    fn assert_size(&self, pixels: &[u8]) {
        assert_eq!(
            pixels.len(),
            self.image.shape.size(),
            "the image has the wrong size"
        );
    }
}

/// The owner's preprocessing, for an input of that `shape`.
fn image(shape: Shape, options: &Options) -> Result<Image, OptionError> {
    let least = shape.height.min(shape.width);
    if options
        .resize
        .is_some_and(|side| !(least..=limits::SIDE).contains(&side))
    {
        return Err(OptionError::Resize { least });
    }
    if options.crop.is_some() && options.resize.is_none() {
        return Err(OptionError::CropAlone);
    }
    let image = Image {
        shape,
        short_side: options.resize,
        filter: options.filter,
        display: options.display.clone(),
        modalities: options.modalities.clone().unwrap_or_default(),
    };
    image.validate()?;
    Ok(image)
}
