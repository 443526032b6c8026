//! `tailspool logs`: read to the end, and to follow, wait and do the same again.

mod cursor_file;
mod origin;
mod sink;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::ColorChoice;
use tailspool_client::Selecting;
use tailspool_common::units::parse_size;
use tailspool_journal::{Micros, StreamName};
use tailspool_query::{Filter, Item, Range, Reader, Wakeup};
use tailspool_report::{Format, Screen};

use self::cursor_file::CursorFile;
use self::origin::{Local, Origin};
use self::sink::{Sink, Taken};
use crate::context::Context;
use crate::output::{Stdout, notice};
use crate::remote::{ServerArgs, unnamed_stream};
use crate::replace::Durable;
use crate::selection::SelectionArgs;
use crate::signals::StopSignals;

const EXIT_AFTER_GAP: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The streams to read; several are merged by time [default: the last run]
    #[arg(value_name = "STREAM")]
    names: Vec<StreamName>,

    /// Go on printing what is recorded
    #[arg(short, long, conflicts_with = "previous")]
    follow: bool,

    /// Follow until the stream has no writer left
    #[arg(long, conflicts_with = "previous")]
    until_exit: bool,

    /// Start where the last call with this file stopped, and save where this one does
    #[arg(long, value_name = "FILE")]
    cursor_file: Option<PathBuf>,

    /// Exit with status 3 after a gap
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    selection: SelectionArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
struct OutputArgs {
    /// Put each record's time, in UTC, before it
    #[arg(short, long, conflicts_with = "raw")]
    timestamps: bool,

    /// One JSON record a line, gaps among them
    #[arg(long, conflicts_with = "raw")]
    json: bool,

    /// The lines' exact bytes, and nothing else
    #[arg(long)]
    raw: bool,

    /// Print no more than this
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_bytes: Option<u64>,

    /// `always` and `never` also give a pipe the cleaned text that a terminal gets
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

impl OutputArgs {
    fn format(&self) -> Format {
        let variable = |name| std::env::var_os(name).unwrap_or_default();
        let screen = match self.color {
            ColorChoice::Auto => Stdout::is_terminal().then(|| Screen {
                colour: variable("NO_COLOR").is_empty() && variable("TERM") != "dumb",
            }),
            choice => Some(Screen { colour: choice == ColorChoice::Always }),
        };
        match self {
            Self { raw: true, .. } => Format::Raw,
            Self { json: true, .. } => Format::Json { screen },
            _ => Format::Text { timestamps: self.timestamps, screen },
        }
    }
}

/// A stream that is being read, or waited for.
struct Followed<R> {
    name: StreamName,
    range: Range,
    cursor: Option<String>,
    scan: Option<R>,
    /// It was not there at the last look.
    missing: bool,
}

impl<R: Reader> Followed<R> {
    /// With `wakeup`, a stream that is missing is waited for.
    fn look(
        &mut self,
        origin: &impl Origin<Reader = R>,
        filter: &Filter,
        wakeup: Option<&Wakeup>,
    ) -> Result<()> {
        let selecting = Selecting {
            name: &self.name,
            cursor: self.cursor.as_deref(),
            range: &self.range,
            filter,
        };
        let looked = match &mut self.scan {
            Some(scan) => scan.refresh(),
            None => origin.open(selecting, wakeup).map(|scan| self.scan = Some(scan)),
        };
        let missing = wakeup.is_some() && looked.as_ref().is_err_and(|error| error.is_not_found());
        if missing && !self.missing {
            notice(format_args!("there is no stream named {} now; waiting for it", self.name));
            // All that it will hold is new.
            self.range.tail = None;
        }
        self.missing = missing;
        if missing { Ok(()) } else { Ok(looked?) }
    }

    fn has_exited(&self) -> bool {
        self.scan.as_ref().is_some_and(|scan| self.missing || !(scan.is_live() || scan.is_paused()))
    }

    /// When its next item was recorded. A gap that the reader found comes before everything.
    fn next_time(&mut self) -> Result<Option<Micros>> {
        let Some(scan) = &mut self.scan else { return Ok(None) };
        Ok(scan.peek()?.map(|item| match item {
            Item::Record(entry) => entry.record.time,
            Item::Gap(_) | Item::Withheld(_) => Micros::MIN,
        }))
    }
}

impl Args {
    pub fn execute(mut self, context: &Context) -> Result<ExitCode> {
        match self.server.client(context)? {
            Some(_) if self.names.is_empty() => Err(unnamed_stream()),
            Some(client) => self.read(&client),
            None => {
                if self.names.is_empty() {
                    self.names.push(context.last_run()?);
                }
                let reads_ahead = self.names.len() == 1;
                self.read(&Local { store: &**context.store()?, reads_ahead })
            }
        }
    }

    fn read<O: Origin>(self, origin: &O) -> Result<ExitCode> {
        let filter = self.selection.filter()?;
        let mut cursors = self.cursor_file.map(CursorFile::load).transpose()?;
        let mut streams: Vec<Followed<O::Reader>> = Vec::new();
        for name in self.names {
            if streams.iter().all(|stream| stream.name != name) {
                let cursor = cursors.as_ref().and_then(|cursors| cursors.get(&name));
                let stop_at = filter.until.filter(|_| cursors.is_some());
                let range = Range { stop_at, ..self.selection.range() };
                streams.push(Followed { name, range, cursor, scan: None, missing: false });
            }
        }

        let follow = self.follow || self.until_exit;
        let wakeup = Wakeup::default();
        let watched = streams.iter().filter(|_| follow);
        let _watches: Vec<_> =
            watched.filter_map(|stream| origin.watch(&stream.name, &wakeup)).collect();
        // Between printing a record and saving the cursor, a signal would repeat it next time.
        let signals = cursors.as_ref().map(|_| StopSignals::catch()).transpose()?;
        let stopped = || signals.as_ref().is_some_and(StopSignals::caught);
        let timeout = Duration::from_millis(if signals.is_some() { 100 } else { 1000 });
        let mut sink = Sink::new(self.output.format(), streams.len() > 1, self.output.max_bytes);
        if filter.pattern.is_some() {
            sink = sink.without_conversation();
        }

        loop {
            let past_until = filter.until.is_some_and(|until| until <= tailspool_journal::now());
            for stream in &mut streams {
                stream.look(origin, &filter, follow.then_some(&wakeup))?;
            }
            let printed = print_merged(&mut streams, &mut sink, stopped);
            let (full, failure) = match printed {
                Ok(taken) => (taken == Taken::Full, None),
                // A stream was deleted under us, which the next look deals with.
                Err(error)
                    if follow
                        && error
                            .downcast_ref()
                            .is_some_and(tailspool_query::Error::is_not_found) =>
                {
                    continue;
                }
                Err(error) => (false, Some(error)),
            };
            let exited = self.until_exit && streams.iter().all(Followed::has_exited);
            let gap_ends_it = self.strict && sink.saw_gap && !self.until_exit;
            let last = !follow
                || full
                || failure.is_some()
                || past_until
                    && !streams.iter().flat_map(|stream| &stream.scan).any(Reader::is_paused)
                || exited
                || gap_ends_it
                || stopped();

            sink.deliver(last)?;
            if let Some(cursors) = &mut cursors {
                for Followed { name, scan, .. } in &streams {
                    scan.iter().for_each(|scan| cursors.set(name, scan.cursor()));
                }
                cursors.save(if last { Durable::Yes } else { Durable::No })?;
            }
            failure.map_or(Ok(()), Err)?;
            if full {
                let next = match &mut streams[..] {
                    [Followed { scan: Some(scan), .. }] => scan.peek()?,
                    _ => None,
                };
                let next_step = match (&cursors, next) {
                    (Some(_), _) => "call again".into(),
                    (_, Some(Item::Record(entry))) if entry.offset.unwrap_or(0) == 0 => {
                        format!("use --from {} or --cursor-file", entry.seq)
                    }
                    _ => "use --cursor-file".into(),
                };
                notice(format_args!("stopped at --max-bytes; {next_step} to read on"));
            }
            if last {
                break;
            }
            wakeup.wait(timeout);
            if Stdout::has_closed() {
                break;
            }
        }
        signals.iter().for_each(StopSignals::die_if_caught);
        Ok(ExitCode::from(if self.strict && sink.saw_gap { EXIT_AFTER_GAP } else { 0 }))
    }
}

/// Prints all that the streams hold, the earliest first. Each stream keeps its own order.
fn print_merged(
    streams: &mut [Followed<impl Reader>],
    sink: &mut Sink,
    stopped: impl Fn() -> bool,
) -> Result<Taken> {
    while !stopped() {
        let mut earliest = (streams.len() == 1).then_some((Micros::MIN, 0));
        if earliest.is_none() {
            for (index, stream) in streams.iter_mut().enumerate() {
                earliest =
                    earliest.into_iter().chain(stream.next_time()?.map(|time| (time, index))).min();
            }
        }
        let Some(Followed { name, scan: Some(scan), .. }) =
            earliest.map(|(_, index)| &mut streams[index])
        else {
            break;
        };
        match sink.take(name, scan)? {
            Taken::One => {}
            end => return Ok(end),
        }
    }
    Ok(Taken::None)
}
