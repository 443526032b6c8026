//! `tailspool exec`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::ValueHint;
use tailspool_guard::{Exec, Output};
use tailspool_journal::StreamName;
use tailspool_supervise::Limits;

use super::run::parse_limit;
use crate::context::Context;
use crate::guarding::{as_child_status, guard, parse_budget};
use crate::masking::MaskArgs;
use crate::output::Stdout;
use crate::shell::quoted;

#[derive(clap::Args)]
pub struct Args {
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    /// The most that is printed; longer output is stored, and a digest takes its place
    #[arg(long, value_name = "SIZE", default_value = "8KiB", value_parser = parse_budget)]
    budget: usize,

    /// End the command after this long, and answer with what it has printed
    #[arg(long, value_name = "DURATION", value_parser = parse_limit)]
    timeout: Option<Duration>,

    #[command(flatten)]
    mask: MaskArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        as_child_status(self.run(context))
    }

    fn run(&self, context: &Context) -> Result<i32> {
        let guard = Arc::new(guard("exec", &self.mask, context)?);
        let exec = Exec {
            command: &self.command,
            budget: self.budget,
            limits: Limits { timeout: self.timeout, ..Limits::default() },
            read_on: &|stream, from| self.read_on(context, stream, from),
        };
        let answered = exec.run(&guard).map_err(Into::into).and_then(|answer| {
            let printed = answer.pieces.iter().try_for_each(|(output, bytes)| match output {
                Output::Stdout => unless_closed(Stdout.write_all(bytes)),
                Output::Stderr => unless_closed(io::stderr().write_all(bytes)),
            });
            Ok(printed.map(|()| answer.status)?)
        });
        guard.finish();
        answered
    }

    /// Names the store, since the agent's next command may have another environment.
    fn read_on(&self, context: &Context, stream: &StreamName, from: u64) -> String {
        let dir = context.store().map(|store| quoted(store.dir().as_os_str())).unwrap_or_default();
        format!(
            "Read on with `tailspool logs {stream} --from {from} --max-bytes {} --dir {}`. Change \
             --from to read elsewhere, or add --grep and a regex to search.",
            self.budget,
            String::from_utf8_lossy(&dir),
        )
    }
}

/// A reader that has seen enough does not change how the command ended.
fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}
