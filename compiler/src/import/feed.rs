//! Where the walk through a graph starts: the network's inputs, and the ONNX tensors made of them.

use std::rc::Rc;

use onn_model::{Tensor, Text};

use super::affine::Affine;
use super::builder::Builder;
use super::cell::{Cells, Layout};
use super::input::Image;
use super::text::Role;
use super::types;
use super::value::Value;
use crate::error::Outcome;
use crate::float::Interval;
use crate::onnx::Kind;

pub struct Feed {
    /// The batch size that the model was exported with.
    pub batch: usize,
    /// The network's first tensors.
    pub inputs: Vec<Tensor>,
    /// What the first of them can hold.
    pub bounds: Interval,
    pub tensors: Vec<Fed>,
    /// Whether the output may have a row for each token, of which the last is the answer.
    pub wants_last_row: bool,
}

/// An ONNX tensor whose nodes, if it has any, are not walked.
#[derive(Clone)]
pub struct Fed {
    pub name: String,
    pub dims: Vec<usize>,
    pub kind: Kind,
    pub source: Source,
}

#[derive(Clone)]
pub enum Source {
    /// The pixels, which take no memory until the graph's sizes have been checked.
    Image(Image),
    /// Multiples of values of the first input.
    Cells(Cells),
    /// A list that is a linear map of the inputs.
    Map(Affine),
    /// A number for each place of a text.
    Text {
        text: Rc<Text>,
        role: Role,
        first_position: u16,
    },
}

impl Feed {
    pub fn builder(&self) -> Builder {
        Builder::new(&self.inputs, self.bounds)
    }
}

impl Fed {
    pub fn value(&self, builder: &mut Builder) -> Outcome<Value> {
        builder.name.clone_from(&self.name);
        let cells = match &self.source {
            Source::Text {
                text,
                role,
                first_position,
            } => return role.value(text, *first_position, &self.dims),
            Source::Image(image) => image.cells(),
            Source::Cells(cells) => cells.clone(),
            Source::Map(map) => {
                builder.cells(map.clone(), &Layout::channels_first(map.shape, &self.dims))?
            }
        };
        Ok(types::narrowed(builder, cells.into(), self.kind))
    }
}
