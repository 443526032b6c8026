//! `tailspool event`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use tailspool_client::{Append, Client};
use tailspool_common::units::{parse_pair, parse_writable_name};
use tailspool_intake::{Event, OnTrouble};
use tailspool_journal::{Labels, Level, Role, StreamName};
use tailspool_parse::parse_level;

use crate::context::Context;
use crate::exit::success_if;
use crate::masking::MaskArgs;
use crate::recording::{Recording, StreamArgs};
use crate::remote::{ServerArgs, failed};

#[derive(clap::Args)]
pub struct Args {
    /// The stream to add to; it is made if need be
    #[arg(value_name = "STREAM", value_parser = parse_writable_name)]
    name: StreamName,

    /// A word for what happened, such as deployed
    #[arg(value_parser = parse_reason)]
    reason: String,

    /// What happened, in words for people
    text: Option<String>,

    /// Add a field; may repeat
    #[arg(long = "field", value_name = "KEY=VALUE", value_parser = parse_pair)]
    fields: Vec<(String, String)>,

    /// trace, debug, info, warn or error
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
    Err("a reason is 1 to 200 bytes on one line; put the rest in TEXT")
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let Self { name, reason, text, fields, level, server, mask } = self;
        // No flag sets the source, so nobody's event passes for the supervisor's.
        let event =
            Event { source: "user".into(), reason, level, text: text.unwrap_or_default(), fields };
        if let Some(client) = server.client(context)? {
            send(&client, &name, event.masked_and_bounded(&*mask.rules(&context.config)?))?;
            return Ok(ExitCode::SUCCESS);
        }
        let recording = Recording {
            name: &name,
            role: Role::Append,
            on_trouble: OnTrouble::Count,
            stream: &StreamArgs::default(),
            mask: &mask,
            consequence: "the event may be lost",
        };
        let recorder = recording.start(context)?;
        recorder.event(event);
        Ok(success_if(recorder.finish().complete))
    }
}

fn send(
    client: &Client,
    name: &StreamName,
    Event { source, reason, level, text, fields }: Event,
) -> Result<()> {
    let (level, fields) = (level.map(Level::as_str), Labels::from_iter(fields));
    let record = json!({"kind": "event", "source": source, "reason": reason, "level": level, "text": text, "fields": fields});
    // A producer of its own, so that trying again stores it once.
    let (producer, body) = (format!("event-{:x}", fastrand::u128(..)), record.to_string());
    let append = Append { producer: &producer, batch: 1, body: body.as_bytes(), is_zstd: false };
    client.persist(|| client.append(name, append)).map(drop).map_err(failed)
}
