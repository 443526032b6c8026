//! The `tailspool` command: flags, configuration and wiring. Internal: no stable Rust API.
//!
//! Data goes to stdout and notices to stderr. The exit status is 0, 1 for a failure and 2 for a
//! usage error; `run`, `exec` and `shim` return their child's.

mod background;
mod choosing;
mod commands;
mod config;
mod context;
mod descriptors;
mod diagnostics;
mod exit;
mod guarding;
mod input;
mod masking;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod math;
mod output;
mod progress;
mod recording;
mod remote;
mod replace;
mod rotation;
mod run_masking;
mod selection;
#[cfg(feature = "server")]
mod served;
mod shared_store;
mod shell;
mod signals;
mod table;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{ArgAction, CommandFactory, Parser, ValueHint};

use crate::commands::Command;
use crate::context::Context;
use crate::output::notice;

const GLOBAL: &str = "Global options";

/// A flight recorder for AI agents. It runs or follows an agent, stops it if it runs away, and keeps
/// what it did, with secrets masked.
#[derive(Parser)]
#[command(name = "tailspool", version, max_term_width = 100)]
struct Cli {
    #[command(flatten)]
    global: GlobalArgs,

    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
struct GlobalArgs {
    /// The directory of the store [env: TAILSPOOL_DIR] [default: $XDG_STATE_HOME/tailspool]
    #[arg(long, global = true, value_hint = ValueHint::DirPath, help_heading = GLOBAL)]
    dir: Option<PathBuf>,

    /// The config file [default: $XDG_CONFIG_HOME/tailspool/config.toml]
    #[arg(long, global = true, value_name = "FILE", help_heading = GLOBAL)]
    config: Option<PathBuf>,

    /// Print diagnostics on stderr; repeat it for more detail [env: RUST_LOG]
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = GLOBAL)]
    verbose: u8,
}

fn main() -> ExitCode {
    tailspool_supervise::process::become_keeper_if_asked();
    // A file size limit is then one more way for the disk to be full. Unlike ignoring the signal,
    // a handler is not inherited by the child.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    let Cli { global, command } = Cli::parse();
    diagnostics::start(global.verbose, command.wraps());
    let result = Context::new(global.dir, global.config.as_deref()).and_then(|context| {
        let result = command.execute(&context, Cli::command);
        context.hand_over_sweep();
        result
    });
    result.unwrap_or_else(|error| {
        if output::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        notice(format_args!("{error:#}"));
        ExitCode::from(if output::is_usage_error(&error) { 2 } else { 1 })
    })
}
