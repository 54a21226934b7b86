//! Work on all cores between two ordered streams, so that both parties compute at once.

use std::collections::VecDeque;
use std::sync::mpsc;

use crate::Error;

/// For each job in order: `fetch` its input, `work` on it in the thread pool, and `deliver` the
/// result. Only a few jobs are under way at a time, which bounds memory.
pub fn run<C: ?Sized, I: Send, O: Send>(
    context: &mut C,
    jobs: usize,
    mut fetch: impl FnMut(&mut C, usize) -> Result<I, Error>,
    work: impl Fn(usize, I) -> Result<O, Error> + Sync,
    mut deliver: impl FnMut(&mut C, O) -> Result<(), Error>,
) -> Result<(), Error> {
    if jobs == 1 {
        let result = work(0, fetch(context, 0)?)?;
        return deliver(context, result);
    }
    rayon::in_place_scope(|scope| {
        let work = &work;
        let window = window();
        let mut running = VecDeque::new();
        for job in 0..jobs {
            let input = fetch(context, job)?;
            let (done, result) = mpsc::sync_channel(1);
            scope.spawn(move |_| drop(done.send(work(job, input))));
            running.push_back(result);
            let allowed = if job + 1 == jobs { 0 } else { window };
            while let Some(oldest) = running.front() {
                let result = if running.len() > allowed {
                    // A job that panics drops its sender, and the scope then passes the panic on.
                    oldest.recv().map_err(|_| Error::Aborted)?
                } else if let Ok(result) = oldest.try_recv() {
                    result
                } else {
                    break;
                };
                running.pop_front();
                deliver(context, result?)?;
            }
        }
        Ok(())
    })
}

/// As [`run`], and gives the results in order.
pub fn collect<C: ?Sized, I: Send, O: Send>(
    context: &mut C,
    jobs: usize,
    fetch: impl FnMut(&mut C, usize) -> Result<I, Error>,
    work: impl Fn(usize, I) -> Result<O, Error> + Sync,
) -> Result<Vec<O>, Error> {
    let mut results = Vec::new();
    run(context, jobs, fetch, work, |_, result| {
        results.push(result);
        Ok(())
    })?;
    Ok(results)
}

/// The most jobs that stay under way while the next is fetched.
pub fn window() -> usize {
    rayon::current_num_threads() + 2
}

/// The `job`th run of `size` items, out of `total`.
pub fn part(job: usize, size: usize, total: usize) -> std::ops::Range<usize> {
    job * size..total.min((job + 1) * size)
}
