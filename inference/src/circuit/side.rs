//! A garbled circuit as a stream of pieces, each garbled or evaluated on a thread of the pool.

use bytes::Bytes;
use garble_core::{Evaluator, Garbler, Offsets, Party};
use onn_ot::Channel;

use crate::{Error, pipeline, wire};

/// One party's way to run the pieces of a circuit.
pub trait Side {
    type Party<'a>: Party;

    /// Runs `pieces` pieces that do not depend on each other.
    fn run<T: Send>(
        &mut self,
        pieces: usize,
        piece: impl Fn(&mut Self::Party<'_>, usize) -> T + Sync,
    ) -> Result<Vec<T>, Error>;
}

/// Garbles each piece and sends its tables.
pub struct Garbling<'a> {
    pub offsets: &'a Offsets,
    pub channel: &'a mut dyn Channel,
}

impl Side for Garbling<'_> {
    type Party<'a> = Garbler<'a>;

    fn run<T: Send>(
        &mut self,
        pieces: usize,
        piece: impl Fn(&mut Garbler, usize) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let offsets = self.offsets;
        let mut results = Vec::new();
        let garble = |index, ()| {
            let mut garbler = Garbler::new(offsets);
            Ok((piece(&mut garbler, index), garbler.finish()))
        };
        pipeline::run(
            self.channel,
            pieces,
            |_, _| Ok(()),
            garble,
            |channel, (result, tables)| {
                results.push(result);
                wire::send(channel, tables)
            },
        )?;
        Ok(results)
    }
}

/// Evaluates each piece on the next tables that the function gives.
pub struct Evaluating<F>(pub F);

impl<F: FnMut() -> Result<Bytes, Error>> Side for Evaluating<F> {
    type Party<'a> = Evaluator<'a>;

    fn run<T: Send>(
        &mut self,
        pieces: usize,
        piece: impl Fn(&mut Evaluator, usize) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let evaluate = |index, tables: Bytes| {
            let mut evaluator = Evaluator::new(&tables);
            let result = piece(&mut evaluator, index);
            evaluator.finish()?;
            Ok(result)
        };
        pipeline::collect(&mut self.0, pieces, |tables, _| tables(), evaluate)
    }
}
