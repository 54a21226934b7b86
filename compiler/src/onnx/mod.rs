//! Reads an ONNX file and its tensors.

mod inline;
mod kind;
mod order;
pub mod proto;
mod tensor;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use prost::Message;
use prost::bytes::Bytes;

use crate::error::within;
use crate::{Error, FileError, GraphError};
pub use kind::Kind;

/// Protocol Buffers allow no larger message.
const FILE_BYTES: u64 = 1 << 31;
const NODES: usize = 1 << 16;
pub const OUTPUTS: usize = 64;
/// The versions whose operators the importers were checked against. A later one may redefine any.
pub const OPSETS: RangeInclusive<i64> = 7..=29;
pub const ML_OPSETS: RangeInclusive<i64> = 1..=5;
/// The domain of the operators for classical machine learning.
pub const ML: &str = "ai.onnx.ml";

/// A parsed model.
pub struct Onnx {
    pub graph: proto::Graph,
    /// The version of the standard operators.
    pub opset: i64,
    /// The program that wrote it.
    pub producer: Vec<u8>,
    /// The file that it came from, beside which external weights are looked for.
    path: Option<PathBuf>,
    /// The files of external weights that have been read.
    external_files: RefCell<BTreeSet<PathBuf>>,
}

impl Onnx {
    pub fn load(path: &Path) -> Result<Self, Error> {
        match Self::parse(read_file(path, FILE_BYTES)?.into()) {
            Ok(onnx) => Ok(Self {
                path: Some(path.into()),
                ..onnx
            }),
            Err(GraphError::NotOnnx) => Err(Error::file(path, FileError::NotOnnx)),
            Err(other) => Err(other.into()),
        }
    }

    pub fn parse(bytes: Bytes) -> Result<Self, GraphError> {
        let Ok(proto::Model {
            producer_name,
            graph: Some(mut graph),
            opset_import,
            functions,
        }) = proto::Model::decode(bytes)
        else {
            return Err(GraphError::NotOnnx);
        };
        inline::inline(&mut graph, &functions)
            .map_err(|reason| GraphError::Functions { reason })?;
        within("nodes", graph.node.len(), NODES).map_err(GraphError::too_large)?;
        order::sort(&mut graph).map_err(|reason| GraphError::Order { reason })?;
        Ok(Self {
            opset: opset(&graph, &opset_import, &functions)?,
            graph,
            producer: producer_name,
            path: None,
            external_files: RefCell::default(),
        })
    }

    /// The graph's inputs, less those that only name a stored tensor.
    pub fn inputs(&self) -> Vec<&proto::ValueInfo> {
        let stored: HashSet<&str> = self
            .graph
            .initializer
            .iter()
            .map(|tensor| &*tensor.name)
            .collect();
        self.graph
            .input
            .iter()
            .filter(|input| !stored.contains(&*input.name))
            .collect()
    }

    /// The model's file, and then the files of weights that have been read, in order of path.
    pub fn files(&self) -> Vec<PathBuf> {
        let external = self.external_files.borrow();
        let others = external
            .iter()
            .filter(|&file| Some(file) != self.path.as_ref());
        self.path.iter().chain(others).cloned().collect()
    }
}

/// The whole of a file of at most `limit` bytes.
pub fn read_file(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let read = || {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(FileError::NotAFile);
        }
        if metadata.len() > limit {
            return Err(FileError::TooLarge { limit });
        }
        Ok(fs::read(path)?)
    };
    read().map_err(|reason| Error::file(path, reason))
}

/// The version of the standard operators, if it and that of [`ML`] are known.
fn opset(
    graph: &proto::Graph,
    imports: &[proto::OperatorSet],
    functions: &[proto::Function],
) -> Result<i64, GraphError> {
    let of_functions = functions.iter().flat_map(|function| &function.opset_import);
    let sets: Vec<_> = imports.iter().chain(of_functions).collect();
    let standard = || {
        sets.iter()
            .filter(|set| is_standard(&set.domain))
            .map(|set| set.version)
    };
    let opset = standard().next().unwrap_or(0);
    // A model from scikit-learn may use no standard operator, and then names any version or none.
    let uses_standard = graph
        .node
        .iter()
        .any(|node| is_standard(&node.domain) && !matches!(&*node.op_type, "Identity" | "Cast"));
    if uses_standard && !OPSETS.contains(&opset) {
        return Err(GraphError::Opset(opset));
    }
    // Any other change between versions shows in a node's attributes or inputs.
    let has_softmax = graph
        .node
        .iter()
        .any(|node| node.op_type.ends_with("Softmax"));
    if has_softmax && standard().any(|other| (other < 13) != (opset < 13)) {
        return Err(GraphError::MixedOpsets);
    }
    let mut of_ml = sets.iter().filter(|set| set.domain == ML);
    match of_ml.find(|set| !ML_OPSETS.contains(&set.version)) {
        Some(unknown) => Err(GraphError::MlOpset(unknown.version)),
        None => Ok(opset),
    }
}

pub fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}
