//! The trail of who saw, exported, deleted or was denied what: the stream `tailspool.audit`.
//!
//! An event is on disk before the deed that it tells of. Repeats are folded, so that nobody can
//! push the trail's past out of its budget by asking often.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailspool_intake::{Destination, Imported, Importer};
use tailspool_journal::{Kind, Level, Role, StreamName, WriterOptions, now};

use crate::access::Grant;
use crate::problem::{Code, Problem, Result};
use crate::service::Service;

const STREAM: &str = "tailspool.audit";
/// No subject can have this name.
const UNKNOWN: &str = "(unknown)";
/// The reason of the one event that is a warning.
const DENIED: &str = "denied";
const VIEW_TTL: Duration = Duration::from_secs(3600);
const MAX_VIEWS: usize = 100_000;
const DENIALS_WINDOW: Duration = Duration::from_secs(60);

type Fields = Vec<(String, String)>;
/// A subject, the event's reason, the stream or question, and whether with content.
type Seen = (String, &'static str, String, bool);
type Writer = Option<Importer>;

#[derive(Default)]
pub(crate) struct Audit {
    pub writer: Mutex<Writer>,
    views: Mutex<HashMap<Seen, Instant>>,
    denials: Mutex<HashMap<String, Denials>>,
}

struct Denials {
    /// When the subject's last event was recorded.
    recorded: Instant,
    unrecorded: u64,
    /// Of the latest.
    fields: Fields,
}

impl Service {
    /// Records a subject's first view of each stream, and the first after an hour.
    pub fn audit_views(&self, grant: &Grant, names: &[StreamName]) -> Result<()> {
        self.audit_once(grant, "view", "stream", names.iter().map(StreamName::as_str))
    }

    /// The same for a kind of question across runs. What was searched for may be a secret, and is not kept.
    pub fn audit_question(&self, grant: &Grant, kind: &str) -> Result<()> {
        self.audit_once(grant, "question", "kind", [kind].into_iter())
    }

    /// An event for each value of `field` that the subject has had none for within the hour.
    fn audit_once<'a>(
        &self,
        grant: &Grant,
        reason: &'static str,
        field: &str,
        values: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let key = |value: &str| (grant.subject.clone(), reason, value.into(), grant.sees_content());
        let is_new = |value: &&str| {
            self.audit.views.lock().get(&key(value)).is_none_or(|at| at.elapsed() >= VIEW_TTL)
        };
        let mut values = BTreeSet::from_iter(values.filter(is_new));
        if values.is_empty() {
            return Ok(());
        }
        let mut writer = self.audit.writer.lock();
        values.retain(is_new);
        let event = |&value: &&str| {
            let mut fields = fields_of(Some(grant), None);
            fields.push((field.into(), value.into()));
            fields.push(("withheld".into(), (!grant.sees_content()).to_string()));
            fields
        };
        if !values.is_empty() {
            self.write_audit(&mut writer, reason, &Vec::from_iter(values.iter().map(event)))?;
        }
        let mut views = self.audit.views.lock();
        // Forgetting only records a view again.
        if views.len() >= MAX_VIEWS {
            views.clear();
        }
        views.extend(values.iter().map(|value| (key(value), Instant::now())));
        Ok(())
    }

    pub fn audit(
        &self,
        reason: &str,
        grant: &Grant,
        name: Option<&StreamName>,
        more: &[(&str, &str)],
    ) -> Result<()> {
        let mut fields = fields_of(Some(grant), name);
        fields.extend(more.iter().map(|&(key, value)| (key.into(), value.into())));
        self.write_audit(&mut self.audit.writer.lock(), reason, &[fields])
    }

    /// Records or counts a refusal, and returns the answer: the refusal, unless that failed.
    pub fn deny(
        &self,
        grant: Option<&Grant>,
        name: Option<&StreamName>,
        refusal: Problem,
    ) -> Problem {
        let subject = grant.map_or(UNKNOWN, |grant| &grant.subject);
        let mut fields = fields_of(grant, name);
        fields.push(("code".into(), refusal.code.to_string()));
        let fold = |fields: &Fields| {
            let mut denials = self.audit.denials.lock();
            let earlier = denials.get_mut(subject)?;
            earlier.unrecorded += 1;
            earlier.fields.clone_from(fields);
            Some(())
        };
        if fold(&fields).is_some() {
            return refusal;
        }
        let mut writer = self.audit.writer.lock();
        if fold(&fields).is_none() {
            if let Err(failure) = self.write_audit(&mut writer, DENIED, &[counted(&fields, 1)]) {
                return failure;
            }
            let denials = Denials { recorded: Instant::now(), unrecorded: 0, fields };
            self.audit.denials.lock().insert(subject.into(), denials);
        }
        refusal
    }

    /// Records the counts whose minute is over, or `all`. One that fails is tried again.
    pub fn flush_denials(&self, all: bool) {
        let mut due = Vec::new();
        self.audit.denials.lock().retain(|subject, denials| {
            let is_due = all || denials.recorded.elapsed() >= DENIALS_WINDOW;
            if is_due && denials.unrecorded > 0 {
                let count = denials.unrecorded;
                due.push((subject.clone(), count, counted(&denials.fields, count)));
            }
            !is_due || denials.unrecorded > 0
        });
        for (subject, count, fields) in due {
            if let Err(failure) = self.write_audit(&mut self.audit.writer.lock(), DENIED, &[fields])
            {
                return self.report(&failure);
            }
            if let Some(denials) = self.audit.denials.lock().get_mut(&subject) {
                denials.recorded = Instant::now();
                denials.unrecorded = denials.unrecorded.saturating_sub(count);
            }
        }
    }

    fn write_audit(&self, writer: &mut Writer, reason: &str, events: &[Fields]) -> Result<()> {
        let mut write = || -> tailspool_journal::Result<()> {
            let mut importer = writer.take().map_or_else(|| self.open_audit(), Ok)?;
            for fields in events {
                let event = Imported {
                    kind: &Kind::Event { reason: reason.into() },
                    level: Some(if reason == DENIED { Level::Warn } else { Level::Info }),
                    fields,
                    ..Imported::line(now(), "audit", &[])
                };
                importer.push(&[event], |_| Vec::new())?;
            }
            importer.commit(Vec::new())?;
            importer.destination().sync()?;
            *writer = Some(importer);
            Ok(())
        };
        write().map_err(|error| Problem {
            cause: Some(format!("cannot write the audit trail: {error}")),
            ..Code::AuditFailed
                .because("the audit trail cannot be written, so the request was refused; try again")
        })
    }

    fn open_audit(&self) -> tailspool_journal::Result<Importer> {
        let limits = self.settings.audit_limits;
        let options = WriterOptions {
            role: Role::Guest,
            max_size: Some(limits.max_size),
            max_age: Some(limits.max_age),
            ..WriterOptions::default()
        };
        let rules = self.settings.rules.clone();
        Importer::new(Destination::open(self.store(), &STREAM.parse()?, options, rules)?, None)
    }
}

/// No key here is one whose value the masker would take for a secret.
fn fields_of(grant: Option<&Grant>, name: Option<&StreamName>) -> Fields {
    let fields = [
        ("subject", Some(grant.map_or(UNKNOWN, |grant| &grant.subject))),
        ("via", grant.map(|grant| &*grant.name)),
        ("stream", name.map(StreamName::as_str)),
    ];
    fields.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect()
}

fn counted(fields: &Fields, count: u64) -> Fields {
    fields.iter().cloned().chain([("count".into(), count.to_string())]).collect()
}
