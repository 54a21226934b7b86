//! One node with its inputs, as an operator sees it.
//!
//! An operator reaches its node's attributes and inputs only through a [`Call`], which notes each
//! one that is read. Whatever is left unread is a refusal, so nothing can be ignored by oversight.

use std::cell::Cell as Flag;

use super::budget::Budget;
use super::builder::Builder;
use super::cell::{Cell, Cells};
use super::decision::AT_THE_END;
use super::masked::NEEDS_A_SOFTMAX;
use super::value::Value;
use crate::error::{Outcome, require};
use crate::onnx::proto::AttributeType;
use crate::onnx::{Kind, Onnx, proto};
use crate::tensor::{Array, GROWTH, volume};

pub struct Call<'a, 'b> {
    pub onnx: &'a Onnx,
    pub node: &'a proto::Node,
    /// `None` for an optional input that is left out. Looking here does not count as reading.
    pub inputs: Vec<Option<Value>>,
    kinds: Vec<Option<Kind>>,
    pub builder: &'b mut Builder,
    pub budget: &'b mut Budget,
    /// The batch size that the model was exported with. It is read as 1.
    pub batch: usize,
    inputs_read: Vec<Flag<bool>>,
    attributes_read: Vec<Flag<bool>>,
}

impl<'a, 'b> Call<'a, 'b> {
    pub fn new(
        onnx: &'a Onnx,
        node: &'a proto::Node,
        inputs: Vec<Option<(Value, Kind)>>,
        builder: &'b mut Builder,
        budget: &'b mut Budget,
        batch: usize,
    ) -> Self {
        let (inputs, kinds) = inputs.into_iter().map(Option::unzip).unzip();
        Self {
            onnx,
            node,
            inputs,
            kinds,
            builder,
            budget,
            batch,
            inputs_read: vec![Flag::new(false); node.input.len()],
            attributes_read: vec![Flag::new(false); node.attribute.len()],
        }
    }

    pub fn operator(&self) -> &'a str {
        &self.node.op_type
    }

    pub fn follows_refusal(&self) -> bool {
        self.inputs
            .iter()
            .flatten()
            .any(|input| matches!(input, Value::Unknown))
    }

    /// Refuses the node if its operator left an attribute or an input unread.
    pub fn require_all_read(&self) -> Outcome<()> {
        let opset = self.onnx.opset;
        if let Some(index) = self.attributes_read.iter().position(|read| !read.get()) {
            let name = &self.node.attribute[index].name;
            return Err(format!(
                "its attribute {name:?} is not supported as given, in opset {opset}"
            ));
        }
        let is_unread =
            |&index: &usize| self.inputs[index].is_some() && !self.inputs_read[index].get();
        match (0..self.inputs.len()).find(is_unread) {
            Some(index) => Err(format!(
                "its input {index} is not supported in opset {opset}"
            )),
            None => Ok(()),
        }
    }

    pub fn kind(&self, index: usize) -> Option<Kind> {
        *self.kinds.get(index)?
    }

    pub fn optional(&self, index: usize) -> Option<&Value> {
        self.inputs_read.get(index)?.set(true);
        self.inputs[index].as_ref()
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
            Value::Constant(values) => Ok(values),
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
        volume(value.dims(), GROWTH)?;
        match value {
            Value::Constant(values) => Ok(values.map(Cell::constant)),
            Value::Variable(variable) => variable.cells(self.builder),
            Value::ByLength(own) => own.cells(self.builder),
            Value::Masked(_) => Err(NEEDS_A_SOFTMAX.into()),
            Value::Decision(_) => Err(AT_THE_END.into()),
            _ => Err("its input is not a tensor of numbers".into()),
        }
    }

    /// A constant input that is one number.
    pub fn scalar(&self, index: usize) -> Outcome<Option<f32>> {
        match self.optional_constant(index)?.as_ref().map(Array::data) {
            None => Ok(None),
            Some(&[value]) => Ok(Some(value)),
            Some(_) => Err(format!("input {index} must be one number")),
        }
    }

    /// A constant input that lists sizes.
    pub fn extents(&self, index: usize) -> Outcome<Vec<usize>> {
        let values = self.constant(index)?;
        require(
            values.data().iter().all(|&value| value >= 0.0),
            format!("input {index} has a negative size"),
        )?;
        Ok(values.data().iter().map(|&value| value as usize).collect())
    }

    /// An attribute that is not `valid` stays unread.
    fn attribute_if(
        &self,
        name: &str,
        valid: impl Fn(&proto::Attribute) -> bool,
    ) -> Option<&'a proto::Attribute> {
        let attributes = &self.node.attribute;
        let index = attributes
            .iter()
            .position(|attribute| attribute.name == name && valid(attribute))?;
        self.attributes_read[index].set(true);
        Some(&attributes[index])
    }

    pub fn attribute(&self, name: &str, of: AttributeType) -> Option<&'a proto::Attribute> {
        self.attribute_if(name, |attribute| attribute.r#type == of as i32)
    }

    /// Allows an attribute that cannot change the result. The caller says why.
    pub fn accept(&self, name: &str) {
        self.attribute_if(name, |_| true);
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name, AttributeType::Int)
            .map_or(default, |attribute| attribute.i)
    }

    /// An attribute that is 0 or 1.
    pub fn flag(&self, name: &str, default: bool) -> bool {
        let is_flag = |attribute: &proto::Attribute| {
            attribute.r#type == AttributeType::Int as i32 && matches!(attribute.i, 0 | 1)
        };
        self.attribute_if(name, is_flag)
            .map_or(default, |attribute| attribute.i == 1)
    }

    pub fn float(&self, name: &str, default: f32) -> f32 {
        self.attribute(name, AttributeType::Float)
            .map_or(default, |attribute| attribute.f)
    }

    pub fn floats(&self, name: &str) -> &'a [f32] {
        self.attribute(name, AttributeType::Floats)
            .map_or(&[], |attribute| &attribute.floats)
    }

    pub fn ints(&self, name: &str) -> Option<&'a [i64]> {
        Some(&self.attribute(name, AttributeType::Ints)?.ints)
    }

    pub fn text(&self, name: &str, default: &'a str) -> &'a str {
        self.attribute(name, AttributeType::String)
            .map_or(default, |attribute| {
                str::from_utf8(&attribute.s).unwrap_or("?")
            })
    }

    pub fn strings(&self, name: &str) -> &'a [Vec<u8>] {
        self.attribute(name, AttributeType::Strings)
            .map_or(&[], |attribute| &attribute.strings)
    }

    pub fn tensor(&self, name: &str) -> Option<&'a proto::Tensor> {
        self.attribute(name, AttributeType::Tensor)?.t.as_deref()
    }

    pub fn graph(&self, name: &str) -> Option<&'a proto::Graph> {
        self.attribute(name, AttributeType::Graph)?.g.as_deref()
    }

    /// A constant input that lists integers.
    pub fn input_ints(&self, index: usize) -> Outcome<Option<Vec<i64>>> {
        let values = self.optional_constant(index)?;
        Ok(values.map(|values| values.data().iter().map(|&value| value as i64).collect()))
    }

    /// Integers that are an attribute before opset `since`, and an input from then on.
    pub fn moved_ints(&self, name: &str, since: i64, index: usize) -> Outcome<Option<Vec<i64>>> {
        if self.onnx.opset < since {
            Ok(self.ints(name).map(<[_]>::to_vec))
        } else {
            self.input_ints(index)
        }
    }

    pub fn required_ints(&self, name: &str, since: i64, index: usize) -> Outcome<Vec<i64>> {
        self.moved_ints(name, since, index)?
            .ok_or_else(|| format!("`{name}` is missing"))
    }

    /// The same for one real number.
    pub fn moved_float(&self, name: &str, since: i64, index: usize, default: f32) -> Outcome<f32> {
        if self.onnx.opset < since {
            Ok(self.float(name, default))
        } else {
            Ok(self.scalar(index)?.unwrap_or(default))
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
    let axes: Vec<usize> = given
        .iter()
        .map(|&one| axis(one, rank))
        .collect::<Outcome<_>>()?;
    let is_repeat = |index: usize| axes[..index].contains(&axes[index]);
    require(!(0..axes.len()).any(is_repeat), "it names an axis twice")?;
    Ok(axes)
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
    Value::Constant(Array::list(
        values.into_iter().map(|value| value as f32).collect(),
    ))
}
