//! What an ONNX tensor stands for while the graph is read.

use std::cell::RefCell;
use std::rc::Rc;

use super::builder::Builder;
use super::cell::Cells;
use super::decision::Decision;
use crate::error::Outcome;
use crate::float::Curve;
use crate::tensor::{Array, product};

#[derive(Clone)]
pub enum Value {
    Constant(Array<f32>),
    Variable(Variable),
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
    /// The tensor that the one cell is the sum of, if it is known to be that.
    summands: Option<Cells>,
    /// The curves that have been made layers, each with its result.
    activated: RefCell<Vec<(Curve, Cells)>>,
}

impl Variable {
    pub fn new(cells: Cells) -> Self {
        Self::with_summands(cells, None)
    }

    pub fn with_summands(cells: Cells, summands: Option<Cells>) -> Self {
        Self {
            argument: Rc::new(Argument {
                cells,
                summands,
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
        self.argument.summands.as_ref()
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
        let (core, scale, offset) = self.curve.core();
        let mut activated = self.argument.activated.borrow_mut();
        let cells = match activated.iter().find(|(curve, _)| curve.is(&core)) {
            Some((_, cells)) => cells.clone(),
            None if core.size() == 1 => self.argument().clone(),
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
