//! Asking about rows, from memory or from a file.

use std::iter;
use std::path::Path;

use onn_console::printable;

use crate::row::{Entry, Row, Value};
use crate::sample::{self, Origin, Sample};
use crate::session::within_budget;
use crate::{Error, Fitting, NoAnswer, Reply, Session};

impl Session {
    /// Asks about `rows`, each with a value for every one of `columns`. Those may be in any order and
    /// letter case, and any that the model does not read are passed over.
    ///
    /// The rows form one batch, of at most [`Session::batch_limit`]. One that the model cannot take is
    /// sent all the same, and [`Reply::open`] says what is wrong with it.
    ///
    /// # Errors
    ///
    /// Before anything is sent, if the model reads more than a row, a column is missing or repeated, or
    /// a row has another length than `columns`. Later, if the session fails.
    pub fn query_rows<'a>(
        &mut self,
        columns: &[impl AsRef<str>],
        rows: &[impl AsRef<[Value<'a>]>],
    ) -> Result<Vec<Reply>, Error> {
        let model = self.model().clone();
        let row = model
            .row()
            .filter(|_| model.image().is_none())
            .ok_or_else(|| Error::NotForRows(model.describe_inputs()))?;
        let places = row
            .columns
            .iter()
            .map(|own| place(&own.name, columns))
            .collect::<Result<Vec<_>, _>>()?;
        let rows = || rows.iter().map(AsRef::as_ref);
        if let Some(index) = rows().position(|values| values.len() != columns.len()) {
            return Err(Error::RowLength(index));
        }
        row.index_categories();
        let (encoded, misfits): (Vec<_>, Vec<_>) =
            rows().map(|values| encode(row, &places, values)).unzip();
        self.ask(&Vec::from_iter(encoded.iter().map(Vec::as_slice)), misfits)
    }

    /// Asks about every sample of a file, a batch at a time as the iterator is advanced: the rows of a
    /// table, with any scans that they name, the frames of a scan, or a text. Texts are
    /// continued as by [`Session::query_texts`].
    ///
    /// A file or a sample that cannot be read has an [`Error::Sample`]. Any other error comes with the
    /// first sample that it left unanswered, and is the last item.
    ///
    /// [Open no reply](crate#a-server-that-cheats) on this thread before the session has ended.
    pub fn query_file(
        &mut self,
        path: impl AsRef<Path>,
        options: &sample::Options,
    ) -> impl Iterator<Item = (Origin, Result<Reply, Error>)> {
        let model = self.model().clone();
        let new_tokens = options.fitting.new_tokens;
        let options = model.reading(options);
        let mut samples = Some(sample::open(path.as_ref(), model.inputs(), &options));
        let batches = iter::from_fn(move || {
            let size = within_budget(self.default_batch(), self.queries_left(), options.fitting);
            let batch: Vec<Sample> = samples.as_mut()?.take(size).collect();
            let first = batch.first()?.origin.clone();
            let asked = model
                .check_new_tokens(new_tokens)
                .and_then(|()| self.query_readable(batch, options.fitting));
            Some(asked.unwrap_or_else(|error| {
                samples = None;
                vec![(first, Err(error))]
            }))
        });
        batches.flatten()
    }

    pub(crate) fn query_readable(
        &mut self,
        batch: Vec<Sample>,
        fitting: Fitting,
    ) -> Result<Vec<Asked>, Error> {
        let readable = batch.iter().filter_map(|one| one.content.as_ref().ok());
        let mut replies = match &Vec::from_iter(readable)[..] {
            [] => Vec::new().into_iter(),
            contents => self.ask_samples(contents, fitting)?.into_iter(),
        };
        let with_reply = |sample: Sample| {
            let reply = |_| replies.next().expect("a reply for each sample");
            (sample.origin, sample.content.map(reply).map_err(Into::into))
        };
        Ok(batch.into_iter().map(with_reply).collect())
    }
}

pub(crate) type Asked = (Origin, Result<Reply, Error>);

/// The one of `columns` with that very `name`, or else with it in another letter case.
fn place(name: &str, columns: &[impl AsRef<str>]) -> Result<usize, Error> {
    let matching = |is_match: &dyn Fn(&str) -> bool| {
        Vec::from_iter((0..columns.len()).filter(|&place| is_match(columns[place].as_ref())))
    };
    let mut places = matching(&|given| given == name);
    if places.is_empty() {
        let name = name.to_lowercase();
        places = matching(&|given| given.to_lowercase() == name);
    }
    match places[..] {
        [place] => Ok(place),
        _ => Err(Error::Column(printable(name))),
    }
}

/// The row's tensors, and the first of its values that the model cannot take.
fn encode(row: &Row, places: &[usize], values: &[Value]) -> (Vec<u16>, Option<NoAnswer>) {
    let mut misfit = None;
    let entry = |(index, &place): (usize, &usize)| {
        row.entry(index, values[place]).unwrap_or_else(|reason| {
            misfit.get_or_insert((index, reason));
            Entry::Missing
        })
    };
    let entries: Vec<Entry> = places.iter().enumerate().map(entry).collect();
    let misfit = misfit.map(|(index, reason)| NoAnswer::Value {
        column: printable(&row.columns[index].name),
        reason,
    });
    (row.encode(&entries), misfit)
}
