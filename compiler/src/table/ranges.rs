//! The range of numbers that a network takes in each column.

use onn_encoding::table::Table;

use super::Columns;
use crate::task::round_step;
use crate::{Error, Options, TableError};

/// For each column that `is_number`: the owner's range, or else one around the table's numbers.
pub fn find(
    table: Table,
    columns: &Columns,
    is_number: impl Fn(usize) -> bool,
    options: &Options,
) -> Result<Vec<[f64; 2]>, Error> {
    let numbers: Vec<usize> = (0..columns.all.len())
        .filter(|&index| is_number(index))
        .collect();
    let mut given = Vec::new();
    for (name, range) in &options.ranges {
        let heading = table
            .column(name)
            .map_err(|error| Error::file(table.name(), error))?;
        let index = numbers
            .iter()
            .find(|&&index| Some(columns.all[index].heading) == heading);
        given.push((
            *index.ok_or_else(|| TableError::NeedlessRange(name.clone()))?,
            *range,
        ));
    }

    let path = table.name().to_owned();
    let mut seen = vec![[f64::INFINITY, f64::NEG_INFINITY]; columns.all.len()];
    for record in table {
        let record = record.map_err(|error| Error::file(&path, error))?;
        for &index in numbers.iter().filter(|_| record.check().is_ok()) {
            // A cell that is no number leaves its row unused, which is reported with the rows.
            if let Ok(Some(number)) = record.number(columns.all[index].heading) {
                let [least, most] = seen[index];
                seen[index] = [least.min(number), most.max(number)];
            }
        }
    }
    let mut ranges: Vec<_> = seen.into_iter().map(widened).collect();
    for (index, range) in given {
        ranges[index] = range;
    }
    Ok(ranges)
}

/// As far again on each side, but not across zero from above. The ends are round numbers, so that
/// neither gives away a value in the table.
fn widened([least, most]: [f64; 2]) -> [f64; 2] {
    if least > most {
        return [0.0, 1.0];
    }
    let span = if least < most {
        most - least
    } else {
        most.abs().max(1.0)
    };
    let step = round_step(span / 2.0);
    // Printing drops the error of the product, as in 3 × 0.1.
    let round = |steps: f64| format!("{:.14e}", steps * step).parse().unwrap_or(f64::NAN);
    let low: f64 = round(((least - span) / step).floor());
    [
        if least >= 0.0 { low.max(0.0) } else { low },
        round(((most + span) / step).ceil()),
    ]
}

#[cfg(test)]
mod tests {
    use super::widened;

    #[test]
    fn a_range_reaches_as_far_again_and_ends_in_round_numbers() {
        assert_eq!(widened([17.0, 90.0]), [0.0, 200.0]);
        assert_eq!(widened([35.9, 40.2]), [30.0, 46.0]);
        assert_eq!(widened([-0.11, 0.1]), [-0.4, 0.4]);
        assert_eq!(widened([3.0, 3.0]), [0.0, 6.0]);
    }
}
