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

use crate::context::Context;

// Only the chosen command's flags are built, which keeps each start short. They are built last, so a
// doc comment on a struct of flags would replace the command's description.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a command, record its output, and optionally restart it when it fails
    ///
    /// A known agent's session and Git changes are recorded too. Secrets are masked before anything
    /// is stored. Each start of the command is called an attempt.
    #[command(after_long_help = examples(&[
        "tailspool run --max-cost 5 -- claude -p \"Make the tests pass.\"",
        "tailspool run --name nightly --restarts 3 --idle-timeout 15m -- python agent.py",
    ]))]
    Run(Box<run::Args>),
    /// Stop a running `tailspool run`, with no further restarts
    Stop(stop::Args),
    /// Record standard input to a stream
    Record(record::Args),
    /// Record agents' sessions, log files, pods, containers or sandboxes
    ///
    /// A collector saves a checkpoint with its records, so after a restart it resumes where it
    /// stopped. Without a subcommand, this runs every `[[collect]]` table of the config file.
    #[command(after_long_help = examples(&[
        "tailspool collect agents --once",
        "tailspool collect file 'logs/*.log'",
    ]))]
    Collect(Box<collect::Args>),
    /// Add an event to a stream
    Event(event::Args),
    /// Print the records of streams, or follow them live
    ///
    /// A stream is a named log of numbered records. `tailspool ls` lists the streams.
    #[command(after_long_help = examples(&[
        "tailspool logs nightly --follow",
        "tailspool logs nightly --since 1h --grep error -C 2",
    ]))]
    Logs(logs::Args),
    /// Summarize a run on one screen
    ///
    /// The summary shows the outcome, attempts, errors, tool calls, changed files, tokens and cost.
    /// Each item has a record number (#N), which `tailspool logs --from N` accepts.
    #[command(after_long_help = examples(&[
        "tailspool summary",
        "tailspool summary nightly --json",
    ]))]
    Summary(summary::Args),
    /// List the runs in all streams, newest first
    ///
    /// To open a run, pass its STREAM and AT columns to `tailspool summary STREAM --at AT`.
    #[command(after_long_help = examples(&[
        "tailspool runs --since 7d --failed",
        "tailspool runs --agent claude --file src/main.rs",
    ]))]
    Runs(across::RunsArgs),
    /// Search all runs for text
    ///
    /// It searches prompts, answers, tool output and events, and prints the newest matches first.
    /// To search one stream line by line, use `tailspool logs --grep`.
    #[command(after_long_help = examples(&[
        "tailspool search 'connection refused'",
        "tailspool search --regex 'E[0-9]{4}' --since 7d",
    ]))]
    Search(across::SearchArgs),
    /// Add up tokens and cost by day, model, agent, repository or label
    ///
    /// If an agent reports no cost, the cost is estimated from list prices and marked with ~.
    #[command(after_long_help = examples(&[
        "tailspool usage --since 7d",
        "tailspool usage --by week,model",
    ]))]
    Usage(across::UsageArgs),
    /// List the most common failures across runs
    Failures(across::FailuresArgs),
    /// List the streams
    Ls(ls::Args),
    /// Run a command for an agent, and shorten its output if it is too long
    ///
    /// Output that fits in --budget is printed whole. Longer output is stored in a stream, and the
    /// agent gets a digest: the start, the errors, the end, and a command that reads the rest.
    #[command(after_long_help = examples(&[
        "tailspool exec -- cargo test",
        "tailspool exec --budget 4KiB --timeout 10m -- make",
    ]))]
    Exec(exec::Args),
    /// Wrap an agent CLI so that its messages fit in its SDK's buffer
    Shim(shim::Args),
    /// Export a stream's records, or a report of one run
    ///
    /// An export of records ends with a manifest: one line with their range, count, hash and gaps.
    #[command(after_long_help = examples(&[
        "tailspool export nightly -o report.html",
        "tailspool export nightly --since 1h -o records.ndjson",
    ]))]
    Export(export::Args),
    /// Send streams to a Tailspool server, an OpenTelemetry receiver or text files
    ///
    /// If it is interrupted, run the same command again to resume.
    #[command(after_long_help = examples(&[
        "tailspool ship --all --follow --to https://logs.example.com",
        "tailspool ship nightly --files ./logs",
    ]))]
    Ship(ship::Args),
    /// Serve the store over HTTP and gRPC, with a web console
    ///
    /// Clients need a token, which `tailspool token create` makes. `tailspool token link` prints a
    /// link that signs a browser in to the console.
    #[cfg(feature = "server")]
    #[command(after_long_help = examples(&[
        "tailspool serve",
        "tailspool serve --listen 0.0.0.0:7420 --tls-cert cert.pem --tls-key key.pem",
    ]))]
    Serve(serve::Args),
    /// Create, list and revoke a server's access tokens
    #[cfg(feature = "server")]
    Token(token::Args),
    /// Delete streams
    Rm(rm::Args),
    /// Apply the retention limits now, and compress idle streams
    Prune(prune::Args),
    /// Check streams for damage, and exit with status 1 if there is any
    Verify(verify::Args),
    /// Serve the store to an agent over MCP, or limit the size of another MCP server's results
    Mcp(mcp::Args),
    /// Copy standard input to standard output with secrets masked
    Mask(mask::Args),
    /// Print a shell completion script
    Completions(completions::Args),
    /// Write a man page for each command
    Man(man::Args),
}

/// The section that ends a command's `--help`.
fn examples(commands: &[&str]) -> String {
    format!("Examples:\n  {}", commands.join("\n  "))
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
