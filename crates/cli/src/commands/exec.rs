//! `tailspool exec`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use clap::ValueHint;
use tailspool_guard::{Exec, Guard, Output, Setup};
use tailspool_journal::StreamName;
use tailspool_parse::events::EXEC;
use tailspool_parse::terminal::inert;
use tailspool_supervise::Limits;

use super::run::parse_limit;
use crate::context::Context;
use crate::guarding::{as_child_status, parse_budget, setup};
use crate::masking::MaskArgs;
use crate::output::Stdout;
use crate::shell::quoted;

/// Room for the line in which `logs` says where it stopped.
const LOGS_NOTICE_BYTES: usize = 128;

/// Trouble with the run's stream. It waits for the answer, with which it shares the budget.
static TROUBLE: OnceLock<String> = OnceLock::new();

#[derive(clap::Args)]
pub struct Args {
    /// The command to run, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    /// Print at most this much. Longer output is stored in a stream, and a digest of it is printed
    #[arg(long, value_name = "SIZE", default_value = "8KiB", value_parser = parse_budget)]
    budget: usize,

    /// Stop the command after this long, and print its output so far [default: no limit]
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
        let notice = |text: &str| drop(TROUBLE.set(format!("tailspool: {}\n", inert(text))));
        let guard = Arc::new(Guard::new(Setup { notice, ..setup(EXEC, &self.mask, context)? }));
        let exec = Exec {
            command: &self.command,
            budget: self.budget,
            limits: Limits { timeout: self.timeout, ..Limits::default() },
            read_on: &|stream, from| self.read_on(context, stream, from),
        };
        let answered = exec.run(&guard).map_err(Into::into).and_then(|answer| {
            answer.pieces.iter().try_for_each(|(output, bytes)| match output {
                Output::Stdout => unless_closed(Stdout.write_all(bytes)),
                Output::Stderr => unless_closed(io::stderr().write_all(bytes)),
            })?;
            anyhow::Ok(answer)
        });
        guard.finish();
        let answer = answered?;
        let printed: usize = answer.pieces.iter().map(|(_, bytes)| bytes.len()).sum();
        if let Some(trouble) = TROUBLE.get().filter(|text| printed + text.len() <= self.budget) {
            let _ = io::stderr().write_all(trouble.as_bytes());
        }
        Ok(answer.status)
    }

    /// Names the store, since the agent's next command may have another environment, unless the
    /// name would break the command or crowd the digest out.
    fn read_on(&self, context: &Context, stream: &StreamName, from: u64) -> String {
        let dir = context.store().map(|store| quoted(store.dir().as_os_str()));
        let dir = dir.ok().and_then(|dir| String::from_utf8(dir).ok()).filter(|dir| {
            dir.len() <= self.budget / 5 && !dir.contains(|c: char| c == '`' || c.is_control())
        });
        let most = self.budget - LOGS_NOTICE_BYTES;
        let command = format!("tailspool logs {stream} --from {from} --max-bytes {most}");
        let command = match dir {
            Some(dir) => format!("`{command} --dir {dir}`"),
            None => format!("`{command}` and this call's --dir, if it had one"),
        };
        format!(
            "Read more with {command}. Change --from to start elsewhere, or add --grep and a \
             regex to search."
        )
    }
}

/// A reader that has seen enough does not change how the command ended.
fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}
