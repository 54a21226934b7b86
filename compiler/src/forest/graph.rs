//! A graph's ensembles with the features that they read: the trees as they are written.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use onn_encoding::row::Entry;
use onn_model::Row;

use super::key_set::KeySet;
use crate::error::{Error, Outcome, Unsupported, within};
use crate::import::ensemble::{Ensemble, SUMS, Test, is_ensemble};
use crate::import::features::{Datum, Feature, Features, Preparation};
use crate::import::needed;
use crate::onnx::{Kind, Onnx, proto};

pub struct Graph {
    pub members: Vec<Member>,
    pub row: Row,
    features: Features,
    /// For each of the graph's columns: its categories, and its place in the row.
    categories: Vec<Vec<Datum>>,
    places: Vec<Option<usize>>,
}

/// One ensemble of a graph. The sums of all follow one another.
pub struct Member {
    /// Its node, without the attributes.
    pub node: proto::Node,
    pub ensemble: Ensemble,
    /// Ensembles that read one tensor share them.
    pub features: Arc<[Feature]>,
    pub first_sum: usize,
}

/// The rows that pass a test.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Split {
    /// The place in the row of the column that decides, unless none does.
    pub column: Option<usize>,
    /// Of that column. A category's key is its place.
    pub keys: KeySet,
}

impl Graph {
    /// The ensembles that `output` depends on.
    pub fn new(
        onnx: &Onnx,
        output: &str,
        mut preparation: Preparation,
        row: Row,
        places: Vec<Option<usize>>,
    ) -> Result<Self, Error> {
        let mut members = Vec::new();
        let mut sums = 0;
        let mut inputs: HashMap<&str, Arc<[Feature]>> = HashMap::new();
        for node in needed(onnx, output)
            .into_iter()
            .filter(|node| is_ensemble(node))
        {
            let refused = |reason: &str| Unsupported::of(node, reason.into());
            let name = node.input.first().map_or("", String::as_str);
            if !inputs.contains_key(name) {
                inputs.insert(name, compared(&mut preparation, node, name)?);
            }
            let features = inputs[name].clone();
            let ensemble =
                Ensemble::read(onnx, node, features.len()).map_err(|reason| refused(&reason))?;
            let first_sum = sums;
            sums += ensemble.base.len();
            within("targets or classes in all its ensembles", sums, SUMS)
                .map_err(|reason| refused(&reason))?;
            let node = proto::Node {
                name: node.label().into(),
                op_type: node.op_type.clone(),
                output: node.output.clone(),
                ..proto::Node::default()
            };
            members.push(Member {
                node,
                ensemble,
                features,
                first_sum,
            });
        }
        Ok(Self {
            members,
            row,
            features: preparation.features,
            categories: preparation.categories,
            places,
        })
    }

    /// That of its first ensemble.
    pub fn name(&self) -> &str {
        &self.members[0].node.name
    }

    /// The most comparisons that an inequality could take on any feature, read by a split or not.
    pub fn most_comparisons(&self) -> usize {
        let tensors: HashMap<_, _> = self
            .members
            .iter()
            .map(|member| (member.features.as_ptr(), &*member.features))
            .collect();
        let is_of_number = |&feature: &Feature| {
            self.features
                .column(feature)
                .is_some_and(|column| self.categories[column].is_empty())
        };
        let features: HashSet<Feature> = tensors
            .into_values()
            .flatten()
            .copied()
            .filter(is_of_number)
            .collect();
        features
            .into_iter()
            .filter_map(|feature| self.features.most_crossings(feature, self.row.precision))
            .fold(1, usize::max)
    }

    /// The rows whose `feature` passes a `test`.
    pub fn split(&self, feature: Feature, test: &Test) -> Outcome<Split> {
        let passes = |cell| test.holds(self.features.value(feature, cell).number());
        let own = self.features.column(feature);
        let Some((column, place)) = own.and_then(|column| Some((column, self.places[column]?)))
        else {
            let passes = passes(Datum::MISSING);
            return Ok(Split {
                column: None,
                keys: KeySet::new([(0, passes)], passes),
            });
        };
        let precision = self.row.precision;
        let keys = match &self.categories[column][..] {
            [] => {
                let starts = self
                    .features
                    .pieces_between(feature, &test.levels, precision)
                    .ok_or("one of its features combines a column with itself")?;
                let piece = |key| (key, passes(Datum::Number(precision.number(key))));
                KeySet::new(starts.into_iter().map(piece), passes(Datum::MISSING))
            }
            categories => KeySet::new((0..).zip(categories.iter().copied().map(passes)), false),
        };
        Ok(Split {
            column: Some(place),
            keys,
        })
    }

    /// The sums of all ensembles for a sample, by walking the trees.
    pub fn sums(&self, sample: &[u16]) -> Vec<f64> {
        let entries = self.row.decode(sample);
        let cell = |column: usize| match self.places[column].map(|place| entries[place]) {
            Some(Entry::Number(number)) => Datum::Number(number),
            Some(Entry::Category(index)) => self.categories[column][index],
            Some(Entry::Missing) | None => Datum::MISSING,
        };
        let value = |feature| {
            let cell = self.features.column(feature).map_or(Datum::MISSING, cell);
            self.features.value(feature, cell).number()
        };
        let of_member =
            |member: &Member| member.ensemble.sums(|index| value(member.features[index]));
        self.members.iter().flat_map(of_member).collect()
    }
}

/// The tensor of that `name`, as the ensemble at `node` compares it with its thresholds.
fn compared(
    preparation: &mut Preparation,
    node: &proto::Node,
    name: &str,
) -> Result<Arc<[Feature]>, Unsupported> {
    let refused = |reason: &str| Unsupported::of(node, reason.into());
    let mut input = preparation.tensors.get(name).cloned().ok_or_else(|| {
        preparation
            .obstacle(name)
            .unwrap_or_else(|| refused("it reads more than a row"))
    })?;
    if input.kind == Kind::STRING || input.kind.rounding().is_some() {
        return Err(refused(
            "its input must be integers, or floats of 32 or 64 bits",
        ));
    }
    // onnxruntime rounds an integer to a single float, even where the row holds doubles.
    if input.kind.integers().is_some() {
        input = preparation
            .converted(&input, Kind::FLOAT)
            .map_err(|reason| refused(&reason))?;
    }
    Ok(input.features.data().into())
}
