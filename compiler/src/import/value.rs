//! What an ONNX tensor stands for while the graph is read.

use std::cell::RefCell;
use std::rc::Rc;

use super::builder::Builder;
use super::by_length::ByLength;
use super::cell::Cells;
use super::decision::Decision;
use super::masked::Masked;
use crate::error::Outcome;
use crate::float::{Curve, Scaled};
use crate::tensor::{Array, product};

#[derive(Clone)]
pub enum Value {
    Constant(Array<f32>),
    Variable(Variable),
    ByLength(ByLength),
    Masked(Rc<Masked>),
    /// The result of a softmax or an argmax, which the protocols work out from these logits.
    Decision(Decision),
    /// A tensor that depends on the input, while only shapes are followed.
    Outline(Outline),
    /// A constant that is no number, such as the names of classes.
    Text(Vec<String>),
    /// What follows from a refused node.
    Unknown,
}

#[derive(Clone)]
pub struct Outline {
    pub dims: Vec<usize>,
    /// Whether it has been counted as an activation, which further elementwise nodes only lengthen.
    pub is_activated: bool,
}

impl Outline {
    pub fn value(dims: Vec<usize>) -> Value {
        Value::Outline(Self {
            dims,
            is_activated: false,
        })
    }
}

/// `curve` of each cell of `argument`. Elementwise nodes only lengthen the curve, so that any
/// subgraph of them becomes one activation.
#[derive(Clone)]
pub struct Variable {
    argument: Rc<Argument>,
    pub curve: Curve,
    /// The node that the curve ends in.
    name: Rc<str>,
}

struct Argument {
    cells: Cells,
    origin: Origin,
    /// The curves that have been made layers, each with its result.
    activated: RefCell<Vec<(Curve, Cells)>>,
}

/// How some cells came about, where a later node can make use of that.
pub enum Origin {
    Unknown,
    /// The one cell is the sum of this tensor.
    Total(Cells),
    /// The first tensor less the second, which is smaller, as a mean is.
    Difference([Cells; 2]),
}

impl Variable {
    pub fn new(cells: Cells) -> Self {
        Self::with_origin(cells, Origin::Unknown)
    }

    pub fn with_origin(cells: Cells, origin: Origin) -> Self {
        Self {
            argument: Rc::new(Argument {
                cells,
                origin,
                activated: RefCell::default(),
            }),
            curve: Curve::argument(),
            name: "".into(),
        }
    }

    pub fn argument(&self) -> &Cells {
        &self.argument.cells
    }

    pub fn summands(&self) -> Option<&Cells> {
        match &self.argument.origin {
            Origin::Total(summands) => Some(summands),
            _ => None,
        }
    }

    /// The two tensors that it is the [`Origin::Difference`] of.
    pub fn difference(&self) -> Option<&[Cells; 2]> {
        match &self.argument.origin {
            Origin::Difference(parts) if self.curve.is_bare() => Some(parts),
            _ => None,
        }
    }

    /// The same curve of other cells.
    pub fn of_cells(&self, cells: Cells) -> Self {
        Self::new(cells).with_curve(self.curve.clone(), &self.name)
    }

    pub fn with_curve(&self, curve: Curve, name: &str) -> Self {
        Self {
            argument: self.argument.clone(),
            curve,
            name: name.into(),
        }
    }

    pub fn shares_argument(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.argument, &other.argument) || self.argument() == other.argument()
    }

    /// The values as cells, which takes a layer unless the curve is straight.
    pub fn cells(&self, builder: &mut Builder) -> Outcome<Cells> {
        let Scaled {
            core,
            scale,
            offset,
        } = self.curve.unscaled();
        let mut activated = self.argument.activated.borrow_mut();
        let cells = match activated.iter().find(|(curve, _)| curve.is(&core)) {
            Some((_, cells)) => cells.clone(),
            None if core.is_bare() => self.argument().clone(),
            None => {
                let reader = std::mem::replace(&mut builder.name, self.name.to_string());
                let cells = builder.activate(self.argument(), &core);
                builder.name = reader;
                let cells = cells?;
                activated.push((core, cells.clone()));
                cells
            }
        };
        Ok(if (scale, offset) == (1.0, 0.0) {
            cells
        } else {
            cells.map(|cell| cell.scaled(scale, offset))
        })
    }
}

impl From<Cells> for Value {
    fn from(cells: Cells) -> Self {
        Self::Variable(Variable::new(cells))
    }
}

impl Value {
    pub fn dims(&self) -> &[usize] {
        match self {
            Self::Constant(values) => values.dims(),
            Self::Variable(variable) => variable.argument().dims(),
            Self::ByLength(own) => own.dims(),
            Self::Masked(masked) => masked.gates.dims(),
            Self::Decision(decision) => decision.places.dims(),
            Self::Outline(outline) => &outline.dims,
            Self::Text(_) | Self::Unknown => &[],
        }
    }

    pub fn size(&self) -> usize {
        product(self.dims())
    }

    pub fn is_outline(&self) -> bool {
        matches!(self, Self::Outline(_))
    }
}
