//! A *feature* is a function of one column of a row, as scalers, imputers and encoders make it.
//! Each step rounds as the graph's own does, so a feature's value is the graph's, bit for bit.

use std::collections::HashMap;

use crate::error::{Outcome, require, within};
use crate::onnx::Kind;

/// Steps in one feature, shared ones counted each time. It bounds the depth of recursion too.
const STEPS: usize = 256;
/// Features and their parts. Their numbers pass through `f32`, which holds all up to this.
const FEATURES: usize = 1 << 24;

/// A value in a column or a feature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Datum {
    /// NaN is missing. False and true are 0 and 1.
    Number(f64),
    /// The number of a text in its [`Features`].
    Text(usize),
}

impl Datum {
    pub const MISSING: Self = Self::Number(f64::NAN);

    pub fn number(self) -> f64 {
        match self {
            Self::Number(number) => number,
            Self::Text(_) => f64::NAN,
        }
    }

    /// As `==`, but one NaN is the same as another.
    pub fn is(self, other: Self) -> bool {
        let is_nan = |datum| matches!(datum, Self::Number(number) if number.is_nan());
        self == other || (is_nan(self) && is_nan(other))
    }
}

/// A feature's place in its [`Features`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Feature(pub u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Less,
    LessOrEqual,
    Equal,
}

pub enum Form {
    Constant(Datum),
    Column(usize),
    Cast(Kind, Feature),
    /// Its result is not yet rounded to its type.
    Binary(Operation, Feature, Feature),
    IsNan(Feature),
    /// A test, what it gives if that holds, and what it gives if not.
    Select([Feature; 3]),
    /// The value of a key in one of the [`Features::mappings`].
    LookUp(usize, Feature),
}

impl Form {
    fn parts(&self) -> Vec<Feature> {
        match *self {
            Self::Constant(_) | Self::Column(_) => Vec::new(),
            Self::Cast(_, inner) | Self::IsNan(inner) | Self::LookUp(_, inner) => vec![inner],
            Self::Binary(_, left, right) => vec![left, right],
            Self::Select(parts) => parts.to_vec(),
        }
    }
}

pub struct Mapping {
    /// Keys with their values. The last of equal keys counts.
    pub pairs: Vec<(Datum, Datum)>,
    pub default: Datum,
}

struct Node {
    form: Form,
    column: Option<usize>,
    steps: usize,
}

/// All the features of a graph.
#[derive(Default)]
pub struct Features {
    nodes: Vec<Node>,
    pub mappings: Vec<Mapping>,
    texts: Vec<String>,
    text_numbers: HashMap<String, usize>,
}

impl Features {
    /// Adds a feature. One that reads no column becomes a constant.
    pub fn add(&mut self, form: Form) -> Outcome<Feature> {
        let mut column = match form {
            Form::Column(column) => Some(column),
            _ => None,
        };
        let mut steps = 1;
        for part in form.parts().into_iter().map(|part| self.node(part)) {
            let is_same = column
                .zip(part.column)
                .is_none_or(|(one, other)| one == other);
            require(is_same, "it combines different columns")?;
            column = column.or(part.column);
            steps += part.steps;
        }
        within("steps in the preparation of one column", steps, STEPS)?;
        within(
            "steps in the preparation of its columns",
            self.nodes.len() + 1,
            FEATURES,
        )?;
        let form = match column {
            Some(_) => form,
            None => Form::Constant(self.evaluate(&form, Datum::MISSING)),
        };
        self.nodes.push(Node {
            form,
            column,
            steps,
        });
        Ok(Feature(self.nodes.len() as u32 - 1))
    }

    pub fn text(&mut self, text: &str) -> Datum {
        let next = self.texts.len();
        let number = *self.text_numbers.entry(text.into()).or_insert(next);
        if number == next {
            self.texts.push(text.into());
        }
        Datum::Text(number)
    }

    /// A category as a table spells it. A missing number is an empty cell.
    pub fn spelling(&self, datum: Datum) -> String {
        match datum {
            Datum::Text(number) => self.texts[number].clone(),
            Datum::Number(number) if number.is_nan() => String::new(),
            Datum::Number(number)
                if f64::from(number as f32) == number && number.fract() != 0.0 =>
            {
                (number as f32).to_string()
            }
            Datum::Number(number) => number.to_string(),
        }
    }

    pub fn form(&self, feature: Feature) -> &Form {
        &self.node(feature).form
    }

    /// The column that a `feature` reads, unless it is constant.
    pub fn column(&self, feature: Feature) -> Option<usize> {
        self.node(feature).column
    }

    pub fn constant(&self, feature: Feature) -> Option<Datum> {
        match self.form(feature) {
            Form::Constant(datum) => Some(*datum),
            _ => None,
        }
    }

    /// The columns that some step reads without first rounding them to single precision.
    pub fn unrounded_columns(&self) -> impl Iterator<Item = usize> {
        let steps = self
            .nodes
            .iter()
            .filter(|node| !matches!(node.form, Form::Cast(Kind::FLOAT, _)));
        steps
            .flat_map(|node| node.form.parts())
            .filter_map(|part| match self.form(part) {
                Form::Column(column) => Some(*column),
                _ => None,
            })
    }

    /// The value of a `feature` where its column holds `cell`.
    pub fn value(&self, feature: Feature, cell: Datum) -> Datum {
        self.evaluate(self.form(feature), cell)
    }

    /// The slope and the intercept of a `feature`, if it is a straight line in its column's numbers.
    pub fn line(&self, feature: Feature) -> Option<(f64, f64)> {
        Some(match *self.form(feature) {
            Form::Constant(Datum::Number(number)) => (0.0, number),
            Form::Column(_) => (1.0, 0.0),
            Form::Cast(kind, inner) => match self.line(inner)? {
                (0.0, level) => (0.0, cast(kind, level)),
                line if kind.is_float() => line,
                _ => return None,
            },
            Form::Binary(operation, left, right) => {
                match (operation, self.line(left)?, self.line(right)?) {
                    (Operation::Add, (a, b), (c, d)) => (a + c, b + d),
                    (Operation::Sub, (a, b), (c, d)) => (a - c, b - d),
                    (Operation::Mul, (slope, intercept), (0.0, factor))
                    | (Operation::Mul, (0.0, factor), (slope, intercept)) => {
                        (slope * factor, intercept * factor)
                    }
                    (Operation::Div, (slope, intercept), (0.0, divisor)) => {
                        (slope / divisor, intercept / divisor)
                    }
                    _ => return None,
                }
            }
            Form::IsNan(inner) => (0.0, f64::from(self.line(inner)?.1.is_nan())),
            Form::Select([test, yes, no]) => match self.line(test)? {
                (0.0, 0.0) => self.line(no)?,
                (0.0, _) => self.line(yes)?,
                _ => return None,
            },
            Form::Constant(Datum::Text(_)) | Form::LookUp(..) => return None,
        })
    }

    fn node(&self, feature: Feature) -> &Node {
        &self.nodes[feature.0 as usize]
    }

    fn evaluate(&self, form: &Form, cell: Datum) -> Datum {
        let number = |feature| self.value(feature, cell).number();
        match *form {
            Form::Constant(datum) => datum,
            Form::Column(_) => cell,
            Form::Cast(kind, inner) => Datum::Number(cast(kind, number(inner))),
            Form::Binary(Operation::Equal, left, right) => {
                Datum::Number((self.value(left, cell) == self.value(right, cell)).into())
            }
            Form::Binary(operation, left, right) => {
                Datum::Number(operation.apply(number(left), number(right)))
            }
            Form::IsNan(inner) => Datum::Number(number(inner).is_nan().into()),
            Form::Select([test, yes, no]) => {
                self.value(if number(test) == 0.0 { no } else { yes }, cell)
            }
            Form::LookUp(mapping, inner) => {
                let Mapping { pairs, default } = &self.mappings[mapping];
                let key = self.value(inner, cell);
                let pair = pairs.iter().rfind(|pair| pair.0.is(key));
                pair.map_or(*default, |pair| pair.1)
            }
        }
    }
}

impl Operation {
    /// Rounding this to `f32` gives what `f32` arithmetic does, since `f64` has over twice the digits.
    fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Sub => left - right,
            Self::Mul => left * right,
            Self::Div => left / right,
            Self::Max | Self::Min if left.is_nan() || right.is_nan() => f64::NAN,
            Self::Max => left.max(right),
            Self::Min => left.min(right),
            Self::Less => (left < right).into(),
            Self::LessOrEqual => (left <= right).into(),
            Self::Equal => (left == right).into(),
        }
    }
}

/// A `number` as a float of 32 or 64 bits, a truth value or an integer.
fn cast(kind: Kind, number: f64) -> f64 {
    match kind {
        Kind::FLOAT => (number as f32).into(),
        Kind::DOUBLE => number,
        Kind::BOOL => (number != 0.0).into(),
        _ => number.trunc(),
    }
}
