//! Reads an ONNX file and its tensors.

mod inline;
mod kind;
mod order;
pub mod proto;
mod tensor;

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use prost::Message;
use prost::bytes::Bytes;

use crate::Error;
use crate::error::{Outcome, require, within};
pub use kind::Kind;

/// Protocol Buffers allow no larger message.
const FILE_BYTES: u64 = 1 << 31;
const NODES: usize = 1 << 16;
/// The versions whose operators the importers were checked against. A later one may redefine any.
const OPSETS: RangeInclusive<i64> = 7..=29;
const ML_OPSETS: RangeInclusive<i64> = 1..=5;
/// The domain of the operators for classical machine learning.
pub const ML: &str = "ai.onnx.ml";

/// A parsed model.
pub struct Onnx {
    pub graph: proto::Graph,
    /// The version of the standard operators.
    pub opset: i64,
    /// Where external weights are looked for.
    folder: PathBuf,
}

impl Onnx {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let refuse = |reason: &str| Error::file(path, reason);
        let metadata = fs::metadata(path).map_err(|error| Error::file(path, error))?;
        if !metadata.is_file() {
            return Err(refuse("not a file"));
        }
        if metadata.len() > FILE_BYTES {
            return Err(refuse(&format!(
                "it has {} bytes, and an ONNX file can hold {FILE_BYTES}",
                metadata.len()
            )));
        }
        let bytes = fs::read(path).map_err(|error| Error::file(path, error))?;
        let Ok(proto::Model {
            graph: Some(mut graph),
            opset_import,
            functions,
        }) = proto::Model::decode(Bytes::from(bytes))
        else {
            return Err(refuse("not an ONNX model, or damaged or cut short"));
        };
        inline::inline(&mut graph, &functions).map_err(|reason| refuse(&reason))?;
        within("nodes", graph.node.len(), NODES).map_err(|reason| refuse(&reason))?;
        order::sort(&mut graph).map_err(|reason| refuse(&reason))?;
        let opset = opset(&graph, &opset_import, &functions).map_err(|reason| refuse(&reason))?;
        let folder = Path::new(".").join(path).with_file_name("");
        Ok(Self {
            graph,
            opset,
            folder,
        })
    }
}

/// The version of the standard operators, if it and that of [`ML`] are known.
fn opset(
    graph: &proto::Graph,
    imports: &[proto::OperatorSet],
    functions: &[proto::Function],
) -> Outcome<i64> {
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
    require(
        !uses_standard || OPSETS.contains(&opset),
        format!(
            "opset {opset} is not supported; export the model with an opset from {} to {}",
            OPSETS.start(),
            OPSETS.end()
        ),
    )?;
    // Any other change between versions shows in a node's attributes or inputs.
    let has_softmax = graph
        .node
        .iter()
        .any(|node| node.op_type.ends_with("Softmax"));
    require(
        !has_softmax || standard().all(|other| (other < 13) == (opset < 13)),
        "the model names opsets both before and from 13, in which Softmax differs",
    )?;
    for set in sets.iter().filter(|set| set.domain == ML) {
        require(
            ML_OPSETS.contains(&set.version),
            format!(
                "version {} of {ML} is not supported; the latest is {}",
                set.version,
                ML_OPSETS.end()
            ),
        )?;
    }
    Ok(opset)
}

pub fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}
