//! `tailspool collect agents`.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use serde::Deserialize;
use tailspool_collect::Collector;
use tailspool_collect::sessions::Agents;
use tailspool_parse::agents::sessions::keepers;

use super::source::Source;
use crate::output::Usage;
use crate::progress::Progress;

#[derive(clap::Args, Deserialize)]
#[serde(deny_unknown_fields)]
#[group(id = "picked")]
pub struct Args {
    /// The agents whose sessions to collect [default: all]
    #[arg(value_name = "AGENT", value_parser = PossibleValuesParser::new(names()))]
    #[serde(default)]
    agents: Vec<String>,
}

fn names() -> Vec<&'static str> {
    keepers().map(|(agent, _)| agent.name).collect()
}

impl Source for Args {
    fn collector(&self) -> Result<Box<dyn Collector>> {
        if let Some(unknown) = self.agents.iter().find(|name| !names().contains(&name.as_str())) {
            let known = names().join(", ");
            return Err(Usage(format!("config key agents has {unknown:?}; use {known}")).into());
        }
        let show_progress = |total| {
            let mut progress = Progress::new("collecting sessions", total);
            Box::new(move |done| progress.set(done)) as _
        };
        Ok(Box::new(Agents { names: self.agents.clone(), show_progress }))
    }
}
