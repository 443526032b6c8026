//! The benchmark's program: logs a burst, and prints the seconds until its guard has been dropped.
//!
//! Usage: `burst tailspool|appender DIR COUNT [LINES]`. The messages are the first COUNT lines of
//! the file LINES; without one they are short, with three fields, inside a span.

use std::error::Error;
use std::io::{Write, stdout};
use std::time::Instant;

use tracing_appender::non_blocking::NonBlockingBuilder;
use tracing_subscriber::prelude::*;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [writer, dir, count, lines @ ..] = &arguments[..] else {
        return Err("usage: burst tailspool|appender DIR COUNT [LINES]".into());
    };
    let count: usize = count.parse()?;
    let bytes = lines.first().map(std::fs::read).transpose()?;
    let text = bytes.as_deref().map(String::from_utf8_lossy);
    let lines = text.as_ref().map(|text| Vec::from_iter(text.split('\n').take(count)));

    let guard: Box<dyn Send> = if writer == "tailspool" {
        let (layer, guard) = tailspool::Layer::builder("burst").dir(dir).build()?;
        tracing_subscriber::registry().with(layer).init();
        Box::new(guard)
    } else {
        let file = tracing_appender::rolling::never(dir, "burst.log");
        let (writer, guard) = NonBlockingBuilder::default().lossy(false).finish(file);
        let layer = tracing_subscriber::fmt::layer().with_ansi(false).with_writer(writer);
        tracing_subscriber::registry().with(layer).init();
        Box::new(guard)
    };

    let start = Instant::now();
    match lines {
        Some(lines) => lines.iter().for_each(|line| tracing::info!("{line}")),
        None => log_steps(count),
    }
    drop(guard);
    Ok(writeln!(stdout(), "{}", start.elapsed().as_secs_f64())?)
}

fn log_steps(count: usize) {
    let _session = tracing::info_span!("session", id = "c41f09e2").entered();
    for step in 0..count {
        let tool = ["read_file", "search", "run_tests"][step % 3];
        tracing::info!(step, tool, elapsed_ms = step * 7919 % 1000, "the tool call has finished");
    }
}
