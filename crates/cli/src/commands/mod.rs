//! The commands, one module each.

mod across;
mod collect;
mod completions;
mod event;
mod exec;
mod export;
mod logs;
mod ls;
mod man;
mod mask;
mod mcp;
mod prune;
mod record;
mod rm;
mod run;
#[cfg(feature = "server")]
mod serve;
mod shim;
mod ship;
mod stop;
mod summary;
#[cfg(feature = "server")]
mod token;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

pub use self::run::Args as RunArgs;
use crate::context::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Run a command, record it, and restart what can recover
    Run(Box<RunArgs>),
    /// End a live run for good
    Stop(stop::Args),
    /// Record standard input
    Record(record::Args),
    /// Follow files, pods, containers or sandboxes into streams
    Collect(Box<collect::Args>),
    /// Add an event to a stream
    Event(event::Args),
    /// Read streams, or follow them live
    Logs(logs::Args),
    /// Say what happened in a run, in one screen
    Summary(summary::Args),
    /// List the runs of all streams, newest first
    Runs(across::RunsArgs),
    /// Find where something was said, in any run
    Search(across::SearchArgs),
    /// Add up tokens and cost by day, model, agent, repository or label
    Usage(across::UsageArgs),
    /// Say what goes wrong most, across runs
    Failures(across::FailuresArgs),
    /// List the streams
    Ls(ls::Args),
    /// Run a command for an agent, and print its output or a digest that fits
    Exec(exec::Args),
    /// Keep an agent CLI's messages small enough for its SDK
    Shim(shim::Args),
    /// Write a stream to a file that ends in a manifest
    Export(export::Args),
    /// Send streams to a server, a receiver of OpenTelemetry logs or text files
    Ship(ship::Args),
    /// Serve the store over HTTP and gRPC, with a web console
    #[cfg(feature = "server")]
    Serve(serve::Args),
    /// Make, list and revoke a server's tokens
    #[cfg(feature = "server")]
    Token(token::Args),
    /// Delete streams
    Rm(rm::Args),
    /// Apply retention now, and repack idle streams
    Prune(prune::Args),
    /// Check every block, and exit 1 on damage
    Verify(verify::Args),
    /// Serve the store to an agent over MCP, or guard another MCP server
    Mcp(mcp::Args),
    /// Mask the secrets in standard input, to standard output
    Mask(mask::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Write a manual page for each command
    Man(man::Args),
}

impl Command {
    /// Whether it stands between an agent and another program.
    pub fn wraps(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Exec(_) | Self::Shim(_) | Self::Mcp(_))
    }

    /// `definition` is that of the whole command line, which completions and the manual describe.
    pub fn execute(self, context: &Context, definition: fn() -> clap::Command) -> Result<ExitCode> {
        match self {
            Self::Run(args) => args.execute(context),
            Self::Stop(args) => args.execute(context),
            Self::Record(args) => args.execute(context),
            Self::Collect(args) => args.execute(context),
            Self::Event(args) => args.execute(context),
            Self::Logs(args) => args.execute(context),
            Self::Summary(args) => args.execute(context),
            Self::Runs(args) => args.execute(context),
            Self::Search(args) => args.execute(context),
            Self::Usage(args) => args.execute(context),
            Self::Failures(args) => args.execute(context),
            Self::Ls(args) => args.execute(context),
            Self::Exec(args) => args.execute(context),
            Self::Shim(args) => args.execute(context),
            Self::Export(args) => args.execute(context),
            Self::Ship(args) => args.execute(context),
            #[cfg(feature = "server")]
            Self::Serve(args) => args.execute(context),
            #[cfg(feature = "server")]
            Self::Token(args) => args.execute(context),
            Self::Rm(args) => args.execute(context),
            Self::Prune(args) => args.execute(context),
            Self::Verify(args) => args.execute(context),
            Self::Mcp(args) => args.execute(context),
            Self::Mask(args) => args.execute(context),
            Self::Completions(args) => args.execute(definition()),
            Self::Man(args) => args.execute(definition()),
        }
    }
}
