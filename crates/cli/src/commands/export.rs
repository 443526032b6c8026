//! `tailspool export`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::ValueEnum;
use tailspool_common::counted;
use tailspool_common::units::parse_size;
use tailspool_journal::StreamName;
use tailspool_report::{DEFAULT_MARKDOWN_BYTES, Format, MIN_MARKDOWN_BYTES, ReportFormat, Screen};
use tailspool_streams::{ReportRequest, Selection};

use crate::context::Context;
use crate::output::{Stdout, Usage, notice};
use crate::progress::Progress;
use crate::remote::ServerArgs;
use crate::replace::{Durable, replace_file};
use crate::selection::SelectionArgs;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FileFormat {
    Ndjson,
    Text,
    Html,
    Markdown,
    Atif,
}

#[derive(clap::Args)]
pub struct Args {
    /// The stream to export [default: the last run]
    #[arg(value_name = "STREAM")]
    name: Option<StreamName>,

    /// The file to write, or - for stdout. The file appears only when it is complete
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// The output format. ndjson and text hold the records, as `logs --json` and `logs` print them.
    /// html, markdown and atif (Agent Trajectory Interchange Format) are reports of one run
    /// [default: chosen by FILE's extension (.ndjson, .txt, .html, .md, .atif.json), or ndjson if
    /// it has none]
    #[arg(long)]
    format: Option<FileFormat>,

    /// In the text format, print each record's time before it
    #[arg(short, long)]
    timestamps: bool,

    /// Report on the run that contains this record number [default: the stream's last run]
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u64).range(1..))]
    at: Option<u64>,

    /// The maximum size of a markdown report [default: 60000]
    #[arg(long, value_name = "SIZE", value_parser = parse_max_bytes)]
    max_bytes: Option<usize>,

    #[command(flatten)]
    selection: SelectionArgs,

    #[command(flatten)]
    server: ServerArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let format = self.format.map_or_else(|| format_of(&self.output), Ok)?;
        let report = self.report_format(format)?;
        let name = &self.name.clone().map_or_else(|| self.server.default_stream(context), Ok)?;
        let is_for_terminal =
            if is_stdout(&self.output) { Stdout::is_terminal() } else { is_terminal(&self.output) };
        if let Some(format) = report {
            let request = ReportRequest { name, at: self.at, format, is_for_terminal };
            let streams = self.server.streams(context)?;
            self.write(|out| Ok(streams.report(request, out)?))?;
            return Ok(ExitCode::SUCCESS);
        }

        let screen = is_for_terminal.then_some(Screen { colour: false });
        let format = match format {
            FileFormat::Text => Format::Text { timestamps: self.timestamps, screen },
            _ => Format::Json { screen },
        };
        let (range, filter) = (self.selection.range(), self.selection.filter()?);
        let selection = Selection { name, cursor: None, range: &range, filter: &filter };
        let export = self.server.streams(context)?.export(selection, format)?;
        let gaps = self.write(|out| {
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
        })?;
        if gaps > 0 {
            notice(format!("the export has {}; its last line lists them", counted(gaps, "gap")));
        }
        Ok(ExitCode::SUCCESS)
    }

    /// None for the records themselves. It refuses a flag that would have no effect.
    fn report_format(&self, format: FileFormat) -> Result<Option<ReportFormat>, Usage> {
        let max_bytes = self.max_bytes.unwrap_or(DEFAULT_MARKDOWN_BYTES);
        let report = match format {
            FileFormat::Ndjson | FileFormat::Text => None,
            FileFormat::Html => Some(ReportFormat::Html),
            FileFormat::Markdown => Some(ReportFormat::Markdown { max_bytes }),
            FileFormat::Atif => Some(ReportFormat::Atif),
        };
        let mistake = if self.max_bytes.is_some() && format != FileFormat::Markdown {
            "--max-bytes only applies to --format markdown"
        } else if self.at.is_some() && report.is_none() {
            "--at only applies to reports (html, markdown or atif); to start at a record, use \
             --from"
        } else if report.is_some() && (self.selection.is_given() || self.timestamps) {
            "a report covers one whole run, which you choose with --at SEQ; -t and the flags \
             that select records only apply to ndjson and text"
        } else {
            return Ok(report);
        };
        Err(Usage(mistake.into()))
    }

    fn write<T>(&self, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
        if is_stdout(&self.output) {
            return write(&mut Stdout);
        }
        replace_file(&self.output, Durable::Yes, write)
            .with_context(|| format!("cannot export to {}", self.output.display()))
    }
}

fn format_of(path: &Path) -> Result<FileFormat, Usage> {
    let name = PathBuf::from(path.file_name().unwrap_or_default().to_ascii_lowercase());
    let is_no_file = path.metadata().is_ok_and(|metadata| !metadata.is_file());
    Ok(match name.extension().map(OsStr::to_string_lossy).as_deref() {
        Some("json") if name.to_string_lossy().ends_with(".atif.json") => FileFormat::Atif,
        Some("atif") => FileFormat::Atif,
        Some("html" | "htm") => FileFormat::Html,
        Some("md" | "markdown") => FileFormat::Markdown,
        Some("txt" | "log") => FileFormat::Text,
        Some("ndjson" | "jsonl" | "json") | None => FileFormat::Ndjson,
        // The name of a pipe or a device says nothing of what it takes.
        Some(_) if is_no_file => FileFormat::Ndjson,
        Some(ending @ ("gz" | "zst" | "xz" | "bz2" | "zip")) => {
            return Err(Usage(format!(
                "export cannot write .{ending} files; omit -o and pipe the output to a compressor"
            )));
        }
        Some(ending) => {
            return Err(Usage(format!(
                "unknown file extension .{ending}; use .html, .md, .atif.json, .ndjson or .txt, \
                 or give --format"
            )));
        }
    })
}

fn parse_max_bytes(text: &str) -> Result<usize, String> {
    let bytes = usize::try_from(parse_size(text)?).unwrap_or(usize::MAX);
    if bytes < MIN_MARKDOWN_BYTES {
        return Err(format!(
            "{text} is too small for a report; give at least {MIN_MARKDOWN_BYTES}"
        ));
    }
    Ok(bytes)
}

fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == "-" || Stdout::is_at(path)
}

fn is_terminal(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.file_type().is_char_device())
        && File::options().write(true).open(path).is_ok_and(|file| file.is_terminal())
}
