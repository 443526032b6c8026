//! `tailspool event`.

use std::process::ExitCode;

use anyhow::Result;
use tailspool_common::units::{parse_pair, parse_writable_name};
use tailspool_intake::{Event, OnTrouble};
use tailspool_journal::{Level, Role, StreamName};
use tailspool_parse::parse_level;

use crate::context::Context;
use crate::exit::success_if;
use crate::masking::MaskArgs;
use crate::recording::{Recording, StreamArgs};
use crate::remote::ServerArgs;
use crate::run_masking::rules_for_writer;

#[derive(clap::Args)]
pub struct Args {
    /// The stream to add the event to; it is created if it does not exist
    #[arg(value_name = "STREAM", value_parser = parse_writable_name)]
    name: StreamName,

    /// A short name for the event, such as deployed
    #[arg(value_parser = parse_reason)]
    reason: String,

    /// A description of the event
    text: Option<String>,

    /// Add a field to the event; can be repeated
    #[arg(long = "field", value_name = "KEY=VALUE", value_parser = parse_pair)]
    fields: Vec<(String, String)>,

    /// The event's level: trace, debug, info, warn or error
    #[arg(long, value_parser = parse_level)]
    level: Option<Level>,

    #[command(flatten)]
    server: ServerArgs,

    #[command(flatten)]
    mask: MaskArgs,
}

fn parse_reason(text: &str) -> Result<String, &'static str> {
    if (1..=200).contains(&text.len()) && !text.contains(char::is_control) {
        return Ok(text.to_owned());
    }
    Err("a reason must be 1 to 200 bytes on one line; put the rest in TEXT")
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let Self { name, reason, text, fields, level, server, mask } = self;
        // No flag sets the source, so nobody's event passes for the supervisor's.
        let event =
            Event { source: "user".into(), reason, level, text: text.unwrap_or_default(), fields };
        let streams = server.streams(context)?;
        let recording = Recording {
            name: &name,
            role: Role::Append,
            on_trouble: OnTrouble::Count,
            stream: &StreamArgs::default(),

            consequence: "the event may not have been stored",
        };
        let rules = rules_for_writer(&mask, Some(&name), context)?;
        let options = &|rules| recording.options(rules, context);
        Ok(success_if(streams.record_event(&name, event, rules, options)?))
    }
}
