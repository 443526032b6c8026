//! `run --ship`: a shipper beside the recorder, which the command never waits for.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use clap::ValueHint;
use tailspool_client::Client;
use tailspool_common::units::{parse_duration, show_size};
use tailspool_intake::{Options, Recorder};
use tailspool_journal::{MemoryStore, Store, StreamName};
use tailspool_ship::{Shipper, Shipping, ToServer};
use tailspool_supervise::notice;

use crate::commands::ship::describe_backlog;
use crate::remote::TokenArgs;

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
    timeout: Duration,
}

impl ShipArgs {
    pub fn is_given(&self) -> bool {
        self.ship.is_some()
    }

    /// Records to the store or, if the stream is shipped and cannot be opened there, to memory.
    pub fn record(
        &self,
        disk: Arc<dyn Store>,
        name: &StreamName,
        options: Options,
    ) -> Result<(Recorder, Option<Outbox>)> {
        let Some(url) = &self.ship else {
            return Ok((Recorder::start(disk, name, options)?, None));
        };
        let client = self.token.client(url)?;
        hide_environment();
        let is_fresh = disk.info(name).is_err();
        let Options { writer, rules, on_trouble, notice: tell } = options;
        let tell: Arc<dyn Fn(&str) + Send + Sync> = tell.into();
        // Whichever comes first decides: trouble, or the end of the start.
        let is_decided = Arc::new(AtomicBool::new(false));
        let start = |store: &Arc<dyn Store>| {
            let (tell, is_decided) = (tell.clone(), is_decided.clone());
            let notice = Box::new(move |cause: &str| {
                if is_decided.swap(true, Relaxed) {
                    tell(cause);
                }
            });
            let options =
                Options { writer: writer.clone(), rules: rules.clone(), on_trouble, notice };
            Recorder::start(store.clone(), name, options)
        };
        let (mut recorder, mut store) = (start(&disk)?, disk);
        let is_memory = is_decided.swap(true, Relaxed);
        if is_memory {
            let size = show_size(MEMORY_OUTBOX_BYTES);
            notice(format_args!(
                "the store cannot be written, so up to {size} waits in memory to be shipped"
            ));
            store = Arc::new(MemoryStore::new(MEMORY_OUTBOX_BYTES));
            recorder = start(&store)?;
        }
        Ok((recorder, Some(Outbox { store, is_memory, is_fresh, client, timeout: self.ship_wait })))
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
            notice: Box::new(|message| {
                notice(format_args!("{}", tailspool_parse::terminal::inert(message)))
            }),
        };
        Ok(shipper.start()?)
    }

    pub fn finish(&self, name: &StreamName, shipping: &Shipping) {
        shipping.finish();
        let has_ended = shipping.wait(self.timeout);
        let mut backlog = shipping.backlog();
        if !has_ended && backlog.is_empty() {
            backlog.insert(name.clone(), None);
        }
        let next_step = match self.is_memory {
            true => "there is no other copy".to_owned(),
            false => format!("`tailspool ship {name} --to {}` sends the rest", self.client.url()),
        };
        if let Some(what) = describe_backlog(&backlog) {
            notice(format_args!("{what} not shipped; {next_step}"));
        }
    }
}

/// Keeps a child of our user id from reading the token in our environment or memory.
fn hide_environment() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}
