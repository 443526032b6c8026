//! `tailspool prune`.

use std::process::ExitCode;

use anyhow::Result;
use tailspool_common::counted;
use tailspool_common::units::{parse_size_limit, show_size};
use tailspool_supervise::process::detached;

use crate::context::Context;
use crate::exit::success_if;
use crate::output::notice;

#[derive(clap::Args)]
pub struct Args {
    /// Remove the oldest idle streams until the store is no larger than this; applies to this call
    /// only [default: the store's own limit, or 4GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size_limit)]
    max_store_size: Option<u64>,

    /// Only removes whole streams: how a recorder has its sweep finished.
    #[arg(long, hide = true)]
    sweep_only: bool,

    /// Only repacks the streams that are queued for it, each once it has rested.
    #[arg(long, hide = true)]
    repack_only: bool,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let store = context.store()?;
        if self.sweep_only || self.repack_only {
            detached::settle();
        }
        if self.repack_only {
            store.repack_queued(context.repack_after.0.unwrap_or_default())?;
            return Ok(ExitCode::SUCCESS);
        }
        let limit = self.max_store_size.map_or_else(|| store.limit(), Ok)?;
        let pruned = if self.sweep_only { store.sweep(limit)? } else { store.prune(limit)? };
        for (name, error) in &pruned.failures {
            notice(format_args!("cannot prune {name}: {error}"));
        }
        notice(format_args!(
            "removed {} and freed {}; the store takes {}",
            counted(pruned.removed.len() as u64, "stream"),
            show_size(pruned.bytes_before.saturating_sub(pruned.bytes_after)),
            show_size(pruned.bytes_after),
        ));
        Ok(success_if(pruned.failures.is_empty()))
    }
}
