//! `tailspool record`.

use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use rustix::fs::FileType;
use tailspool_common::units::parse_writable_name;
use tailspool_intake::{OnTrouble, Recorder, pump};
use tailspool_journal::{Role, StreamName};

use crate::context::Context;
use crate::exit::success_if;
use crate::masking::MaskArgs;
use crate::recording::{PlainLogsArgs, Recording, StreamArgs};
use crate::run_masking::rules_for_writer;
use crate::signals::StopSignals;

#[derive(clap::Args)]
pub struct Args {
    /// The stream to append to; it is created if it does not exist
    #[arg(value_name = "STREAM", value_parser = parse_writable_name)]
    name: StreamName,

    #[command(flatten)]
    stream: StreamArgs,

    #[command(flatten)]
    plain_logs: PlainLogsArgs,

    #[command(flatten)]
    mask: MaskArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let stdin = io::stdin();
        let is_file = rustix::fs::fstat(&stdin)
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile);
        let (on_trouble, consequence) = if is_file {
            (OnTrouble::Refuse, "the rest of the input is not recorded")
        } else {
            (OnTrouble::Count, "reading continues, and lost lines will be recorded as a gap")
        };
        let Self { name, stream, plain_logs, mask } = &self;
        let signals = StopSignals::catch()?;
        let (store, rules) =
            (context.store()?.clone(), rules_for_writer(mask, Some(name), context)?);
        let recording = Recording { name, role: Role::Append, on_trouble, stream, consequence };
        let mut options = recording.options(rules, context);
        plain_logs.declare(context.config.plain_logs, &mut options.writer);
        let recorder = Recorder::start(store, name, options)?;

        let read =
            pump(stdin.as_fd(), &mut recorder.source("stdin"), Some(signals.as_fd()), |_, _| {});
        let is_complete = recorder.finish();
        read.context("cannot read stdin")?;
        signals.die_if_caught();
        Ok(success_if(is_complete))
    }
}
