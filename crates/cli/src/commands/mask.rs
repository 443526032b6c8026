//! `tailspool mask`.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context as _, Result};
use tailspool_intake::{OutputMasker, PipeWidth, await_input};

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
        let mut width = PipeWidth::default();
        loop {
            masked.clear();
            if !await_input(io::stdin().as_fd(), masker.deadline()).context("cannot read stdin")? {
                masker.release_due(Instant::now(), &mut masked);
                Stdout.write_all(&masked)?;
                continue;
            }
            let len = io::stdin().read(&mut input).context("cannot read stdin")?;
            width.note_read(io::stdin().as_fd(), len);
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
