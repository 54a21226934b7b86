//! The server's models that the daemon may use. Looking one up opens no session and fetches no hint.

use std::sync::Arc;

use axum::http::StatusCode;
use onn_console::printable;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::pool::{Choice, Pool};
use super::refusal::Refusal;
use super::worker::aside;
use crate::results::notes;
use crate::{Error, ModelInfo, ServedModel};

/// The plan of each model in use is kept, and the server says how many there are.
const MAX_MODELS: usize = 64;

/// Asks the server for its list. A fingerprint vouches for one model, so with `--expect` that is all.
pub(super) fn offered(pool: &Pool) -> Result<Vec<ModelInfo>, Error> {
    if pool.client.expected.is_some() {
        let default = pool.status().model;
        return Ok(Vec::from_iter(default.map(|model| model.info().clone())));
    }
    let mut offered = pool.client.models()?;
    offered.truncate(MAX_MODELS);
    pool.forget_all_but(|name| offered.iter().any(|model| model.name == name));
    Ok(offered)
}

/// One of those that are [`offered`], with its plan.
pub(super) fn describe(pool: &Pool, offer: &ModelInfo) -> Result<Arc<ServedModel>, Error> {
    let known = pool.known(&offer.name);
    if let Some(model) = known.filter(|model| model.info().revision == offer.revision) {
        return Ok(model);
    }
    let model = Arc::new(pool.client.served_model(Some(&offer.name))?);
    meet(pool, &Choice::Named(offer.name.clone()), &model);
    Ok(model)
}

/// Notes what a model is now, and introduces it if that is news.
pub(super) fn meet(pool: &Pool, choice: &Choice, model: &Arc<ServedModel>) {
    if pool.learn(choice, model) {
        let model = model.clone();
        aside(move || notes::introduce(&model));
    }
}

/// The model that a caller names, or else the default.
pub(super) async fn for_caller(
    pool: &Arc<Pool>,
    name: Option<String>,
) -> Result<Arc<ServedModel>, Refusal> {
    let status = pool.status();
    let Some(default) = status.model else {
        let waiting = || Refusal::unavailable("the daemon has not reached the server yet");
        return Err(status
            .problem
            .map_or_else(waiting, |error| (&*error).into()));
    };
    let Some(name) = name else {
        return Ok(default);
    };
    if let Some(model) = pool.known(&name) {
        return Ok(model);
    }
    let pool = pool.clone();
    let look_up = move || {
        let offered = offered(&pool)?;
        let offer = find(&pool, &offered, &name)
            .map_err(|message| Refusal::new(StatusCode::NOT_FOUND, message))?;
        Ok(describe(&pool, offer)?)
    };
    ask_server(look_up).await
}

/// Runs a look-up for a caller. They take turns, since each opens a connection to the server.
pub(super) async fn ask_server<T: Send + 'static>(
    look_up: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    static TURN: Mutex<()> = Mutex::const_new(());
    let turn = TURN.lock().await;
    let in_turn = move || {
        let _turn = turn;
        look_up()
    };
    spawn_blocking(in_turn).await?
}

/// The model of that `name`, or a message that says which there are.
pub(super) fn find<'a>(
    pool: &Pool,
    offered: &'a [ModelInfo],
    name: &str,
) -> Result<&'a ModelInfo, String> {
    let found = offered.iter().find(|model| model.name == name);
    found.ok_or_else(|| {
        let names = Vec::from_iter(offered.iter().map(|model| &*model.name)).join(", ");
        let name = printable(name);
        match pool.client.expected {
            Some(_) => format!(
                "--expect vouches for {names} alone, so this daemon does not serve \"{name}\"; start another for that"
            ),
            None => format!("the server has no model \"{name}\"; it has {names}"),
        }
    })
}
