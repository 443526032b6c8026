//! The flags and settings that say what is masked, wherever we record.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use serde::Deserialize;
use tailspool_mask::Rules;

use crate::config::Config;

/// The `[mask]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MaskConfig {}

#[derive(Args)]
#[command(next_help_heading = "Masking")]
pub struct MaskArgs {
    /// Keep secrets as they are
    #[arg(long)]
    no_mask: bool,
}

impl MaskArgs {
    pub fn rules(&self, config: &Config) -> Result<Arc<Rules>> {
        let MaskConfig {} = config.mask;
        Ok(Arc::new(if self.no_mask { Rules::none() } else { Rules::builtin() }))
    }
}
