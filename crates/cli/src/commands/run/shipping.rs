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
use tailspool_ship::{Handover, Mirror, Shipper, Shipping, ToServer};
use tailspool_supervise::notice;

use crate::commands::ship::describe_backlog;
use crate::context::Context;
use crate::remote::TokenArgs;

/// Compressed.
const MEMORY_OUTBOX_BYTES: u64 = 32 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct ShipArgs {
    /// Also send the stream to this Tailspool server while it is recorded
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    ship: Option<String>,

    /// How long to wait, after the command exits, for the remaining records to be sent
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    ship_wait: Duration,

    #[command(flatten)]
    token: TokenArgs,
}

pub struct Outbox {
    /// Where the run is recorded.
    store: Arc<dyn Store>,
    pub is_memory: bool,
    /// For a run in memory: its way to the disk, and the recorder that could not begin there.
    way_back: Option<(Mirror, Recorder)>,
    /// An earlier run of the name may have left tool results to send.
    is_fresh: bool,
    client: Client,
    timeout: Duration,
}

/// An outbox that is being shipped.
pub struct Sending {
    sender: Sender,
    url: String,
    timeout: Duration,
}

enum Sender {
    Direct { shipping: Shipping, is_on_disk: bool },
    Handover(Handover),
}

impl ShipArgs {
    pub fn is_given(&self) -> bool {
        self.ship.is_some()
    }

    /// Records to the store. It records to memory if there is none, or if the stream is shipped and
    /// cannot be opened there yet.
    pub fn record(
        &self,
        context: &Context,
        name: &StreamName,
        options: Options,
    ) -> Result<(Recorder, Option<Outbox>)> {
        let client = self.ship.as_ref().map(|url| self.token.client(url)).transpose()?;
        let outbox = client.map(|client| {
            hide_environment();
            let (store, timeout) =
                (Arc::new(MemoryStore::new(MEMORY_OUTBOX_BYTES)), self.ship_wait);
            Outbox { store, is_memory: true, way_back: None, is_fresh: true, client, timeout }
        });
        match (context.store(), outbox) {
            (Ok(disk), None) => Ok((Recorder::start(disk.clone(), name, options)?, None)),
            (Ok(disk), Some(mut outbox)) => {
                Ok((outbox.record_with(disk.clone(), name, options)?, Some(outbox)))
            }
            // Diagnosis and text files read the stream back.
            (Err(why), None) => {
                notice(format_args!("cannot record to {name}: {why} (the command keeps running)"));
                let memory = Arc::new(MemoryStore::new(MEMORY_OUTBOX_BYTES));
                Ok((Recorder::start(memory, name, options)?, None))
            }
            (Err(why), Some(outbox)) => {
                tell_of_memory(&why.to_string());
                Ok((Recorder::start(outbox.store.clone(), name, options)?, Some(outbox)))
            }
        }
    }
}

fn tell_of_memory(cause: &str) {
    let size = show_size(MEMORY_OUTBOX_BYTES);
    notice(format_args!("buffering up to {size} in memory for shipping, because {cause}"));
}

impl Outbox {
    fn record_with(
        &mut self,
        disk: Arc<dyn Store>,
        name: &StreamName,
        options: Options,
    ) -> Result<Recorder> {
        self.is_fresh = disk.info(name).is_err();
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
        let on_disk = start(&disk)?;
        self.is_memory = is_decided.swap(true, Relaxed);
        if !self.is_memory {
            self.store = disk;
            return Ok(on_disk);
        }
        tell_of_memory(
            "the store cannot be written; the run will be copied to it when it recovers",
        );
        let mirror = Mirror::new(self.store.clone(), disk, name.clone(), writer.clone());
        self.way_back = Some((mirror, on_disk));
        Ok(start(&self.store)?)
    }

    pub fn start(&mut self, name: &StreamName) -> Result<Sending> {
        let (client, name, is_fresh) = (self.client.clone(), name.clone(), self.is_fresh);
        let ship_from = move |store: Arc<dyn Store>| {
            let shipper = Shipper {
                store,
                target: Box::new(ToServer(client.clone())),
                names: Some(vec![name.clone()]),
                is_fresh,
                follow: true,
                notice: Box::new(|message| {
                    notice(format_args!("{}", tailspool_parse::terminal::inert(message)))
                }),
            };
            shipper.start()
        };
        let sender = match self.way_back.take() {
            // The recorder on disk may still be opening the stream, which has room for one run.
            Some((mirror, on_disk)) => {
                Sender::Handover(Handover::start(mirror, Box::new(ship_from), || {
                    _ = on_disk.finish()
                })?)
            }
            None => Sender::Direct {
                shipping: ship_from(self.store.clone())?,
                is_on_disk: !self.is_memory,
            },
        };
        Ok(Sending { sender, url: self.client.url().into(), timeout: self.timeout })
    }
}

impl Sending {
    pub fn finish(&self, name: &StreamName) {
        let (backlog, is_on_disk) = match &self.sender {
            Sender::Direct { shipping, is_on_disk } => {
                shipping.finish();
                shipping.wait(self.timeout);
                (shipping.unshipped(name), *is_on_disk)
            }
            Sender::Handover(handover) => handover.finish(self.timeout),
        };
        let next_step = match is_on_disk {
            true => format!("run `tailspool ship {name} --to {}` to send the rest", self.url),
            false => "there is no other copy".to_owned(),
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
