//! What an ONNX tensor stands for while the graph is read.

use std::cell::RefCell;
use std::rc::Rc;

use super::builder::Builder;
use super::cell::Cells;
use crate::array::Array;
use crate::error::Outcome;
use crate::float::Curve;
use crate::onnx::Kind;

#[derive(Clone)]
pub enum Value {
    Constant(Array<f32>, Kind),
    Variable(Variable),
    /// The result of a softmax or an argmax, which the protocols work out from these logits.
    Decision(Decision),
    /// A constant that is no number, such as the names of classes.
    Text(Vec<String>),
    /// What follows from a refused node.
    Unknown,
}

#[derive(Clone)]
pub struct Decision {
    pub logits: Cells,
    /// Whether only the winner is left.
    pub is_class: bool,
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
    /// The curves that have been made layers, each with its result.
    activated: RefCell<Vec<(Curve, Cells)>>,
}

impl Variable {
    pub fn new(cells: Cells) -> Self {
        Self {
            argument: Rc::new(Argument {
                cells,
                activated: RefCell::default(),
            }),
            curve: Curve::argument(),
            name: "".into(),
        }
    }

    pub fn argument(&self) -> &Cells {
        &self.argument.cells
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
            Self::Constant(values, _) => values.dims(),
            Self::Variable(variable) => variable.argument().dims(),
            Self::Decision(decision) => decision.logits.dims(),
            Self::Text(_) | Self::Unknown => &[],
        }
    }

    pub fn size(&self) -> usize {
        self.dims().iter().product()
    }
}
