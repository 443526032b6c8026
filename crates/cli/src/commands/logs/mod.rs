//! `tailspool logs`: read to the end, and to follow, wait and do the same again.

mod cursor_file;
mod matching;
mod sink;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::ColorChoice;
use tailspool_common::units::{parse_pair, parse_size};
use tailspool_journal::StreamName;
use tailspool_query::cursor::is_past_removal;
use tailspool_query::{Error, Follower, Lookback, Merge, Range};
use tailspool_report::{Format, Screen};
use tailspool_streams::{Following, ReadOptions, Selection, Streams};

use self::cursor_file::CursorFile;
use self::matching::Matching;
use self::sink::{Sink, opener};
use crate::choosing::{Choice, NameOrGlob};
use crate::context::Context;
use crate::exit::success_if;
use crate::output::{Stdout, notice};
use crate::remote::ServerArgs;
use crate::replace::Durable;
use crate::selection::SelectionArgs;
use crate::signals::StopSignals;

const EXIT_AFTER_GAP: u8 = 3;
/// A signal that is caught wakes nobody.
const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// The streams to read: names, or globs such as 'ci-*'. Several streams are merged in time
    /// order [default: the last run]
    #[arg(value_name = "STREAM")]
    patterns: Vec<NameOrGlob>,

    /// Only streams with this label; can be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = parse_pair)]
    labels: Vec<(String, String)>,

    /// Keep printing new records as they are recorded
    #[arg(short, long, conflicts_with = "previous")]
    follow: bool,

    /// Like --follow, but exit when nothing is writing to the stream any more
    #[arg(long, conflicts_with = "previous")]
    until_exit: bool,

    /// Resume from the position saved in this file, and save the new position in it
    #[arg(long, value_name = "FILE")]
    cursor_file: Option<PathBuf>,

    /// Exit with status 3 if the output has a gap (records that were lost or removed)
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
    /// Print each record's time, in UTC, before it
    #[arg(short, long, conflicts_with = "raw")]
    timestamps: bool,

    /// Print one JSON object per record or gap, each on its own line
    #[arg(long, conflicts_with = "raw")]
    json: bool,

    /// Print only the exact bytes of the recorded lines
    #[arg(long)]
    raw: bool,

    /// Show an agent's JSON as a readable conversation, which is the default on a terminal
    #[arg(long, conflicts_with_all = ["raw", "json", "grep"])]
    conversation: bool,

    /// Stop after printing this much [default: no limit]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_bytes: Option<u64>,

    /// When to use colours. With `always` or `never`, a pipe gets the same cleaned text as a
    /// terminal
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

impl OutputArgs {
    fn format(&self) -> Format {
        let screen = match self.color {
            ColorChoice::Auto if self.conversation && !Stdout::is_terminal() => {
                Some(Screen { colour: false })
            }
            ColorChoice::Auto => {
                Stdout::is_terminal().then(|| Screen { colour: Stdout::takes_colour() })
            }
            choice => Some(Screen { colour: choice == ColorChoice::Always }),
        };
        match self {
            Self { raw: true, .. } => Format::Raw,
            Self { json: true, .. } => Format::Json { screen },
            _ => Format::Text { timestamps: self.timestamps, screen },
        }
    }
}

impl Args {
    pub fn execute(mut self, context: &Context) -> Result<ExitCode> {
        let streams = self.server.streams(context)?;
        let filter = &self.selection.filter()?;
        if self.patterns.is_empty() && self.labels.is_empty() {
            let name = self.server.default_stream(context)?;
            if filter.pattern.is_some() {
                notice(format_args!(
                    "searching only the last run, {name}; use `tailspool search` to search all \
                     runs"
                ));
            }
            self.patterns.push(NameOrGlob::Name(name));
        }
        let follow = self.follow || self.until_exit;
        let choice = Choice { patterns: &self.patterns, labels: &self.labels };
        let mut matching = (!choice.is_by_name()).then(|| Matching::new(&choice, &*streams));
        let mut merge = match &mut matching {
            Some(matching) => Merge::new(matching.names()?),
            None => Merge::new(choice.names().cloned()),
        };
        match merge.stream_count() {
            0 if follow => notice(format_args!("{} yet; waiting for one", choice.no_match())),
            0 => bail!("{}; `tailspool ls` lists them", choice.no_match()),
            _ => {}
        }
        // The output of a glob has one form, however many streams it matches.
        let is_merged = merge.stream_count() > 1 || matching.is_some();
        let mut cursors = self.cursor_file.map(CursorFile::load).transpose()?;
        let stop_at = filter.until.filter(|_| cursors.is_some());
        let range = Range { stop_at, ..self.selection.range() };

        let follower = &Follower::default();
        let following = follow.then_some(Following { follower, notice: |text| notice(text) });
        let on_missing = |name: &StreamName| match removal_of(&*streams, name) {
            Some(removal) => notice(format_args!("{removal}; waiting for it to be created again")),
            None => notice(format_args!("there is no stream named {name} yet; waiting for it")),
        };
        // Between printing a record and saving the cursor, a signal would repeat it next time.
        let signals = cursors.as_ref().map(|_| StopSignals::catch()).transpose()?;
        let stopped = || signals.as_ref().is_some_and(StopSignals::caught);
        let format = self.output.format();
        // A conversation might not show what a search has matched.
        let is_conversation =
            matches!(format, Format::Text { screen: Some(_), .. }) && filter.pattern.is_none();
        let mut sink = Sink::new(format, is_merged, self.output.max_bytes);
        if is_conversation {
            sink = sink.with_conversations(&*streams, filter);
        }

        let mut has_waited = false;
        while !(has_waited && Stdout::has_closed()) {
            let past_until = filter.until.is_some_and(|until| until <= tailspool_journal::now());
            if let Some(matching) = matching.as_mut().filter(|_| has_waited) {
                merge.add_new(matching.names_if_due()?);
            }
            let merged_with = merge.stream_count().saturating_sub(1).max(is_merged.into());
            let options = ReadOptions { deadline: None, following, merged_with };
            let open = |name: &StreamName, was_missing: bool| {
                let cursor = cursors.as_ref().and_then(|cursors| cursors.get(name));
                let mut range =
                    Range { tail: range.tail.filter(|_| !was_missing), ..range.clone() };
                if is_conversation && cursor.is_none() {
                    range = Lookback { open: &opener(&*streams, name), filter }.widen(range);
                }
                streams.open(Selection { name, cursor, range: &range, filter }, options)
            };
            merge.refresh(open, follow.then_some(&on_missing))?;
            let printed: Result<()> =
                merge.drain(|name, reader| Ok(!stopped() && sink.take(name, reader)?));
            // A stream was deleted under us, which the next refresh deals with.
            let failure = printed.as_ref().err().and_then(anyhow::Error::downcast_ref);
            if follow && failure.is_some_and(Error::is_not_found) {
                continue;
            }
            let is_last = !follow
                || sink.is_full
                || printed.is_err()
                || past_until && !merge.readers().any(|(_, reader)| reader.is_paused())
                || self.until_exit && merge.stream_count() > 0 && merge.have_all_exited()
                || self.strict && sink.saw_gap && !self.until_exit
                || stopped();

            sink.deliver(is_last)?;
            if let Some(cursors) = &mut cursors {
                merge.readers().for_each(|(name, reader)| cursors.set(name, reader.cursor()));
                cursors.save(if is_last { Durable::Yes } else { Durable::No })?;
            }
            printed?;
            if is_last {
                break;
            }
            let timeout = if signals.is_some() { SIGNAL_POLL_INTERVAL } else { Duration::MAX };
            follower.wait(matching.as_ref().map_or(timeout, |it| it.time_left().min(timeout)));
            has_waited = true;
        }

        if !follow && sink.saw_gap {
            let removed = merge.readers().filter(|(_, reader)| is_past_removal(&reader.cursor()));
            removed.filter_map(|(name, _)| removal_of(&*streams, name)).for_each(notice);
        }
        if sink.is_full {
            let next_step = match (&cursors, sink.first_left) {
                (Some(_), _) => "run the command again".into(),
                (_, Some(seq)) if !is_merged => format!("use --from {seq} or --cursor-file"),
                _ => "use --cursor-file".into(),
            };
            notice(format_args!("stopped at --max-bytes; {next_step} to continue"));
        }
        signals.iter().for_each(StopSignals::die_if_caught);
        if self.strict && sink.saw_gap {
            return Ok(EXIT_AFTER_GAP.into());
        }
        Ok(success_if(!matching.is_some_and(|matching| matching.has_failed())))
    }
}

fn removal_of(streams: &dyn Streams, name: &StreamName) -> Option<Error> {
    streams.status(name).err().filter(|error| matches!(error, Error::Removed { .. }))
}
