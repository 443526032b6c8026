//! `run --log-dir`: text files beside the recorder, which the command never waits for.

use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueHint;
use tailspool_journal::{Store, StreamName};
use tailspool_parse::terminal::inert;
use tailspool_report::{TextFiles, TextFollower};
use tailspool_supervise::notice;

use crate::input::variable;
use crate::rotation::RotationArgs;

#[derive(clap::Args)]
#[command(next_help_heading = "Text files")]
pub struct LogDirArgs {
    /// Also write the stream as masked text, to DIR/STREAM.YYYY-MM-DD.log [env: TAILSPOOL_LOG_DIR]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    log_dir: Option<PathBuf>,

    #[command(flatten)]
    rotation: RotationArgs,
}

impl LogDirArgs {
    pub fn dir(&self) -> Option<PathBuf> {
        self.log_dir.clone().or_else(|| variable("TAILSPOOL_LOG_DIR").map(Into::into))
    }

    /// No trouble with the files is a reason not to run the command.
    pub fn start(&self, store: &Arc<dyn Store>, name: &StreamName) -> Option<TextFollower> {
        let Some(dir) = self.dir() else {
            let flag = self.rotation.given_flag()?;
            notice(format_args!("{flag} has no effect without --log-dir DIR"));
            return None;
        };
        let files = TextFiles::new(dir, name.clone(), self.rotation.rotation());
        let next_step = format!("`tailspool ship {name} --files {}`", files.dir().display());
        let complain = Arc::new(move |cause: &str| {
            let message =
                format!("cannot write the text files: {cause} (run {next_step} to catch up)");
            notice(format_args!("{}", inert(&message)));
        });
        let started = TextFollower::start(store.clone(), files, complain.clone());
        started.inspect_err(|error| complain(&error.to_string())).ok()
    }
}
