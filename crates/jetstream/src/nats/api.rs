//! The few calls of JetStream's API that the store makes. Each is answered by a leader.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use async_nats::HeaderMap;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tailspool_common::Backoff;
use tailspool_journal::{Error, Result};

use super::{Answer, Call, FIRST_TRY, NO_STREAM, Nats, PAUSE, Reply, TIMEOUT};

pub(super) const ACCOUNT_INFO: &str = "$JS.API.INFO";
const NEVER: &str = "0001-01-01T00:00:00Z";
const NO_MESSAGE: u32 = 10037;
const WRONG_LAST_SEQUENCE: u32 = 10071;
/// A message with the same id, or for the same subject.
const IN_FLIGHT: [u32; 2] = [10158, 10164];
const CONTENTION_BACKOFF: Backoff = Backoff::new(Duration::from_micros(200), PAUSE);
const HELD_UP: &str = "JetStream is blocking a write until an earlier one is stored: it may lack a quorum, or may \
     have refused the earlier write in the last two minutes";
/// For a call that looks through a whole JetStream stream.
const LONG_TRY: Duration = TIMEOUT;

/// A subject, and the JetStream stream that keeps it.
#[derive(Clone)]
pub(crate) struct Subject {
    pub stream: String,
    pub name: String,
}

pub(crate) struct Message {
    pub seq: u64,
    pub data: Vec<u8>,
    headers: Vec<u8>,
}

#[derive(Deserialize)]
struct Stored {
    seq: u64,
    #[serde(default)]
    duplicate: bool,
}

impl Nats {
    /// Fails unless JetStream is on, and has a leader.
    pub fn check_account(&self) -> Result<()> {
        let subject = ACCOUNT_INFO.into();
        let call = Call {
            stream: "-",
            subject,
            headers: None,
            payload: Bytes::new(),
            first_try: FIRST_TRY,
        };
        self.call::<IgnoredAny>(&call)?.answer?;
        Ok(())
    }

    /// Its `config` and its `state`.
    ///
    /// NATS 2.9.10 shows a stream that another client is still making, and crashes if it is read
    /// then. Such a one has no time of creation yet, and is waited for.
    pub fn stream_info(&self, stream: &str) -> Result<Option<Value>> {
        let began = Instant::now();
        loop {
            let info = match self.api::<Value>("INFO", stream, &json!({}), FIRST_TRY)? {
                Err(refusal) if refusal.err_code == NO_STREAM => return Ok(None),
                info => info?,
            };
            if info["created"] != NEVER || began.elapsed() > TIMEOUT {
                return Ok(Some(info));
            }
            std::thread::sleep(PAUSE);
        }
    }

    pub fn stream_config(&self, stream: &str) -> Result<Option<Value>> {
        Ok(self.stream_info(stream)?.map(|mut info| info["config"].take()))
    }

    pub fn create_stream(&self, stream: &str, config: &Value) -> Result<Answer<()>> {
        Ok(self.api::<IgnoredAny>("CREATE", stream, config, LONG_TRY)?.map(drop))
    }

    pub fn update_stream(&self, stream: &str, config: &Value) -> Result<Answer<()>> {
        Ok(self.api::<IgnoredAny>("UPDATE", stream, config, LONG_TRY)?.map(drop))
    }

    /// How many messages each subject has that matches.
    pub fn count_by_subject(&self, filter: &Subject) -> Result<BTreeMap<String, u64>> {
        #[derive(Deserialize)]
        struct Info {
            #[serde(default)]
            total: usize,
            state: Subjects,
        }
        #[derive(Deserialize)]
        struct Subjects {
            #[serde(default)]
            subjects: BTreeMap<String, u64>,
        }

        let (mut counts, mut offset) = (BTreeMap::new(), 0);
        loop {
            let request = json!({"subjects_filter": filter.name, "offset": offset});
            let mut info = self.api::<Info>("INFO", &filter.stream, &request, LONG_TRY)??;
            let count = info.state.subjects.len();
            counts.append(&mut info.state.subjects);
            offset += count;
            if count == 0 || offset >= info.total {
                return Ok(counts);
            }
        }
    }

    pub fn last(&self, subject: &Subject) -> Result<Option<Message>> {
        self.get(subject, &json!({"last_by_subj": subject.name}))
    }

    pub fn at(&self, subject: &Subject, seq: u64) -> Result<Option<Message>> {
        self.get(subject, &json!({"seq": seq}))
    }

    pub fn first_after(&self, subject: &Subject, seq: u64) -> Result<Option<Message>> {
        self.get(subject, &json!({"seq": seq + 1, "next_by_subj": subject.name}))
    }

    /// Stores a message, perhaps more than once, and returns its sequence.
    pub fn publish(&self, subject: &Subject, payload: Bytes) -> Result<u64> {
        Ok(self.send(subject, None, payload)?.answer?.seq)
    }

    /// Stores a message if the subject's last is still `previous`, or with 0 if it has none. None if
    /// another came first. No other message may have the same payload.
    pub fn publish_after(
        &self,
        subject: &Subject,
        previous: u64,
        payload: Bytes,
    ) -> Result<Option<u64>> {
        let place = format!("{}@{previous}", subject.name);
        let Reply { answer, is_repeat } = self.contend(subject, previous, &place, &payload)?;
        match answer {
            Ok(Stored { seq, duplicate: false }) => return Ok(Some(seq)),
            Err(refusal) if refusal.err_code != WRONG_LAST_SEQUENCE => return Err(refusal.into()),
            _ if !is_repeat => return Ok(None),
            _ => {}
        }
        // The one that came first may be our own earlier try.
        let has_id = |message: &Message| {
            let headers = String::from_utf8_lossy(&message.headers);
            headers.split([' ', '\r', '/']).any(|word| word == place)
        };
        let unknown = "JetStream changed its leader, and cannot say whether a write was stored";
        let winner = self.first_after(subject, previous)?.filter(has_id);
        let winner = winner.ok_or_else(|| Error::Unavailable(unknown.into()))?;
        Ok((winner.data == payload).then_some(winner.seq))
    }

    /// Removes the subject's messages up to and with `seq`.
    pub fn purge(&self, subject: &Subject, seq: u64) -> Result<()> {
        // To JetStream, "before 1" means all of them.
        if seq > 0 {
            let request = json!({"filter": subject.name, "seq": seq + 1});
            self.api::<IgnoredAny>("PURGE", &subject.stream, &request, LONG_TRY)??;
        }
        Ok(())
    }

    /// Sends a message for the place after `previous`, until it is settled who has that place.
    ///
    /// Before NATS 2.11 a cluster checks the last sequence without regard to messages in flight, so
    /// two could pass. They have one id, and of those only the first is stored. But 2.10 and 2.11 take
    /// even a message that they refused for one in flight, as long as they remember its id. From 2.11
    /// on the check is enough, so another id gets past that.
    fn contend(
        &self,
        subject: &Subject,
        previous: u64,
        place: &str,
        payload: &Bytes,
    ) -> Result<Reply<Stored>> {
        let began = Instant::now();
        let mut backoff = CONTENTION_BACKOFF;
        let (mut id, mut is_repeat) = (place.to_owned(), false);
        while began.elapsed() < TIMEOUT {
            let mut headers = HeaderMap::new();
            headers.insert("Nats-Expected-Last-Subject-Sequence", previous.to_string());
            headers.insert("Nats-Msg-Id", &*id);
            let reply = self.send(subject, Some(headers), payload.clone())?;
            is_repeat |= reply.is_repeat;
            let is_in_flight = match &reply.answer {
                Ok(stored) => stored.duplicate && stored.seq == 0,
                Err(refusal) => IN_FLIGHT.contains(&refusal.err_code),
            };
            if !is_in_flight {
                return Ok(Reply { is_repeat, ..reply });
            }
            // The leader's answer and our own server must both be of 2.11.
            if reply.answer.is_err() && self.client.is_server_compatible(2, 11, 0) {
                id = format!("{place}/{:x}", fastrand::u64(..));
            } else if self.last(subject)?.map_or(0, |last| last.seq) != previous {
                return Ok(Reply { answer: Ok(Stored { seq: 0, duplicate: true }), is_repeat });
            }
            std::thread::sleep(backoff.next_delay());
        }
        Err(Error::Unavailable(HELD_UP.into()))
    }

    fn get(&self, subject: &Subject, request: &Value) -> Result<Option<Message>> {
        #[derive(Deserialize)]
        struct GetResponse {
            message: Encoded,
        }
        #[derive(Deserialize)]
        struct Encoded {
            subject: String,
            seq: u64,
            #[serde(default)]
            hdrs: String,
            #[serde(default)]
            data: String,
        }

        let message =
            match self.api::<GetResponse>("MSG.GET", &subject.stream, request, FIRST_TRY)? {
                Err(refusal) if refusal.err_code == NO_MESSAGE => return Ok(None),
                got => got?.message,
            };
        // Each reader checks what it is given.
        let decoded = |text| BASE64_STANDARD.decode(text).unwrap_or_default();
        Ok((message.subject == subject.name).then(|| Message {
            seq: message.seq,
            data: decoded(message.data),
            headers: decoded(message.hdrs),
        }))
    }

    fn send(
        &self,
        subject: &Subject,
        headers: Option<HeaderMap>,
        payload: Bytes,
    ) -> Result<Reply<Stored>> {
        let Subject { stream, name } = subject;
        self.call(&Call { stream, subject: name.clone(), headers, payload, first_try: FIRST_TRY })
    }

    fn api<T: DeserializeOwned>(
        &self,
        verb: &str,
        stream: &str,
        request: &Value,
        first_try: Duration,
    ) -> Result<Answer<T>> {
        let (subject, payload) =
            (format!("$JS.API.STREAM.{verb}.{stream}"), request.to_string().into());
        Ok(self.call(&Call { stream, subject, headers: None, payload, first_try })?.answer)
    }
}
