//! `tailspool export`.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::ValueEnum;
use tailspool_client::{Client, Selecting};
use tailspool_common::counted;
use tailspool_journal::StreamName;
use tailspool_query::Scan;
use tailspool_report::{Format, Screen, copy_export, export};

use crate::context::Context;
use crate::output::{Stdout, notice};
use crate::progress::Progress;
use crate::remote::{ServerArgs, failed};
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

        let selecting = Selecting { name: &name, cursor: None, range: &range, filter: &filter };
        let write = match server.client(context)? {
            Some(client) => from_server(&client, selecting, format)?,
            None => from_store(
                Scan::open(&**context.store()?, &name, &range, filter.clone())?.reading_ahead(),
                &name,
                format,
            ),
        };
        let gaps = if to_stdout {
            write(&mut Stdout)?
        } else {
            replace_file(&output, Durable::Yes, write)
                .with_context(|| format!("cannot export to {}", output.display()))?
        };
        if gaps > 0 {
            notice(format_args!(
                "the export has {}; its last line lists them",
                counted(gaps, "gap")
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Writes the export, and returns how many gaps it has.
type Export<'a> = Box<dyn FnOnce(&mut dyn Write) -> Result<u64> + 'a>;

fn from_store<'a>(mut scan: Scan, name: &'a StreamName, format: Format) -> Export<'a> {
    Box::new(move |out| {
        let seqs = scan.remaining();
        let mut progress = Progress::new("Exporting", seqs.end.saturating_sub(seqs.start));
        let mut advance = |seq: u64| {
            if format.screen().is_none() {
                progress.set(seq.saturating_sub(seqs.start));
            }
        };
        Ok(export(name, &mut scan, format, out, &mut advance)?.gap_count())
    })
}

/// The server's own bytes, checked against their manifest. A terminal gets them made safe.
fn from_server<'a>(
    client: &Client,
    selecting: Selecting<'a>,
    format: Format,
) -> Result<Export<'a>> {
    let text = if let Format::Text { timestamps, .. } = format { Some(timestamps) } else { None };
    let download = client.persist(|| client.export(selecting, text)).map_err(failed)?;
    Ok(Box::new(move |out| {
        let (mut progress, for_terminal) =
            (Progress::of_bytes("Exported"), format.screen().is_some());
        let mut advance = |bytes: u64| {
            if !for_terminal {
                progress.set(bytes);
            }
        };
        Ok(copy_export(download, out, for_terminal, &mut advance)?)
    }))
}

fn is_terminal(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.file_type().is_char_device())
        && File::options().write(true).open(path).is_ok_and(|file| file.is_terminal())
}
