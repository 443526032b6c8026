//! `tailspool man`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::ValueHint;

#[derive(clap::Args)]
pub struct Args {
    /// The directory to write the pages to, such as ~/.local/share/man/man1; it is created if it
    /// does not exist
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    into: PathBuf,
}

impl Args {
    pub fn execute(self, definition: clap::Command) -> Result<ExitCode> {
        fs_err::create_dir_all(&self.into)?;
        clap_mangen::generate_to(definition, &self.into)
            .with_context(|| format!("cannot write the manual into {}", self.into.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}
