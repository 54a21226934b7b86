//! Reads an ONNX file and its tensors.

mod inline;
pub mod proto;
mod tensor;

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use prost::Message;
use prost::bytes::Bytes;

use crate::Error;
pub use tensor::Kind;

/// Protocol Buffers allow no larger message.
const FILE_BYTES: u64 = 1 << 31;
const NODES: usize = 1 << 16;
const OPSETS: RangeInclusive<i64> = 7..=i64::MAX;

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
            return Err(refuse("larger than the 2 GiB that an ONNX file can hold"));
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
        if graph.node.len() > NODES {
            return Err(refuse(&format!("the graph has more than {NODES} nodes")));
        }
        // A model from scikit-learn may use no standard operator, and then names any version or none.
        let uses_standard = graph.node.iter().any(|node| {
            is_standard(&node.domain) && !matches!(&*node.op_type, "Identity" | "Cast")
        });
        let opset = opset_import
            .iter()
            .chain(functions.iter().flat_map(|function| &function.opset_import))
            .find(|set| is_standard(&set.domain))
            .map_or(0, |set| set.version);
        if uses_standard && !OPSETS.contains(&opset) {
            return Err(refuse(&format!(
                "opset {opset} is too old; export the model with opset {} or later",
                OPSETS.start()
            )));
        }
        let folder = Path::new(".").join(path).with_file_name("");
        Ok(Self {
            graph,
            opset,
            folder,
        })
    }
}

pub fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}
