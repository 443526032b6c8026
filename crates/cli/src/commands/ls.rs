//! `tailspool ls`.

use std::io::{BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use tailspool_journal::{Error, Store};
use tailspool_view::{Status, grouped, inert};

use super::success_if;
use crate::context::Context;
use crate::output::{Stdout, notice};
use crate::units::{parse_pair, show_size};

const HEADINGS: [&str; 8] =
    ["NAME", "STATE", "EXIT", "RESTARTS", "RECORDS", "SIZE", "UPDATED", "LABELS"];

#[derive(clap::Args)]
pub struct Args {
    /// One JSON object a line
    #[arg(long)]
    json: bool,

    /// Only streams with this label; may repeat
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = parse_pair)]
    labels: Vec<(String, String)>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let store = context.store()?;
        let mut out = BufWriter::new(Stdout);
        let (mut rows, mut all_read) = (Vec::new(), true);
        for name in store.list()? {
            let status = match store.info(&name) {
                Ok(info) => Status::new(&name, info),
                Err(Error::NotFound(_)) => continue,
                Err(error) => {
                    notice(error);
                    all_read = false;
                    continue;
                }
            };
            if !self.labels.iter().all(|(key, value)| status.labels.get(key) == Some(value)) {
                continue;
            }
            if self.json {
                out.write_all(&status.to_json())?;
            } else {
                rows.push(row(status));
            }
        }

        // A pipe gets one stream a line and nothing else.
        if Stdout::is_terminal() && !self.json {
            rows.insert(0, HEADINGS.map(String::from));
        }
        let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].len()).max().unwrap_or(0)
        });
        for [cells @ .., labels] in &rows {
            let padded: String =
                cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            writeln!(out, "{}", (padded + labels).trim_end())?;
        }
        out.flush()?;
        Ok(success_if(all_read))
    }
}

fn row(status: Status) -> [String; HEADINGS.len()] {
    let labels: Vec<_> =
        status.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let to_the_second = status.updated.split('.').next().unwrap_or_default();
    [
        status.name,
        status.state,
        status.exit_code.map_or("-".into(), |code| code.to_string()),
        status.restarts.to_string(),
        grouped(status.last_seq + 1 - status.first_seq),
        show_size(status.disk_bytes).replace(' ', ""),
        format!("{to_the_second}Z"),
        inert(&labels.join(",")),
    ]
}
