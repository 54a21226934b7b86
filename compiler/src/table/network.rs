//! A linear model or a neural network on a row, which may read an image too.

use onn_encoding::row::Kind as ColumnKind;
use onn_encoding::table::Table;
use onn_model::{Input, Row};

use super::{Columns, Rows, ranges};
use crate::calibration::Calibration;
use crate::import::features::{Datum, Preparation};
use crate::import::{self, RowFeed, row};
use crate::onnx::{Kind, Onnx};
use crate::{Compiled, Error, FloatModel, GraphError, Options, Progress};

pub fn compile(
    onnx: &Onnx,
    columns: &Columns,
    table: Table,
    options: &Options,
    progress: Progress,
) -> Result<Compiled, Error> {
    let path = table.name().to_owned();
    let (row, feed) = row_and_feed(onnx, columns, table, options)?;
    let imported = match &columns.image {
        Some(input) => import::of_image(onnx, input, &feed, options)?,
        None => import::of_row(onnx, feed, options)?,
    };
    let image = columns
        .image
        .as_ref()
        .map(|_| options.image(imported.network.input.shape));
    let inputs = image
        .transpose()?
        .map(Input::Image)
        .into_iter()
        .chain([Input::Row(row)]);
    let float = FloatModel::new(onnx, imported, inputs.collect(), options)?;

    let rows = Rows::read(&[path], &float.inputs, &options.table)?;
    rows.check_enough()?;
    let calibration = Calibration::of_rows(rows, &float.inputs, &float.network);
    float.compile_with(&calibration, None, progress)
}

fn row_and_feed(
    onnx: &Onnx,
    columns: &Columns,
    table: Table,
    options: &Options,
) -> Result<(Row, RowFeed), Error> {
    let preparation = Preparation::new(onnx, &columns.inputs).map_err(GraphError::too_large)?;
    let frontier = row::frontier(onnx, &preparation, import::output(onnx, options)?);
    if let Some(text) = row::unencoded_text(
        onnx,
        &preparation,
        &frontier,
        import::output(onnx, options)?,
    ) {
        return Err(text.into());
    }

    // A column may be missing if all that the network reads of it is then still a number.
    let features = &preparation.features;
    let mut is_optional = vec![true; columns.all.len()];
    for &feature in frontier.values().flat_map(|tensor| tensor.features.data()) {
        if let Some(column) = features.column(feature) {
            is_optional[column] &= features.value(feature, Datum::MISSING).number().is_finite();
        }
    }
    let is_number = |index: usize| {
        preparation.categories[index].is_empty() && columns.all[index].kind != Kind::STRING
    };
    let ranges = ranges::find(table, columns, is_number, options)?;
    let (row, places) = columns.row(&preparation, |index| {
        let [low, high] = ranges[index];
        let is_whole = !columns.all[index].kind.is_float();
        Ok(ColumnKind::Bounded {
            low,
            high,
            is_whole,
            is_optional: is_optional[index],
        })
    })?;

    let first_input = usize::from(columns.image.is_some());
    let fed = |tensor| row::fed(tensor, &preparation, (&row, &places), first_input);
    let feed = RowFeed {
        batch: columns.batch,
        inputs: row.layout().tensors().map(|(_, tensor)| tensor).collect(),
        tensors: frontier.into_iter().map(fed).collect(),
    };
    Ok((row, feed))
}
