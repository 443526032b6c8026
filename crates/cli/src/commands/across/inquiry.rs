//! What the four commands share: their flags, the walk through pages, and what is said at the end.

use std::io::{IsTerminal, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ColorChoice;
use jiff::tz::TimeZone;
use serde::Serialize;
use tailspool_catalog::{Coverage, Paged, RunFilter};
use tailspool_common::counted;
use tailspool_journal::Reach;
use tailspool_parse::terminal::escape_controls;
use tailspool_report::across::{Audience, Style, Topic, caveat};
use tailspool_report::table::Canvas;
use tailspool_streams::{Asking, Streams, choose_file};

use super::filter::FilterArgs;
use crate::context::Context;
use crate::exit::success_if;
use crate::output::{Stdout, notice};
use crate::progress::Progress;
use crate::remote::ServerArgs;

/// Each page takes a pass over the catalog, so they are large.
const PAGE_ITEMS: usize = 10_000;
const FIRST_NOTICE_DELAY: Duration = Duration::from_secs(3);
const NOTICE_INTERVAL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct CommonArgs {
    /// Print at most N results [default: all, or about one screen on a terminal]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<NonZeroUsize>,

    /// Print one JSON object per line
    #[arg(long)]
    pub json: bool,

    /// When to use colours
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,

    #[command(flatten)]
    filter: FilterArgs,

    #[command(flatten)]
    server: ServerArgs,
}

impl CommonArgs {
    /// A program gets everything, unless it asks for less.
    pub fn limit(&self, screenful: usize) -> usize {
        let default = if Stdout::is_terminal() && !self.json { screenful } else { usize::MAX };
        self.limit.map_or(default, NonZeroUsize::get)
    }

    pub fn style(&self) -> Style {
        let colour = match self.color {
            ColorChoice::Auto => Stdout::takes_colour(),
            choice => choice == ColorChoice::Always,
        };
        let audience = if Stdout::is_terminal() || colour {
            Audience::Terminal(Canvas { columns: Stdout::columns(), colour })
        } else {
            Audience::Pipe
        };
        Style { audience, zone: TimeZone::system() }
    }

    pub fn print<T: Serialize>(
        &self,
        items: &[T],
        text: impl Fn(&[T], &Style) -> String,
    ) -> Result<()> {
        if self.json { print_json(items) } else { print(text(items, &self.style())) }
    }
}

/// One question, from its first page to its last notice.
pub struct Inquiry {
    topic: Topic,
    streams: Arc<dyn Streams>,
    filter: RunFilter,
    coverage: Coverage,
    count: usize,
    /// The limit was reached before the end.
    has_more: bool,
}

impl Inquiry {
    pub fn new(topic: Topic, args: &CommonArgs, context: &Context) -> Result<Self> {
        let streams = args.server.streams(context)?;
        let mut filter = args.filter.filter();
        if let Some(path) = &args.filter.file {
            filter = with_progress(|progress| {
                let asking = Asking { progress: Some(progress), ..Asking::new(&filter, 1) };
                choose_file(&*streams, asking, path)
            })?;
        }
        Ok(Self {
            topic,
            streams,
            filter,
            coverage: Coverage::default(),
            count: 0,
            has_more: false,
        })
    }

    /// Gathers up to `limit` items, prints them all at once, and finishes.
    pub fn list<P: Paged, T>(
        mut self,
        limit: usize,
        ask: impl Fn(&dyn Streams, Asking<'_>) -> tailspool_query::Result<P>,
        items_of: impl Fn(P) -> Vec<T>,
        print: impl Fn(&[T]) -> Result<()>,
    ) -> Result<ExitCode> {
        let mut items = Vec::new();
        self.walk(limit, ask, |page| {
            items.extend(items_of(page));
            Ok(())
        })?;
        print(&items)?;
        self.finish()
    }

    /// Hands `take` each page, up to `limit` items in all.
    pub fn walk<P: Paged>(
        &mut self,
        limit: usize,
        ask: impl Fn(&dyn Streams, Asking<'_>) -> tailspool_query::Result<P>,
        mut take: impl FnMut(P) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = None;
        loop {
            let asking = Asking::new(&self.filter, PAGE_ITEMS.min(limit - self.count));
            let mut page = with_progress(|progress| {
                let asking =
                    Asking { cursor: cursor.as_deref(), progress: Some(progress), ..asking };
                ask(&*self.streams, asking)
            })?;
            self.count += page.item_count();
            self.coverage.include(page.coverage());
            cursor = page.cursor_mut().take();
            take(page)?;
            self.has_more = cursor.is_some();
            if !self.has_more || self.count >= limit {
                return Ok(());
            }
        }
    }

    /// To find nothing is no failure, but to be unable to read a stream is.
    pub fn finish(self) -> Result<ExitCode> {
        if self.count == 0 {
            notice(self.why_empty()?);
        } else if self.has_more {
            notice(format_args!("stopped after {}; use -n to see more", self.count));
        }
        caveat(self.topic, &self.coverage, self.count == 0).inspect(|caveat| notice(caveat));
        Ok(success_if(self.coverage.unreadable_streams + self.coverage.unread_streams == 0))
    }

    fn why_empty(&self) -> Result<String> {
        let runs = counted(self.coverage.runs, "run");
        match self.topic {
            _ if self.coverage.runs == 0 => {}
            Topic::Runs => {}
            Topic::Search => return Ok(format!("no match in {runs}")),
            Topic::Usage => return Ok(format!("no tokens were used in {runs}")),
            Topic::Failures => return Ok(format!("no failure in {runs}")),
        }
        let mut names = self.streams.list(&[])?;
        names.retain(|(name, _)| !name.is_reserved());
        let reach = Reach { globs: self.filter.streams.clone(), ..Reach::default() };
        if names.is_empty() {
            return Ok(
                "nothing is recorded yet; record a run with `tailspool run -- COMMAND`, or \
                your agents' sessions with `tailspool collect agents --once`"
                    .into(),
            );
        }
        if !names.iter().any(|(name, _)| reach.holds_name(name)) {
            let globs = Vec::from_iter(reach.globs.iter().map(ToString::to_string)).join(" or ");
            let advice = match self.topic {
                Topic::Search => "to search for several words, put them in quotes",
                _ => "`tailspool ls` lists them",
            };
            return Ok(format!("no stream matches {globs}; {advice}"));
        }
        Ok(match &self.filter.file {
            Some(file) => format!("no run that changed {file} matches"),
            None if self.topic == Topic::Runs => {
                "no run matches; use `tailspool ls` to see all streams, including those without \
                 a run"
                    .into()
            }
            None => "no run matches".into(),
        })
    }
}

/// Shows how far the catalog has come, if it has much to read first: as a bar, or in a log now and then.
fn with_progress<T>(work: impl FnOnce(&(dyn Fn(u64, u64) + Sync)) -> T) -> T {
    if !std::io::stderr().is_terminal() {
        let next_notice = Mutex::new(Instant::now() + FIRST_NOTICE_DELAY);
        return work(&|done, total| {
            if let Ok(mut next) = next_notice.lock()
                && *next <= Instant::now()
            {
                *next = Instant::now() + NOTICE_INTERVAL;
                notice(format_args!("indexing, {}% done", done.saturating_mul(100) / total.max(1)));
            }
        });
    }
    let bar = Mutex::new(Progress::new("indexing", 0));
    work(&|done, total| {
        if let Ok(mut bar) = bar.lock() {
            bar.set_of(done, total);
        }
    })
}

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    Ok(Stdout.write_all(text.as_ref())?)
}

fn print_json(objects: &[impl Serialize]) -> Result<()> {
    let mut lines = Vec::new();
    for object in objects {
        lines.extend(json_line(serde_json::to_vec(object)?));
    }
    print(lines)
}

/// Safe on a terminal too.
pub fn json_line(mut json: Vec<u8>) -> Vec<u8> {
    escape_controls(&mut json, 0);
    json.push(b'\n');
    json
}
