//! A run as one page that opens offline: it has no script, and its policy lets it load nothing.
//!
//! Recorded text reaches the page only through `text`, and is never in an attribute.

mod conversation;
mod overview;
mod text;

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};
use tailspool_query::Result;

use self::text::escaped;
use super::RunReport;
use super::changes::Diffs;
use super::overview::outcome;
use super::subagents::Subagents;

const STYLE: &str = include_str!("style.css");

pub(super) fn write(report: &RunReport<'_>, out: &mut dyn Write) -> Result<()> {
    let summary = &report.summary;
    let (mut diffs, mut subagents) = (Diffs::default(), Subagents::new());
    report.each_entry(|entry| {
        diffs.take(&entry);
        subagents.take(&entry, |entry, _| conversation::of_subagent(entry))
    })?;
    subagents.find_places();
    let changes = diffs.into_changes(summary);

    let style_hash = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    let title = escaped(&format!("{}: {}", outcome(summary), summary.stream));
    write!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; \
         style-src 'sha256-{style_hash}'; base-uri 'none'; form-action 'none'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n"
    )?;
    out.write_all(overview::of(summary, &changes).as_bytes())?;
    out.write_all(
        b"<section id=\"conversation\">\n<h2>Conversation <small>Times in UTC</small></h2>\n",
    )?;
    report.each_entry(|entry| match entry.subagent {
        Some(_) => Ok(()),
        None => conversation::write_entry(&entry, &mut subagents, out),
    })?;
    for index in subagents.unplaced() {
        conversation::write_lone_subagent(index, &mut subagents, out)?;
    }
    out.write_all(b"</section>\n</main>\n")?;
    Ok(writeln!(out, "{}\n</body>\n</html>", overview::footer(summary))?)
}
