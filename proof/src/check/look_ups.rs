//! That every digit's cells are a row of its table, by LogUp (Haböck, 2022).
//!
//! Random weights turn a row and its table's number into one element, its *tag*. The inverses of the
//! digits' tags must add up to those of the rows', each times a committed count.

use rayon::prelude::*;

use super::Columns;
use crate::Result;
use crate::argument::tags::{self, Tags, tag};
use crate::argument::vector::{generate, inverses, scaled};
use crate::argument::{
    Constraint, Field, Grid, Matrix, Secret, Session, Weighting, bits_for, pedersen, sumcheck,
};
use crate::parameters::Parameters;
use crate::program::{Program, Row, Table};

/// One digit of a gadget, for all its values and samples.
struct LookUps<'a> {
    table: usize,
    grid: Grid,
    cells: Row<Option<Matrix<'a, u16>>>,
}

/// The weights that make a tag.
struct Tagging {
    /// All of a padding's tag. No row has it, since tables are numbered from 1 here.
    shift: Field,
    table: Field,
    cells: Row<Field>,
}

pub fn check(
    session: &mut Session,
    program: &Program,
    parameters: &Parameters,
    columns: &Columns,
    row_width: usize,
) -> Result<()> {
    let tables = &program.tables.all;
    let all = look_ups(program, columns);
    let counts = if session.channel.is_prover() {
        count(tables, &all)
    } else {
        Vec::new()
    };
    let most: usize = all.iter().map(|one| one.grid.length).sum();
    let grid = Grid::filled(tables.iter().map(|table| table.rows()).sum(), row_width);
    let counts = session.commit(grid, [(&counts[..], most.ilog2() + 1)])?[0];

    let tagging = Tagging {
        shift: session.challenge(),
        table: session.challenge(),
        cells: Row::<()>::default().map(|()| session.challenge()),
    };
    let looked_up = all.iter().map(|one| one.tags(&tagging)).collect();
    let mut total = tags::sum_of_inverses(session, looked_up, tagging.shift)?;

    // The prover sums a secret table's rows, and both sides know the inverses of the others.
    let mut weights_of_counts = Vec::new();
    let mut public_tables = Vec::new();
    for (number, &table) in tables.iter().enumerate() {
        let start = weights_of_counts.len();
        if let Table::Secret { stage, .. } = table {
            let own_counts = counts
                .values
                .get(start..start + table.rows())
                .unwrap_or_default();
            let (sum, weights) = sum_secret_table(
                session,
                &tagging,
                (number, table),
                parameters.entries(stage),
                own_counts,
            )?;
            total = total - sum;
            weights_of_counts.extend(weights);
        } else {
            weights_of_counts.extend(tagging.of_rows(number, table, &[]));
            public_tables.push(start..weights_of_counts.len());
        }
    }
    let weight = session.equate(Constraint::Rows, total);
    let tags = public_tables
        .iter()
        .flat_map(|rows| &weights_of_counts[rows.clone()]);
    let tags: Vec<_> = tags.copied().collect();
    let rows = public_tables.into_iter().flatten();
    for (row, inverse) in rows.zip(scaled(&inverses(&tags), weight)) {
        weights_of_counts[row] = inverse;
    }
    session.add_each(counts, &weights_of_counts)
}

fn look_ups<'a>(program: &Program, columns: &Columns<'a>) -> Vec<LookUps<'a>> {
    let mut all = Vec::new();
    for (node, gadget) in program.gadgets() {
        all.extend(gadget.digits.iter().map(|digit| LookUps {
            table: digit.table,
            grid: columns[node][0].grid,
            cells: digit.columns.map(|column| Some(columns[node][column?])),
        }));
    }
    all
}

/// How often each row of each table is looked up.
fn count(tables: &[Table], all: &[LookUps]) -> Vec<u32> {
    let of_table = |(number, table): (usize, &Table)| {
        let mut counts = vec![0; table.rows()];
        for one in all.iter().filter(|one| one.table == number) {
            let cells = one
                .cells
                .map(|cell| cell.map_or(&[][..], |cell| cell.values));
            for (index, &digit) in cells.digit.iter().enumerate() {
                let state = cells.state_before.get(index).copied().unwrap_or(0);
                let row = usize::from(state) * table.digits() + usize::from(digit);
                if let Some(count) = counts.get_mut(row) {
                    *count += 1;
                }
            }
        }
        counts
    };
    tables
        .par_iter()
        .enumerate()
        .flat_map_iter(of_table)
        .collect()
}

/// The sum of `count / tag` over the rows of a secret table, and the weights that this leaves on its counts.
///
/// The prover commits to those quotients. Each times its tag must be its count.
fn sum_secret_table(
    session: &mut Session,
    tagging: &Tagging,
    (number, table): (usize, Table),
    entries: Matrix<i32>,
    counts: &[u32],
) -> Result<(Secret, Vec<Field>)> {
    let rows = table.rows();
    let inverses = Field::inverses(&tagging.of_rows(number, table, entries.values)[..counts.len()]);
    let quotients = generate(counts.len(), |row| inverses[row].times(counts[row].into()));
    let row = session.commit_row(&quotients, || pedersen::generators(rows))?;
    let sum = session.hide(quotients.iter().copied().sum())?;
    let weight_of_sum = session.equate(Constraint::Step, sum.clone());

    let powers = Weighting::powers(session.challenge(), rows).first(rows);
    let weight = session.weight(Constraint::Step);
    let pair = [
        generate(quotients.len(), |row| quotients[row] * powers[row]),
        generate(quotients.len(), |row| {
            Field::from(i64::from(entries.values[row]))
        }),
    ];
    let (point, [of_quotients, of_entries]) =
        sumcheck::add_product(session, pair, bits_for(rows), weight * tagging.cells.output)?;
    let at_point = Weighting::at_point(&point).first(rows);
    let weight_of_end = session.equate(Constraint::Step, of_quotients);
    let weight_of_entries = session.equate(Constraint::Entries, of_entries);
    session.add_each(entries, &scaled(&at_point, weight_of_entries))?;

    let without_entries = tagging.of_rows(number, table, &[]);
    let weights = generate(rows, |row| {
        weight_of_sum
            + powers[row] * (weight * without_entries[row] + weight_of_end * at_point[row])
    });
    session.add_row(row, &quotients, &weights, Field::ONE)?;
    Ok((sum, scaled(&powers, -weight)))
}

impl<'a> LookUps<'a> {
    fn tags(&self, tagging: &Tagging) -> Tags<'a> {
        let cells = tagging.cells.cells().into_iter().zip(self.cells.cells());
        Tags {
            constant: tagging.shift + tagging.of_table(self.table),
            cells: cells
                .filter_map(|(weight, cell)| Some((weight, cell?)))
                .collect(),
            public: Vec::new(),
        }
    }
}

impl Tagging {
    fn of_table(&self, number: usize) -> Field {
        self.table.times(number as i64 + 1)
    }

    fn of_rows(&self, number: usize, table: Table, entries: &[i32]) -> Vec<Field> {
        let constant = self.shift + self.of_table(number);
        generate(table.rows(), |row| {
            let digit = (row % table.digits()) as u16;
            let state = (row / table.digits()) as u16;
            let cells = table.row(digit, state, entries).cells();
            tag(constant, self.cells.cells().into_iter().zip(cells))
        })
    }
}
