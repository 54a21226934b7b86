//! A model's columns as JSON, for `onn-client models` and the daemon's status.

use serde_json::{Value, json};

use crate::{Column, Table};

pub(crate) fn to_json(table: &Table) -> Value {
    json!({
        "columns": Vec::from_iter(table.columns.iter().map(column)),
        "column_count": table.column_count,
        "names_scans": table.names_scans,
    })
}

fn column(column: &Column) -> Value {
    let mut fields = match column.category_count {
        0 => json!({
            "type": if column.is_whole { "integer" } else { "number" },
            "low": column.low,
            "high": column.high,
        }),
        count => json!({
            "type": "category",
            "categories": column.categories,
            "category_count": count,
        }),
    };
    fields["name"] = column.name.as_str().into();
    fields["optional"] = column.is_optional.into();
    fields["takes"] = column.to_string().into();
    fields
}
