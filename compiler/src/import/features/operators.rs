//! The operators that make features of features. A node's inputs come as constants that hold the
//! numbers of their features.

use super::expression::{Datum, Feature, Form, Mapping, Operation};
use super::{Preparation, Prepared, features_of};
use crate::error::{Outcome, require};
use crate::import::call::Call;
use crate::import::constants::texts;
use crate::onnx::proto::AttributeType;
use crate::onnx::{Kind, ML, is_standard, proto};
use crate::tensor::{Array, GROWTH, common_dims, volume};

pub type Operator<'a> = fn(&mut Preparation<'a>, &Call) -> Outcome<Prepared>;

pub fn operator<'a>(node: &proto::Node) -> Option<Operator<'a>> {
    let domain = if is_standard(&node.domain) {
        ""
    } else {
        &node.domain
    };
    Some(match (domain, &*node.op_type) {
        (ML, "Scaler") => Preparation::scaler,
        (ML, "Imputer") => Preparation::imputer,
        (ML, "Binarizer") => Preparation::binarizer,
        (ML, "OneHotEncoder") => Preparation::one_hot_encoder,
        (ML, "LabelEncoder") => Preparation::label_encoder,
        ("", "Constant") => Preparation::constant,
        ("", "Cast") => Preparation::cast,
        ("", "Clip") => Preparation::clip,
        ("", "Where") => Preparation::select,
        ("", "IsNaN") => Preparation::is_nan,
        ("", name) if operation(name).is_some() => Preparation::binary,
        _ => return None,
    })
}

/// The operation of that `name`, and whether it takes its operands the other way round.
fn operation(name: &str) -> Option<(Operation, bool)> {
    Some(match name {
        "Add" => (Operation::Add, false),
        "Sub" => (Operation::Sub, false),
        "Mul" => (Operation::Mul, false),
        "Div" => (Operation::Div, false),
        "Max" => (Operation::Max, false),
        "Min" => (Operation::Min, false),
        "Less" => (Operation::Less, false),
        "LessOrEqual" => (Operation::LessOrEqual, false),
        "Greater" => (Operation::Less, true),
        "GreaterOrEqual" => (Operation::LessOrEqual, true),
        "Equal" => (Operation::Equal, false),
        _ => return None,
    })
}

fn input(call: &Call, index: usize) -> Outcome<Prepared> {
    Ok(Prepared {
        features: features_of(&call.constant(index)?),
        kind: call.kind(index).unwrap_or(Kind::FLOAT),
    })
}

impl Preparation<'_> {
    /// One feature for each element of the `operands`, which are broadcast.
    fn each<const N: usize>(
        &mut self,
        operands: [&Prepared; N],
        kind: Kind,
        form: impl Fn([Feature; N]) -> Form,
    ) -> Outcome<Prepared> {
        let dims = operands.iter().try_fold(Vec::new(), |dims, operand| {
            common_dims(&dims, operand.features.dims())
        })?;
        let spread = operands
            .iter()
            .map(|operand| operand.features.broadcast(&dims));
        let spread: Vec<_> = spread.collect::<Outcome<_>>()?;
        let features = (0..spread[0].data().len())
            .map(|index| {
                self.features
                    .add(form(std::array::from_fn(|one| spread[one].data()[index])))
            })
            .collect::<Outcome<_>>()?;
        Ok(Prepared {
            features: Array::new(dims, features)?,
            kind,
        })
    }

    pub fn converted(&mut self, value: &Prepared, kind: Kind) -> Outcome<Prepared> {
        let is_exact = |kind| {
            matches!(
                kind,
                Kind::FLOAT | Kind::DOUBLE | Kind::BOOL | Kind::INT32 | Kind::INT64
            )
        };
        require(
            is_exact(kind) && value.kind != Kind::STRING,
            format!(
                "a cast from element type {} to {} is not supported here",
                value.kind.0, kind.0
            ),
        )?;
        self.each([value], kind, |[inner]| Form::Cast(kind, inner))
    }

    fn combined(
        &mut self,
        operation: Operation,
        left: &Prepared,
        right: &Prepared,
    ) -> Outcome<Prepared> {
        let result = self.each([left, right], left.kind, |[left, right]| {
            Form::Binary(operation, left, right)
        })?;
        match operation {
            Operation::Less | Operation::LessOrEqual | Operation::Equal => Ok(Prepared {
                kind: Kind::BOOL,
                ..result
            }),
            Operation::Max | Operation::Min => Ok(result),
            _ => self.converted(&result, left.kind),
        }
    }

    /// Constants along the last axis.
    fn list(&mut self, data: impl IntoIterator<Item = Datum>, kind: Kind) -> Outcome<Prepared> {
        let features = data
            .into_iter()
            .map(|datum| self.features.add(Form::Constant(datum)));
        Ok(Prepared {
            features: Array::list(features.collect::<Outcome<_>>()?),
            kind,
        })
    }

    /// The values of the attribute `{prefix}_floats`, `_int64s`, `_strings` or `_tensor`.
    fn listed(&mut self, call: &Call, prefix: &str) -> Outcome<(Vec<Datum>, Kind)> {
        let name = |suffix: &str| format!("{prefix}_{suffix}");
        if let Some(tensor) = call.tensor(&name("tensor")) {
            return Ok((self.data(tensor)?, Kind(tensor.data_type)));
        }
        let floats = call
            .floats(&name("floats"))
            .iter()
            .map(|&one| Datum::Number(one.into()));
        let integers = call.ints(&name("int64s")).unwrap_or_default().iter();
        let strings = texts(call.strings(&name("strings")));
        let lists = [
            (Vec::from_iter(floats), Kind::FLOAT),
            (
                integers.map(|&one| Datum::Number(one as f64)).collect(),
                Kind::INT64,
            ),
            (
                strings
                    .iter()
                    .map(|text| self.features.text(text))
                    .collect(),
                Kind::STRING,
            ),
        ];
        let mut given = lists.into_iter().filter(|(data, _)| !data.is_empty());
        match (given.next(), given.next()) {
            (Some(only), None) => Ok(only),
            _ => Err(format!("it needs one list of {prefix}")),
        }
    }

    fn constant(&mut self, call: &Call) -> Outcome<Prepared> {
        self.stored(call.tensor("value").ok_or("its value is no tensor")?)
    }

    fn cast(&mut self, call: &Call) -> Outcome<Prepared> {
        // It applies only to floats of 8 bits, which are refused.
        call.accept("saturate");
        let value = input(call, 0)?;
        let kind = Kind::named(call.int("to", 0));
        if value.kind == kind {
            Ok(value)
        } else {
            self.converted(&value, kind)
        }
    }

    fn binary(&mut self, call: &Call) -> Outcome<Prepared> {
        let (operation, is_swapped) = operation(call.operator()).expect("it is in the table");
        let left = input(call, usize::from(is_swapped))?;
        let right = input(call, usize::from(!is_swapped))?;
        self.combined(operation, &left, &right)
    }

    fn clip(&mut self, call: &Call) -> Outcome<Prepared> {
        let mut value = input(call, 0)?;
        for (index, name, operation) in [(1, "min", Operation::Max), (2, "max", Operation::Min)] {
            let bound = match call.attribute(name, AttributeType::Float) {
                Some(bound) => self.list([Datum::Number(bound.f.into())], value.kind)?,
                None if call.optional(index).is_some() => input(call, index)?,
                None => continue,
            };
            value = self.combined(operation, &value, &bound)?;
        }
        Ok(value)
    }

    fn select(&mut self, call: &Call) -> Outcome<Prepared> {
        let test = input(call, 0)?;
        let yes = input(call, 1)?;
        let no = input(call, 2)?;
        self.each([&test, &yes, &no], yes.kind, Form::Select)
    }

    fn is_nan(&mut self, call: &Call) -> Outcome<Prepared> {
        self.each([&input(call, 0)?], Kind::BOOL, |[inner]| Form::IsNan(inner))
    }

    /// It computes in the precision of its input, and gives single precision.
    fn scaler(&mut self, call: &Call) -> Outcome<Prepared> {
        let mut value = input(call, 0)?;
        if value.kind != Kind::DOUBLE {
            value = self.converted(&value, Kind::FLOAT)?;
        }
        for (name, operation) in [("offset", Operation::Sub), ("scale", Operation::Mul)] {
            let given = call.floats(name);
            if !given.is_empty() {
                let given = self.list(
                    given.iter().map(|&one| Datum::Number(one.into())),
                    Kind::FLOAT,
                )?;
                value = self.combined(operation, &value, &given)?;
            }
        }
        self.converted(&value, Kind::FLOAT)
    }

    fn binarizer(&mut self, call: &Call) -> Outcome<Prepared> {
        let value = input(call, 0)?;
        let threshold = self.list(
            [Datum::Number(call.float("threshold", 0.0).into())],
            value.kind,
        )?;
        let is_above = self.combined(Operation::Less, &threshold, &value)?;
        Ok(Prepared {
            kind: value.kind,
            ..is_above
        })
    }

    fn imputer(&mut self, call: &Call) -> Outcome<Prepared> {
        let value = input(call, 0)?;
        let (fills, kind) = self.listed(call, "imputed_value")?;
        let fills = self.list(fills, kind)?;
        let of_floats = f64::from(call.float("replaced_value_float", 0.0));
        let of_integers = call.int("replaced_value_int64", 0) as f64;
        let replaced = if kind == Kind::INT64 {
            of_integers
        } else {
            of_floats
        };
        let is_replaced = if replaced.is_nan() {
            self.is_nan(call)?
        } else {
            let replaced = self.list([Datum::Number(replaced)], kind)?;
            self.combined(Operation::Equal, &value, &replaced)?
        };
        self.each([&is_replaced, &fills, &value], value.kind, Form::Select)
    }

    fn one_hot_encoder(&mut self, call: &Call) -> Outcome<Prepared> {
        // Either way, a client refuses a category that the model does not know.
        call.accept("zeros");
        let mut value = input(call, 0)?;
        if value.kind.is_float() {
            value = self.converted(&value, Kind::INT64)?;
        }
        let (categories, kind) = self.listed(call, "cats")?;
        volume(&[value.features.data().len(), categories.len()], GROWTH)?;
        self.note_categories(&value, &categories)?;
        value.features = value
            .features
            .reshape([value.features.dims(), &[1]].concat())?;
        let categories = self.list(categories, kind)?;
        let flags = self.combined(Operation::Equal, &value, &categories)?;
        Ok(Prepared {
            kind: Kind::FLOAT,
            ..flags
        })
    }

    fn label_encoder(&mut self, call: &Call) -> Outcome<Prepared> {
        let value = input(call, 0)?;
        let (keys, _) = self.listed(call, "keys")?;
        let (values, kind) = self.listed(call, "values")?;
        require(
            keys.len() == values.len(),
            "its keys and its values differ in number",
        )?;
        let text = self.features.text(call.text("default_string", "_Unused"));
        let float = Datum::Number(call.float("default_float", -0.0).into());
        let integer = Datum::Number(call.int("default_int64", -1) as f64);
        let default = match call.tensor("default_tensor") {
            Some(tensor) => *self.data(tensor)?.first().ok_or("its default is empty")?,
            None if kind == Kind::STRING => text,
            None if kind.is_float() => float,
            None => integer,
        };
        self.note_categories(&value, &keys)?;
        let mapping = self.features.mappings.len();
        let pairs = keys.into_iter().zip(values).collect();
        self.features.mappings.push(Mapping { pairs, default });
        self.each([&value], kind, |[inner]| Form::LookUp(mapping, inner))
    }
}
