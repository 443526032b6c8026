//! `tailspool mask`.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use tailspool_intake::OutputMasker;

use crate::context::Context;
use crate::masking::MaskArgs;
use crate::output::Stdout;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    mask: MaskArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let mut masker = OutputMasker::new(self.mask.rules(&context.config)?);
        let (mut input, mut masked) = (vec![0; 128 * 1024], Vec::new());
        loop {
            let len = io::stdin().read(&mut input).context("cannot read stdin")?;
            masked.clear();
            match len {
                0 => masker.finish(&mut masked),
                _ => masker.push(&input[..len], &mut masked),
            }
            Stdout.write_all(&masked)?;
            if len == 0 {
                return Ok(ExitCode::SUCCESS);
            }
        }
    }
}
