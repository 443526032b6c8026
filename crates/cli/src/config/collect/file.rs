//! `tailspool collect file`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueHint;
use serde::{Deserialize, Deserializer};
use tailspool_collect::Collector;
use tailspool_collect::file::{Files, Format, Pattern};
use tailspool_common::units::parse_writable_name;
use tailspool_journal::StreamName;

use super::source::Source;
use crate::config::values::parsed;
use crate::output::Usage;

#[derive(clap::Args, Deserialize)]
#[serde(deny_unknown_fields)]
#[group(id = "files")]
pub struct Args {
    /// The files to follow. Quote a glob so that it also matches files that are created later
    #[arg(value_name = "GLOB", required = true, value_hint = ValueHint::FilePath)]
    globs: Vec<PathBuf>,

    /// Record all the files to this stream [default: one stream per file, named after the file]
    #[arg(long, value_name = "STREAM", value_parser = parse_writable_name)]
    #[serde(default, deserialize_with = "name")]
    name: Option<StreamName>,

    /// The format of the lines: auto, text, cri or docker
    #[arg(long, default_value = "auto")]
    #[serde(default)]
    format: Format,
}

fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<StreamName>, D::Error> {
    parsed(deserializer, parse_writable_name)
}

impl Source for Args {
    fn collector(&self) -> Result<Box<dyn Collector>> {
        if self.globs.is_empty() {
            anyhow::bail!(Usage("config key globs is empty; write it like ['logs/*.log']".into()));
        }
        let patterns = self.globs.iter().map(|glob| Pattern::new(glob));
        let patterns = patterns.collect::<Result<_, _>>().map_err(|why| Usage(why.to_string()))?;
        let (stream, format) = (self.name.clone(), self.format);
        Ok(Box::new(Files { patterns, stream, format, attached: false }))
    }

    fn resolve_paths(&mut self, resolve: &dyn Fn(&Path) -> PathBuf) {
        self.globs.iter_mut().for_each(|glob| *glob = resolve(glob));
    }
}
