//! `tailspool verify`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use tailspool_common::counted;
use tailspool_journal::{Error, Finding, Store, StreamName, Verified};
use tailspool_query::explain_missing;

use crate::context::Context;
use crate::exit::success_if;
use crate::output::{Stdout, notice};
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    /// The streams to check [default: all]
    #[arg(value_name = "STREAM")]
    names: Vec<StreamName>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let store = context.store()?;
        let all = self.names.is_empty();
        let names = if all { store.list()? } else { self.names };
        if names.is_empty() {
            notice(format_args!("there is no stream to check at {}", store.dir().display()));
        }
        let total =
            names.iter().filter_map(|name| store.info(name).ok()).map(|info| info.disk_bytes);
        let mut progress = Progress::new("Checking", total.sum());
        let (mut done, mut whole) = (0, true);
        for name in &names {
            let verified = store.verify(name, &mut |bytes| {
                done += bytes;
                progress.set(done);
            });
            match verified {
                Ok(verified) => {
                    whole &= verified.findings.is_empty();
                    // The status must tell of damage even if nobody reads the report.
                    let _ = progress.aside(|| Stdout.write_all(report(name, &verified).as_bytes()));
                }
                Err(Error::NotFound(_)) if all => {}
                Err(error) => {
                    whole = false;
                    progress.aside(|| notice(explain_missing(&**store, error)));
                }
            }
        }
        Ok(success_if(whole))
    }
}

fn report(name: &StreamName, verified: &Verified) -> String {
    let Verified { blocks, records, missing, findings, interrupted } = verified;
    let damaged = format!("damaged, {} lost", counted(*missing, "record"));
    let verdict = if findings.is_empty() { "ok" } else { &damaged };
    let (records, blocks) = (counted(*records, "record"), counted(*blocks, "block"));
    let note = if *interrupted { "; its recording was interrupted" } else { "" };
    let details = findings.iter().map(|finding| match finding {
        Finding::Missing(seqs) => {
            format!("  records {} to {} are missing\n", seqs.start, seqs.end - 1)
        }
        Finding::BadBytes { file, bytes } => {
            format!("  {file}: bytes {} to {} are damaged\n", bytes.start, bytes.end - 1)
        }
        Finding::BadFile(file) => format!("  {file}: damaged or missing\n"),
    });
    format!("{name}: {verdict}; {records} intact in {blocks}{note}\n{}", String::from_iter(details))
}
