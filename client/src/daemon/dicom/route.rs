//! Which model a scan goes to. That follows from its modality alone, and never from a pixel.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use crate::daemon::models;
use crate::daemon::pool::Pool;
use crate::{Error, ModelInfo, ServedModel};

/// In a route, it stands for every modality that no model names, and for none.
const OTHER: &str = "OTHER";

/// How long the server's list of models is taken to hold.
const LIST_LIFETIME: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Route {
    modality: String,
    model: String,
}

impl FromStr for Route {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text
            .split_once('=')
            .map(|(left, right)| (left.trim(), right.trim()));
        let (modality, model) = (parts
            .filter(|(left, right)| !left.is_empty() && !right.is_empty()))
        .context("write MODALITY=MODEL, such as CT=lungs")?;
        Ok(Self {
            modality: modality.to_ascii_uppercase(),
            model: model.into(),
        })
    }
}

pub(super) struct Router {
    routes: Vec<Route>,
    /// The server's models that read scans alone.
    models: Vec<Arc<ServedModel>>,
    listed: Option<Instant>,
    /// The last model to name each modality. If it is withdrawn, its scans must not fall to another.
    last_named_by: HashMap<String, String>,
}

impl Router {
    pub(super) fn new(routes: &[Route]) -> Result<Self> {
        for (index, Route { modality, .. }) in routes.iter().enumerate() {
            let is_first = routes[..index]
                .iter()
                .all(|other| other.modality != *modality);
            ensure!(is_first, "--route names {modality} twice");
        }
        Ok(Self {
            routes: routes.into(),
            models: Vec::new(),
            listed: None,
            last_named_by: HashMap::new(),
        })
    }

    /// Holds the routes against the server's models, if the server is there to be asked.
    pub(super) fn check(&self, pool: &Pool) -> Result<()> {
        if self.routes.is_empty() || pool.status().model.is_none() {
            return Ok(());
        }
        let offered = match models::offered(pool) {
            Err(error) if error.is_transient() => return Ok(()),
            offered => offered?,
        };
        for Route { modality, model } in &self.routes {
            let route = format!("--route {modality}={model}");
            let offer =
                models::find(pool, &offered, model).map_err(|why| anyhow!("{route}: {why}"))?;
            ensure!(
                reads_scans(offer),
                "{route}: that model reads {}",
                offer.input
            );
            let described = models::describe(pool, offer)?;
            let taken = &described.input().modalities;
            ensure!(
                taken.is_empty() || taken.contains(modality) || modality == OTHER,
                "{route}: that model is for {}",
                taken.join(", ")
            );
        }
        Ok(())
    }

    /// Brings the list up to date. Every model is looked up, whatever the scans are.
    pub(super) fn refresh(&mut self, pool: &Pool) -> Result<(), Error> {
        if self
            .listed
            .is_none_or(|time| time.elapsed() > LIST_LIFETIME)
        {
            let offered = models::offered(pool)?;
            let of_scans = offered.iter().filter(|offer| reads_scans(offer));
            let described = of_scans.map(|offer| models::describe(pool, offer));
            self.models = described.collect::<Result<_, _>>()?;
            self.models.retain(|model| !model.reads_tables());
            self.listed = Some(Instant::now());
            for model in &self.models {
                for modality in &model.input().modalities {
                    let name = model.info().name.clone();
                    self.last_named_by.insert(modality.clone(), name);
                }
            }
        }
        Ok(())
    }

    /// After a failed query, which may mean that a model was replaced.
    pub(super) fn doubt_list(&mut self) {
        self.listed = None;
    }

    /// The model for a scan, or why there is none.
    pub(super) fn choose(&self, modality: Option<&str>) -> Result<Arc<ServedModel>, String> {
        let routed = |wanted: &str| {
            let Route { modality, model } =
                self.routes.iter().find(|route| route.modality == wanted)?;
            let found = self.models.iter().find(|one| one.info().name == *model);
            Some(found.cloned().ok_or_else(|| {
                format!("--route sends {modality} to {model}, but the daemon serves no such model of scans")
            }))
        };
        if let Some(chosen) = modality.and_then(routed) {
            return chosen;
        }
        let names_it = |model: &&Arc<ServedModel>| {
            (model.input().modalities.iter()).any(|named| Some(&**named) == modality)
        };
        let naming = Vec::from_iter(self.models.iter().filter(names_it));
        match (&naming[..], modality) {
            ([only], _) => return Ok(Arc::clone(only)),
            ([_, ..], Some(modality)) => {
                let names = Vec::from_iter(naming.iter().map(|model| &*model.info().name));
                return Err(format!(
                    "several models are for {modality} ({}); choose one with --route {modality}=MODEL",
                    names.join(", ")
                ));
            }
            ([], Some(modality)) if let Some(former) = self.last_named_by.get(modality) => {
                return Err(format!(
                    "the server no longer offers {former} for {modality}; choose another model with --route {modality}=MODEL"
                ));
            }
            _ => {}
        }
        routed(OTHER).unwrap_or_else(|| match (&self.models[..], modality) {
            // It refuses a scan itself, if it is for other modalities.
            ([only], _) => Ok(only.clone()),
            ([], _) => Err("the daemon serves no model of scans".into()),
            (_, Some(modality)) => Err(format!(
                "no model names the modality {modality}; choose one with --route {modality}=MODEL"
            )),
            (_, None) => {
                Err("it states no modality; choose a model with --route other=MODEL".into())
            }
        })
    }
}

fn reads_scans(offer: &ModelInfo) -> bool {
    offer.table.is_none() && offer.tokenizer_bytes == 0
}
