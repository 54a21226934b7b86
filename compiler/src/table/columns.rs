//! Which column of the calibration table each of a graph's input values is.

use onn_encoding::row::{Column, Kind as ColumnKind, MAX_COLUMNS, Precision};
use onn_encoding::table::Table;
use onn_model::Row;

use crate::error::within;
use crate::import::features::{Preparation, RowInput};
use crate::import::needed;
use crate::onnx::{Kind, Onnx, proto};
use crate::{Error, GraphError, Options, TableError};

/// The inputs of a graph that is calibrated on a table.
pub struct Columns {
    /// The input that is an image, if one is.
    pub image: Option<proto::ValueInfo>,
    /// Those that hold columns and that the output depends on.
    pub inputs: Vec<RowInput>,
    /// The batch size that the model was exported with.
    pub batch: usize,
    /// One for each value of those inputs.
    pub all: Vec<Named>,
}

pub struct Named {
    pub name: String,
    /// Its place in the calibration table.
    pub heading: usize,
    pub kind: Kind,
}

/// An input that holds columns, before they have names.
struct Declared<'a> {
    name: &'a str,
    kind: Kind,
    /// For a batch of one. The extent that is left open, if any, is that of the columns.
    dims: Vec<Option<usize>>,
    batch: usize,
}

impl Declared<'_> {
    fn width(&self) -> Option<usize> {
        self.dims
            .iter()
            .try_fold(1usize, |width, &extent| Some(width.saturating_mul(extent?)))
    }
}

impl Columns {
    /// An input of one value has the column of its name. The others take, in order, the columns that
    /// are left: those with a heading that are no target, id or file name.
    pub fn find(
        onnx: &Onnx,
        output: &str,
        table: &Table,
        options: &Options,
    ) -> Result<Self, Error> {
        let (images, declared) = inputs(onnx)?;
        let image = match images[..] {
            [] => None,
            [image] => Some(image.clone()),
            _ => return Err(GraphError::Images(images.len()).into()),
        };
        let in_table = |error| Error::file(table.name(), error);
        let reserved = reserved(table, image.is_some(), options).map_err(in_table)?;

        let mut own_columns = Vec::new();
        for input in &declared {
            let own = (input.width() == Some(1)).then(|| table.column(input.name));
            own_columns.push(own.transpose().map_err(in_table)?.flatten());
        }
        let is_free = |&column: &usize| {
            !(table.header()[column].is_empty()
                || reserved.contains(&column)
                || own_columns.contains(&Some(column)))
        };
        let free: Vec<usize> = (0..table.header().len()).filter(is_free).collect();
        let unnamed = Vec::from_iter(
            declared
                .iter()
                .zip(&own_columns)
                .filter_map(|(input, own)| own.is_none().then_some(input)),
        );
        let read = Vec::from_iter(
            needed(onnx, output)
                .into_iter()
                .flat_map(|node| &node.input),
        );
        let is_read = |input: &Declared| read.iter().any(|name| *name == input.name);
        // Where inputs have names, one that matches no column is a mistake and not a place to fill.
        let (lacking, unnamed): (Vec<&Declared>, Vec<&Declared>) = unnamed
            .into_iter()
            .partition(|input| input.width() == Some(1) && declared.len() > 1);
        let lacking = Vec::from_iter(
            lacking
                .into_iter()
                .filter(|input| is_read(input))
                .map(|input| input.name.into()),
        );
        if !lacking.is_empty() {
            return Err(in_table(table.lacks(lacking)));
        }
        check_count(&unnamed, &free, table)?;

        let mut columns = Self {
            image,
            inputs: Vec::new(),
            batch: declared.first().map_or(1, |input| input.batch),
            all: Vec::new(),
        };
        let mut rest = &free[..];
        for (input, own) in declared.iter().zip(&own_columns) {
            let named = |name: &str, heading| Named {
                name: name.into(),
                heading,
                kind: input.kind,
            };
            let names: Vec<Named> = match *own {
                Some(heading) if reserved.contains(&heading) && is_read(input) => {
                    return Err(TableError::Reserved(input.name.into()).into());
                }
                Some(heading) => vec![named(input.name, heading)],
                None if unnamed.iter().any(|other| other.name == input.name) => {
                    let headings = rest.split_off(..input.width().unwrap_or(rest.len()));
                    let headings = headings.expect("the count is checked").iter();
                    headings
                        .map(|&heading| named(&table.header()[heading], heading))
                        .collect()
                }
                None => continue,
            };
            if is_read(input) {
                columns.inputs.push(RowInput {
                    name: input.name.into(),
                    kind: input.kind,
                    dims: input
                        .dims
                        .iter()
                        .map(|extent| extent.unwrap_or(names.len()))
                        .collect(),
                });
                columns.all.extend(names);
            }
        }
        within("columns", columns.all.len(), MAX_COLUMNS).map_err(GraphError::too_large)?;
        if columns.all.is_empty() {
            return Err(TableError::NoRow.into());
        }
        Ok(columns)
    }

    /// The row that clients are told of, and the place in it of each column. `number` gives the kind
    /// of the column at an index, if that has no categories. Text that nothing encodes is left out.
    pub fn row(
        &self,
        preparation: &Preparation,
        mut number: impl FnMut(usize) -> Result<ColumnKind, Error>,
    ) -> Result<(Row, Vec<Option<usize>>), Error> {
        // Arithmetic on integers sees more digits than a single float has.
        let is_integer = |&column: &usize| {
            self.all[column].kind.integers().is_some() && preparation.categories[column].is_empty()
        };
        let has_doubles = self.all.iter().any(|named| named.kind == Kind::DOUBLE)
            || preparation
                .features
                .unrounded_columns()
                .any(|column| is_integer(&column));
        let mut row = Row {
            columns: Vec::new(),
            precision: if has_doubles {
                Precision::Double
            } else {
                Precision::Single
            },
        };
        let mut places = Vec::new();
        for (index, (named, categories)) in self.all.iter().zip(&preparation.categories).enumerate()
        {
            let spellings = categories
                .iter()
                .map(|&category| preparation.features.spelling(category));
            let kind = match (categories.is_empty(), named.kind) {
                (true, Kind::STRING) => None,
                (true, _) => Some(number(index)?),
                (false, _) => Some(ColumnKind::Category(spellings.collect())),
            };
            places.push(kind.is_some().then_some(row.columns.len()));
            row.columns.extend(kind.map(|kind| Column {
                name: named.name.clone(),
                kind,
            }));
        }
        row.validate().map_err(TableError::Row)?;
        Ok((row, places))
    }
}

/// The inputs that are images, and those that are lists.
fn inputs(onnx: &Onnx) -> Result<(Vec<&proto::ValueInfo>, Vec<Declared<'_>>), GraphError> {
    let mut images = Vec::new();
    let mut lists = Vec::new();
    for input in onnx.inputs() {
        let unfit = || GraphError::ColumnType(input.name.clone());
        let declared = input.tensor_type().ok_or_else(unfit)?;
        let kind = Kind(declared.elem_type);
        let mut dims = declared.dims();
        // One fixed axis holds the columns of a single row, and otherwise the first axis is the batch.
        let batch = match &mut dims[..] {
            [] | [Some(2..)] => 1,
            [batch, ..] => batch.replace(1).unwrap_or(1),
        };
        if dims.iter().filter(|&&extent| extent != Some(1)).count() > 1 {
            images.push(input);
        } else if kind.is_float()
            || kind.integers().is_some()
            || matches!(kind, Kind::STRING | Kind::BOOL)
        {
            lists.push(Declared {
                name: &input.name,
                kind,
                dims,
                batch,
            });
        } else {
            return Err(unfit());
        }
    }
    Ok((images, lists))
}

/// The columns that the options give another use.
fn reserved(
    table: &Table,
    has_image: bool,
    options: &Options,
) -> Result<Vec<usize>, onn_encoding::table::Error> {
    let given = &options.table;
    let mut reserved = Vec::new();
    for name in given.target.iter().chain(&given.id).chain(&options.ignored) {
        reserved.push(
            table
                .column(name)?
                .ok_or_else(|| table.lacks(vec![name.clone()]))?,
        );
    }
    if has_image {
        reserved.push(table.file_column(given.file_column.as_deref())?);
    }
    Ok(reserved)
}

fn check_count(unnamed: &[&Declared], free: &[usize], table: &Table) -> Result<(), TableError> {
    let widths = unnamed.iter().map(|input| input.width());
    let needed = match (unnamed, widths.clone().all(|width| width.is_some())) {
        ([], _) => return Ok(()),
        (_, true) => widths.flatten().fold(0, usize::saturating_add),
        ([_], false) => free.len().max(1),
        (_, false) => return Err(TableError::OpenWidths),
    };
    if needed == free.len() {
        return Ok(());
    }
    let heading =
        |column: Option<&usize>| column.map_or(String::new(), |&at| table.header()[at].clone());
    Err(TableError::Count {
        needed,
        found: free.len(),
        first: heading(free.first()),
        last: heading(free.last()),
    })
}
