//! The scans that are uploaded with a table. Its cells can name these, and no local file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::http::StatusCode;
use onn_encoding::table::Table;

use super::refusal::Refusal;
use super::upload::File;
use crate::sample::{self, Images};

/// The `scans`, under the names that the `tables` give them.
///
/// Browsers and curl send a file's name without its folder. So `a.png` also stands for `scans/a.png`,
/// unless the tables name another `a.png` too.
pub(super) fn images(
    scans: Vec<File>,
    tables: &[File],
    reading: &sample::Options,
) -> Result<Images, Refusal> {
    let uploaded: HashSet<&str> = scans.iter().map(|scan| scan.name.as_str()).collect();
    if uploaded.len() < scans.len() {
        let message = "two scans have the same name, so a row could get the wrong one";
        return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
    }
    // None stands for several.
    let mut paths: HashMap<&str, Option<String>> = HashMap::new();
    for path in tables
        .iter()
        .flat_map(|table| named_by(table, reading))
        .flatten()
    {
        let bare = path.rsplit(['/', '\\']).next().unwrap_or_default();
        if let Some(&name) = uploaded.get(bare) {
            let only = paths.entry(name).or_insert_with(|| Some(path.clone()));
            only.take_if(|only| *only != path);
        }
    }
    let name_in_table = |scan: &File| {
        let path = paths.get(&*scan.name).cloned().flatten();
        (path.filter(|path| !uploaded.contains(&**path))).unwrap_or_else(|| scan.name.clone())
    };
    let files = scans
        .iter()
        .map(|scan| (name_in_table(scan), scan.bytes.to_vec()));
    Ok(Images::Memory(Arc::new(files.collect())))
}

/// None if the table cannot be read, which its samples will say.
fn named_by(file: &File, reading: &sample::Options) -> Option<impl Iterator<Item = String>> {
    let table =
        Table::read_sheet(file.name.as_ref(), &file.bytes, reading.sheet.as_deref()).ok()?;
    let column = table.file_column(reading.file_column.as_deref()).ok()?;
    Some(
        table
            .flatten()
            .map(move |record| record.text(column).into()),
    )
}
