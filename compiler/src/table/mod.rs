//! Compiles a model that reads a row of a table, alone or beside an image.

mod columns;
mod network;
mod ranges;
mod rows;

use std::path::Path;

use onn_encoding::row::Layout;
use onn_encoding::table::Table;

pub use self::columns::Columns;
pub use self::rows::Rows;
use crate::import::{self, ensemble};
use crate::onnx::Onnx;
use crate::{Compiled, Error, Options, Progress, forest};

/// The values in all the tensors of a row with this `layout`.
pub fn row_size(layout: &Layout) -> usize {
    layout
        .tensors()
        .map(|(_, tensor)| tensor.shape.size())
        .sum()
}

pub fn compile(
    onnx: Onnx,
    path: &Path,
    options: &Options,
    progress: Progress,
) -> Result<Compiled, Error> {
    options.refuse_text_options(&onnx)?;
    let table = Table::open_sheet(path, options.table.sheet.as_deref());
    let table = table.map_err(|error| Error::file(path, error))?;
    let output = import::output(&onnx, options)?;
    let columns = Columns::find(&onnx, output, &table, options)?;
    if columns.image.is_none() {
        options.refuse_image_options()?;
    }
    if import::needed(&onnx, output)
        .into_iter()
        .any(ensemble::is_ensemble)
    {
        forest::compile(onnx, &columns, path, options)
    } else {
        network::compile(&onnx, &columns, table, options, progress)
    }
}
