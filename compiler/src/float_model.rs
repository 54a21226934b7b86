//! An ONNX model with its owner's options, from reading it to compiling it.

use std::path::{Path, PathBuf};

use onn_model::{Head, Image, Input, Scores};
use rayon::prelude::*;

use crate::calibration::Calibration;
use crate::float::Network;
use crate::import::{self, Imported, RowFeed};
use crate::onnx::Onnx;
use crate::task::Meaning;
use crate::written::Written;
use crate::{Compiled, Error, GraphError, HeadError, Options, Progress, Samples, task};

/// So many calibration images say enough about a model's outputs.
const SURVEYED: usize = 256;

/// An ONNX model of one image, as the compiler understands it, before the compiler rounds it.
pub struct FloatModel {
    pub(crate) network: Network,
    pub(crate) written: Option<Written>,
    /// Within the crate, the image may be followed or replaced by a row.
    pub(crate) inputs: Vec<Input>,
    pub(crate) labels: Vec<String>,
    pub(crate) scores: Scores,
    pub(crate) target: f64,
    pub(crate) options: Options,
    /// If not, the network has a head of classes, which the calibration images must bear out.
    is_settled: bool,
    files: Vec<PathBuf>,
    /// Those, and the file of the labels.
    sources: Vec<PathBuf>,
}

impl FloatModel {
    /// Reads a model, and checks that it and the `options` can be compiled.
    ///
    /// # Errors
    ///
    /// If a file is damaged, a node is not supported, the model is beyond a limit, or the options do
    /// not suit it.
    pub fn load(path: &Path, options: &Options) -> Result<Self, Error> {
        Self::of_image(&Onnx::load(path)?, options)
    }

    /// As [`load`](Self::load), for the contents of an ONNX file.
    ///
    /// # Errors
    ///
    /// Those of [`load`](Self::load), or if the model keeps weights in other files.
    pub fn from_bytes(bytes: &[u8], options: &Options) -> Result<Self, Error> {
        Self::of_image(&Onnx::parse(bytes.to_vec().into())?, options)
    }

    pub(crate) fn of_image(onnx: &Onnx, options: &Options) -> Result<Self, Error> {
        options.refuse_table_options()?;
        options.refuse_text_options(onnx)?;
        let inputs = onnx.inputs();
        let [input] = inputs[..] else {
            return Err(GraphError::Inputs(inputs.len()).into());
        };
        let imported = import::of_image(onnx, input, &RowFeed::default(), options)?;
        let image = options.image(imported.network.input.shape)?;
        Self::new(onnx, imported, vec![Input::Image(image)], options)
    }

    pub(crate) fn new(
        onnx: &Onnx,
        imported: Imported,
        inputs: Vec<Input>,
        options: &Options,
    ) -> Result<Self, Error> {
        let Imported {
            mut network,
            shown,
            written,
            ..
        } = imported;
        let Meaning { task, is_settled } = task::meaning(onnx, &shown, network.logits(), options)?;
        // A table would cut off the few rows with large values, and round all the small ones alike.
        let reads_row_alone = matches!(inputs[..], [Input::Row(_)]);
        let is_logarithmic = reads_row_alone
            && written.is_none()
            && matches!(task.head, Head::Values(_))
            && network.take_logarithms();
        network.head = task.head;
        Ok(Self {
            network,
            written,
            inputs,
            labels: task.labels,
            scores: if is_logarithmic {
                Scores::Logarithms
            } else {
                Scores::Logits
            },
            target: options.target_agreement()?,
            options: options.clone(),
            is_settled,
            files: onnx.files(),
            sources: options.files(onnx),
        })
    }

    /// How the [`logits`](Self::logits) are read, unless it takes calibration images to settle that.
    /// Values have steps of 1 here.
    pub fn head(&self) -> Option<&Head> {
        self.is_settled.then_some(&self.network.head)
    }

    /// How a scan becomes pixels.
    pub fn input(&self) -> &Image {
        match &self.inputs[0] {
            Input::Image(image) => image,
            _ => unreachable!("only a model of an image leaves the crate"),
        }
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
    /// If the images cannot be read, are too few or are of the wrong size; if nothing settles what the
    /// outputs mean; if the model passes the limits of a plan; or if it would agree with the graph
    /// less often than the target. [`Samples::Table`] is refused: only [`compile`](crate::compile) reads one.
    pub fn compile(self, samples: Samples, progress: Progress) -> Result<Compiled, Error> {
        let images = Calibration::load(samples, self.input(), &self.network, progress)?;
        let folder = match samples {
            Samples::Folder(folder) => Some(folder),
            _ => None,
        };
        self.compile_with(&images, folder, progress)
    }

    /// The `folder` of the `images`, if they have one, may show that the outputs are classes.
    pub(crate) fn compile_with(
        mut self,
        images: &Calibration,
        folder: Option<&Path>,
        progress: Progress,
    ) -> Result<Compiled, Error> {
        self.settle_head(folder, images, progress)?;
        if let Input::Image(image) = &mut self.inputs[0] {
            image.modalities = self
                .options
                .modalities
                .clone()
                .unwrap_or(images.modalities.clone());
        }
        let model = self.integer_model(images, progress)?;
        Ok(Compiled {
            model,
            files: [&self.sources[..], &images.files].concat(),
        })
    }

    /// Confirms a head of classes that nothing has settled yet, and gives values their steps.
    fn settle_head(
        &mut self,
        folder: Option<&Path>,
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
                || folder.is_some_and(|root| task::show_classes(self, root));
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
        let size: usize = self
            .network
            .inputs()
            .iter()
            .map(|input| input.shape.size())
            .sum();
        assert_eq!(pixels.len(), size, "the image has the wrong size");
    }
}
