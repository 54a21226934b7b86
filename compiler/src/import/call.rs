//! One node with its inputs, as an operator sees it.

use super::builder::Builder;
use super::cell::{Cell, Cells};
use super::value::Value;
use crate::array::Array;
use crate::error::{Outcome, require};
use crate::onnx::{Kind, Onnx, proto};

pub struct Call<'a> {
    pub onnx: &'a Onnx,
    pub node: &'a proto::Node,
    /// `None` for an optional input that is left out.
    pub inputs: Vec<Option<Value>>,
    pub builder: &'a mut Builder,
    /// The batch size that the model was exported with. It is read as 1.
    pub batch: usize,
}

impl<'a> Call<'a> {
    pub fn operator(&self) -> &'a str {
        &self.node.op_type
    }

    pub fn optional(&self, index: usize) -> Option<&Value> {
        self.inputs.get(index)?.as_ref()
    }

    pub fn input(&self, index: usize) -> Outcome<Value> {
        self.optional(index)
            .cloned()
            .ok_or_else(|| format!("input {index} is missing"))
    }

    pub fn operands(&self) -> Outcome<Vec<Value>> {
        (0..self.inputs.len().max(1))
            .map(|index| self.input(index))
            .collect()
    }

    pub fn constant(&self, index: usize) -> Outcome<Array<f32>> {
        match self.input(index)? {
            Value::Constant(values, _) => Ok(values),
            _ => Err(format!("input {index} must be a constant")),
        }
    }

    pub fn optional_constant(&self, index: usize) -> Outcome<Option<Array<f32>>> {
        self.optional(index)
            .map(|_| self.constant(index))
            .transpose()
    }

    pub fn cells(&mut self, index: usize) -> Outcome<Cells> {
        self.cells_of(&self.input(index)?)
    }

    pub fn cells_of(&mut self, value: &Value) -> Outcome<Cells> {
        require(
            value.size() <= crate::array::GROWTH,
            "a tensor is too large",
        )?;
        match value {
            Value::Constant(values, _) => Ok(values.map(Cell::constant)),
            Value::Variable(variable) => variable.cells(self.builder),
            _ => Err("its input is not a tensor of numbers".into()),
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&'a proto::Attribute> {
        self.node
            .attribute
            .iter()
            .find(|attribute| attribute.name == name)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name)
            .map_or(default, |attribute| attribute.i)
    }

    pub fn float(&self, name: &str, default: f32) -> f32 {
        self.attribute(name)
            .map_or(default, |attribute| attribute.f)
    }

    pub fn floats(&self, name: &str) -> &'a [f32] {
        self.attribute(name)
            .map_or(&[], |attribute| &attribute.floats)
    }

    pub fn text(&self, name: &str, default: &'a str) -> &'a str {
        self.attribute(name).map_or(default, |attribute| {
            str::from_utf8(&attribute.s).unwrap_or("?")
        })
    }

    /// Integers that older opsets give as an attribute, and newer ones as an input.
    pub fn ints(&self, name: &str, index: usize) -> Outcome<Option<Vec<i64>>> {
        Ok(match self.attribute(name) {
            Some(attribute) => Some(attribute.ints.clone()),
            None => self
                .optional_constant(index)?
                .map(|values| values.data().iter().map(|&value| value as i64).collect()),
        })
    }

    pub fn required_ints(&self, name: &str, index: usize) -> Outcome<Vec<i64>> {
        self.ints(name, index)?
            .ok_or_else(|| format!("`{name}` is missing"))
    }

    /// The same for one real number.
    pub fn scalar(&self, name: &str, index: usize) -> Outcome<Option<f32>> {
        match (self.attribute(name), self.optional_constant(index)?) {
            (Some(attribute), _) => Ok(Some(attribute.f)),
            (None, Some(values)) => uniform(&values)
                .map(Some)
                .ok_or_else(|| format!("`{name}` must be one number")),
            (None, None) => Ok(None),
        }
    }
}

/// An axis that may count from the end.
pub fn axis(given: i64, rank: usize) -> Outcome<usize> {
    let axis = if given < 0 {
        given + rank as i64
    } else {
        given
    };
    usize::try_from(axis)
        .ok()
        .filter(|&axis| axis < rank)
        .ok_or_else(|| format!("{given} is out of range for an extent of {rank}"))
}

pub fn axes(given: &[i64], rank: usize) -> Outcome<Vec<usize>> {
    given.iter().map(|&one| axis(one, rank)).collect()
}

/// The value that every element has, if there is one.
pub fn uniform(values: &Array<f32>) -> Option<f32> {
    values
        .data()
        .first()
        .copied()
        .filter(|first| values.data().iter().all(|value| value == first))
}

pub fn integers(values: impl IntoIterator<Item = usize>) -> Value {
    Value::Constant(
        Array::list(values.into_iter().map(|value| value as f32).collect()),
        Kind::INT64,
    )
}
