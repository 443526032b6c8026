//! `tailspool export`.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::ValueEnum;
use tailspool_common::counted;
use tailspool_journal::StreamName;
use tailspool_report::{Format, Screen};
use tailspool_streams::Selection;

use crate::context::Context;
use crate::output::{Stdout, notice};
use crate::progress::Progress;
use crate::remote::ServerArgs;
use crate::replace::{Durable, replace_file};
use crate::selection::SelectionArgs;

#[derive(Clone, Copy, ValueEnum)]
enum FileFormat {
    Ndjson,
    Text,
}

#[derive(clap::Args)]
pub struct Args {
    /// The stream to write out
    #[arg(value_name = "STREAM")]
    name: StreamName,

    /// The file to write, which appears only once it is whole; - for stdout
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// As from `logs --json`, or as from `logs` with gaps in their places [default: text for a FILE
    /// that ends in .txt or .log, else ndjson]
    #[arg(long)]
    format: Option<FileFormat>,

    /// In text, put each record's time before it
    #[arg(short, long)]
    timestamps: bool,

    #[command(flatten)]
    selection: SelectionArgs,

    #[command(flatten)]
    server: ServerArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let Self { name, output, format, timestamps, selection, server } = self;
        let (range, filter) = (selection.range(), selection.filter()?);
        let to_stdout = output.as_os_str() == "-" || Stdout::is_at(&output);
        let screen = if to_stdout { Stdout::is_terminal() } else { is_terminal(&output) }
            .then_some(Screen { colour: false });
        let named_as_text =
            output.extension().is_some_and(|ending| ending == "txt" || ending == "log");
        let format = match (format, named_as_text) {
            (Some(FileFormat::Text), _) | (None, true) => Format::Text { timestamps, screen },
            _ => Format::Json { screen },
        };

        let selection = Selection { name: &name, cursor: None, range: &range, filter: &filter };
        let export = server.streams(context)?.export(selection, format)?;
        let write = |out: &mut dyn Write| {
            let mut progress = match export.records {
                Some(records) => Progress::new("Exporting", records),
                None => Progress::of_bytes("Exported"),
            };
            let mut advance = |done| {
                if screen.is_none() {
                    progress.set(done);
                }
            };
            Ok((export.write)(out, &mut advance)?)
        };
        let gaps = if to_stdout {
            write(&mut Stdout)?
        } else {
            replace_file(&output, Durable::Yes, write)
                .with_context(|| format!("cannot export to {}", output.display()))?
        };
        if gaps > 0 {
            notice(format!("the export has {}; its last line lists them", counted(gaps, "gap")));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn is_terminal(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.file_type().is_char_device())
        && File::options().write(true).open(path).is_ok_and(|file| file.is_terminal())
}
