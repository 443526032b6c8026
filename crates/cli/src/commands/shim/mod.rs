//! `tailspool shim`.

mod launcher;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::ValueHint;
use tailspool_guard::Shim;

use crate::context::Context;
use crate::guarding::{as_child_status, guard, parse_budget};
use crate::masking::MaskArgs;
use crate::output::Stdout;

#[derive(clap::Args)]
pub struct Args {
    /// The agent CLI and its arguments
    #[arg(value_name = "CLI", required = true, last = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    /// The maximum size of one line sent to the SDK; keep it below the SDK's max_buffer_size
    #[arg(long, value_name = "SIZE", default_value = "900KiB", value_parser = parse_budget)]
    budget: usize,

    /// Instead of running the CLI, write a launcher for this command to PATH. Use it as the SDK's
    /// cli_path
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath)]
    install: Option<PathBuf>,

    /// Do not add --await-initialize when resuming a session. Use this if the CLI is too old to
    /// support that flag
    #[arg(long)]
    no_await_initialize: bool,

    #[command(flatten)]
    mask: MaskArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let Some(path) = &self.install else { return as_child_status(self.run(context)) };
        // A wrong flag is better heard of now than from inside the SDK.
        self.mask.rules(&context.config)?;
        launcher::install(path, &self.command)?;
        Ok(ExitCode::SUCCESS)
    }

    fn run(self, context: &Context) -> Result<i32> {
        let guard = Arc::new(guard("shim", &self.mask, context)?);
        let Self { command, budget, no_await_initialize, .. } = self;
        let shim = Shim { command, budget, await_initialize: !no_await_initialize };
        let status = shim.run(&guard, Stdout);
        guard.finish();
        Ok(status?)
    }
}
