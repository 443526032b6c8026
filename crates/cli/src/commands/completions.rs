//! `tailspool completions`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

use crate::output::Stdout;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to print the script for
    shell: Shell,
}

impl Args {
    pub fn execute(self, mut definition: clap::Command) -> Result<ExitCode> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut definition, "tailspool", &mut script);
        Stdout.write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
