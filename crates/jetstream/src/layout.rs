//! Which JetStream streams and subjects a store has, and making them.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tailspool_journal::{Error, StreamName};

use crate::nats::{Nats, Subject};
use crate::reservation::{Reservation, max_bytes};
use crate::{OpenError, Settings, keys};

const VERSION: u64 = 1;
pub(crate) const KEYS: &str = "TAILSPOOL_KEYS";
const DEFAULT_SHARDS: u16 = 8;
const MAX_SHARDS: u16 = 1024;
const MAX_REPLICAS: u8 = 5;
/// How long JetStream remembers a message's id.
pub(crate) const DUPLICATE_WINDOW: Duration = Duration::from_secs(120);
/// A cluster that was started with us takes a while to find its members.
const START_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct Layout {
    version: u64,
    #[serde(default)]
    pub shards: u16,
}

/// A subject of the stream that keeps only the last message of each.
pub(crate) fn key_subject(rest: &str) -> Subject {
    Subject { stream: KEYS.into(), name: format!("tailspool.keys.{rest}") }
}

pub(crate) fn shard_subject(shard: u16, rest: &str) -> Subject {
    Subject { stream: format!("TAILSPOOL_{shard}"), name: format!("tailspool.{shard}.{rest}") }
}

/// Where JetStream announces each new entry.
pub(crate) fn wake_subject(token: &str) -> String {
    format!("tailspool.wake.{token}")
}

/// A name as one token of a subject.
pub(crate) fn token(name: &StreamName) -> String {
    name.as_str().replace('.', "~")
}

pub(crate) fn name_in(subject: &str) -> Option<StreamName> {
    subject.rsplit('.').next()?.replace('~', ".").parse().ok()
}

pub(crate) fn check(settings: &Settings) -> Result<(), OpenError> {
    if settings.replicas.is_some_and(|replicas| !(1..=MAX_REPLICAS).contains(&replicas)) {
        return Err(OpenError::Usage(format!("--replicas must be from 1 to {MAX_REPLICAS}")));
    }
    if settings.shards.is_some_and(|shards| !(1..=MAX_SHARDS).contains(&shards)) {
        return Err(OpenError::Usage(format!("--shards must be from 1 to {MAX_SHARDS}")));
    }
    Ok(())
}

impl Layout {
    /// Makes whatever is missing. Any number of processes may do so at once.
    pub fn establish(nats: &Nats, settings: &Settings) -> Result<Self, OpenError> {
        let began = Instant::now();
        loop {
            match Self::try_establish(nats, settings) {
                Err(OpenError::Store(Error::Unavailable(_)))
                    if nats.is_clustered() && began.elapsed() < START_TIMEOUT =>
                {
                    std::thread::sleep(Duration::from_millis(fastrand::u64(100..500)));
                }
                established => return established,
            }
        }
    }

    pub fn shard_of(self, name: &StreamName) -> u16 {
        (crc32fast::hash(name.as_str().as_bytes()) % u32::from(self.shards)) as u16
    }

    fn try_establish(nats: &Nats, settings: &Settings) -> Result<Self, OpenError> {
        nats.check_account()?;
        let replicas = settings.replicas.unwrap_or(if nats.is_clustered() { 3 } else { 1 });
        if replicas > 1 && !nats.is_clustered() {
            return Err(OpenError::Usage(format!(
                "{replicas} replicas need a cluster, but this NATS server is standalone; omit \
                 --replicas"
            )));
        }
        let shards = settings.shards.unwrap_or(DEFAULT_SHARDS);
        let mut reservation = Reservation::new(settings.max_store_size, shards);
        let config = json!({"max_msgs_per_subject": 1, "num_replicas": replicas});
        let keys = ensure(nats, &key_subject(">"), config, &mut reservation)?;
        let replicas = keys["num_replicas"].as_u64().unwrap_or(1);
        agree("replicas", settings.replicas.map(Into::into), replicas)?;

        let layout = Self::stored(nats, shards)?;
        agree("shards", settings.shards.map(Into::into), layout.shards.into())?;
        reservation.resize(settings.max_store_size, layout.shards);
        let mut found = Vec::new();
        for shard in 0..layout.shards {
            let (src, dest) = (shard_subject(shard, "log.>").name, wake_subject(">"));
            let republish = json!({"src": src, "dest": dest, "headers_only": true});
            let config =
                json!({"discard": "new", "republish": republish, "num_replicas": replicas});
            let subjects = shard_subject(shard, ">");
            found.push((ensure(nats, &subjects, config, &mut reservation)?, subjects.stream));
        }
        // Elsewhere a shard's `max_bytes` is its operator's own choice.
        if settings.enlarges_shards && max_bytes(&keys).is_some() {
            for (config, stream) in found {
                reservation.enlarge(nats, &stream, config)?;
            }
        }
        Ok(layout)
    }

    fn stored(nats: &Nats, shards: u16) -> Result<Self, Error> {
        let subject = key_subject("format");
        let stored = loop {
            if let Some(stored) = keys::read(nats, &subject)? {
                break stored;
            }
            let new = json!(Self { version: VERSION, shards }).to_string();
            keys::compare_and_set(nats, &subject, None, Some(new.as_bytes()))?;
        };
        let layout = serde_json::from_slice::<Self>(&stored).ok();
        layout.filter(|layout| layout.version == VERSION && layout.shards > 0).ok_or_else(|| {
            std::io::Error::other(format!(
                "the store on NATS does not have format {VERSION}, which this tailspool \
                 supports; upgrade tailspool"
            ))
            .into()
        })
    }
}

fn agree(what: &str, asked: Option<u64>, found: u64) -> Result<(), OpenError> {
    match asked {
        Some(asked) if asked != found => Err(OpenError::Usage(format!(
            "the store on NATS was created with --{what} {found}, not {asked}; omit the setting"
        ))),
        _ => Ok(()),
    }
}

/// Returns the stream's configuration, once it is sure that NATS drops nothing by itself.
fn ensure(
    nats: &Nats,
    subjects: &Subject,
    mut config: Value,
    reservation: &mut Reservation,
) -> Result<Value, OpenError> {
    let stream = &subjects.stream;
    config["name"] = json!(stream);
    config["subjects"] = json!([subjects.name]);
    config["storage"] = json!("file");
    config["retention"] = json!("limits");
    config["duplicate_window"] = json!(DUPLICATE_WINDOW.as_nanos() as u64);
    let found = match nats.stream_config(stream)? {
        Some(found) => found,
        None => match reservation.create(nats, stream, &mut config) {
            // Also the answer to the loser of a race, while the winner is still making it.
            Ok(()) => nats.stream_config(stream)?.unwrap_or_else(|| config.clone()),
            // NATS may refuse the loser of a race to make the same stream.
            Err(refusal) => nats.stream_config(stream).ok().flatten().ok_or(refusal)?,
        },
    };
    reservation.add(stream);
    let number = |config: &Value, key: &str| config[key].as_i64().unwrap_or(0).max(0);
    let mut guarded = vec!["max_age", "max_msgs_per_subject", "duplicate_window"];
    guarded.extend(["max_bytes", "max_msgs"].into_iter().filter(|_| found["discard"] != "new"));
    let altered = guarded.into_iter().find(|key| number(&found, key) != number(&config, key));
    let differs = |key: &&str| found[key] != config[key];
    match altered.or_else(|| ["subjects", "storage", "retention"].into_iter().find(differs)) {
        Some(key) => Err(OpenError::Usage(format!(
            "the {key} setting of the JetStream stream {stream} was changed, so records could be \
             lost without notice; change it back"
        ))),
        None => Ok(found),
    }
}
