//! `run --ship`: a shipper beside the recorder, which the command never waits for.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::ValueHint;
use tailspool_journal::{MemoryStore, Role, Store, StreamName, WriterOptions};
use tailspool_remote::{Client, Shipper, Shipping, ToServer};
use tailspool_supervise::notice;

use crate::commands::ship::describe_left;
use crate::context::Context;
use crate::recording::default_limits;
use crate::remote::TokenArgs;
use crate::units::{parse_duration, show_size};

/// Compressed.
const MEMORY_OUTBOX_BYTES: u64 = 32 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct ShipArgs {
    /// Also send the stream to this server, as it is recorded
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    ship: Option<String>,

    /// How long to wait at the end for the server to have it all
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    ship_wait: Duration,

    #[command(flatten)]
    token: TokenArgs,
}

pub struct Outbox {
    pub store: Arc<dyn Store>,
    pub is_memory: bool,
    /// An earlier run of the name may have left tool results to send.
    is_fresh: bool,
    client: Client,
    patience: Duration,
}

impl ShipArgs {
    pub fn is_given(&self) -> bool {
        self.ship.is_some()
    }

    /// The store, or memory if the stream cannot be written there.
    pub fn outbox(&self, name: &StreamName, context: &Context) -> Result<Option<Outbox>> {
        let Some(url) = &self.ship else { return Ok(None) };
        let client = self.token.client(url)?;
        hide_environment();
        let disk = context.store().ok().map(|store| store.clone() as Arc<dyn Store>);
        let is_fresh = disk.as_ref().is_none_or(|store| store.info(name).is_err());
        let trial = WriterOptions {
            role: Role::Guest,
            default_limits: default_limits(&context.config),
            ..WriterOptions::default()
        };
        let disk = disk.filter(|store| match store.open_writer(name, &trial) {
            Ok(writer) => writer.close().is_ok(),
            Err(error) => !matches!(error, tailspool_journal::Error::Io(_)),
        });
        let is_memory = disk.is_none();
        if is_memory {
            let size = show_size(MEMORY_OUTBOX_BYTES);
            notice(format_args!(
                "the store cannot be written, so up to {size} waits in memory to be shipped"
            ));
        }
        let store = disk.unwrap_or_else(|| Arc::new(MemoryStore::new(MEMORY_OUTBOX_BYTES)));
        Ok(Some(Outbox { store, is_memory, is_fresh, client, patience: self.ship_wait }))
    }
}

impl Outbox {
    pub fn start(&self, name: &StreamName) -> Result<Shipping> {
        let shipper = Shipper {
            store: self.store.clone(),
            target: Box::new(ToServer(self.client.clone())),
            names: Some(vec![name.clone()]),
            is_fresh: self.is_fresh,
            follow: true,
            notice: Box::new(|message| notice(format_args!("{}", tailspool_view::inert(message)))),
        };
        Ok(shipper.start()?)
    }

    pub fn finish(&self, name: &StreamName, shipping: &Shipping) {
        shipping.finish();
        let has_ended = shipping.wait(self.patience);
        let mut left = shipping.left();
        if !has_ended && left.is_empty() {
            left.insert(name.clone(), None);
        }
        let next_step = match self.is_memory {
            true => "there is no other copy".to_owned(),
            false => format!("`tailspool ship {name} --to {}` sends the rest", self.client.url()),
        };
        if let Some(what) = describe_left(&left) {
            notice(format_args!("{what} not shipped; {next_step}"));
        }
    }
}

/// Keeps a child of our user id from reading the token in our environment or memory.
fn hide_environment() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}
