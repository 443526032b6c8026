//! A session with its subagents: the name and the labels of its stream, and the copy into that.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use tailspool_journal::{Labels, StreamName};
use tailspool_mask::Rules;
use tailspool_parse::json::Json;

use super::runs::Runs;
use crate::sessions::copy::{Copying, Storing, Target};
use crate::sessions::inventory::Session;
use crate::sessions::lines::{Filter, Reading, line_id};
use crate::sessions::transcript;
use crate::{Environment, Error, Result};

const MAX_PROJECT_CHARS: usize = 24;
const SHORT_ID_CHARS: usize = 8;
/// Also ends a loop of parents.
const MAX_DEPTH: usize = 32;

pub(super) struct Group<'a> {
    pub stream: StreamName,
    labels: Labels,
    /// The session first.
    pub members: Vec<&'a Session>,
    /// The older sessions that start with the same message. This is a fork of one of them.
    elders: Vec<&'a Session>,
}

#[derive(Default)]
pub(super) struct Copied<'a> {
    pub done: Vec<&'a Session>,
    pub bytes: u64,
    /// A run has recorded it, or some of it.
    pub is_in_run: bool,
    /// A run is recording it now.
    pub is_left_to_run: bool,
    pub failure: Option<Error>,
}

/// The oldest first, so that a full store keeps the newest.
pub(super) fn by_session<'a>(sessions: &'a [Session], rules: &Rules) -> Vec<Group<'a>> {
    let parents: HashMap<_, _> = sessions
        .iter()
        .filter_map(|it| Some(((it.keeper.name, &*it.id), it.description.parent.as_deref()?)))
        .collect();
    let mut members: BTreeMap<_, Vec<&Session>> = BTreeMap::new();
    let mut by_origin: HashMap<_, Vec<&Session>> = HashMap::new();
    for session in sessions {
        let agent = session.keeper.name;
        let ancestors =
            std::iter::successors(Some(&*session.id), |id| parents.get(&(agent, *id)).copied());
        let root = ancestors.take(MAX_DEPTH).last().unwrap_or(&session.id);
        members.entry((agent, root)).or_default().push(session);
        if let Some(origin) = session.origin.filter(|_| !session.is_subagent()) {
            by_origin.entry((agent, origin)).or_default().push(session);
        }
    }
    let age = |session: &'a Session| (session.created, session.born, &session.source);
    let mut groups = Vec::new();
    for ((agent, id), mut members) in members {
        members.sort_by_key(|session| (session.is_subagent(), age(session)));
        let first = members[0];
        let kin = first.origin.and_then(|origin| by_origin.get(&(agent, origin)));
        let elders = kin.into_iter().flatten().copied().filter(|it| age(it) < age(first)).collect();
        let directory = first.description.directory.as_deref().map(Path::new);
        let project =
            directory.and_then(Path::file_name).map(|it| rules.mask_str(&it.to_string_lossy()));
        let stream = stream_name(agent, project.as_deref(), id);
        let labels = [
            ("agent", Some(agent.to_owned())),
            ("project", project),
            ("branch", first.description.branch.clone()),
        ];
        let labels = labels.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
        groups.push(Group { stream, labels: labels.collect(), members, elders });
    }
    groups.sort_by_key(|group| group.members[0].modified);
    groups
}

/// As `claude-shop-1331c0b5`.
fn stream_name(agent: &str, project: Option<&str>, id: &str) -> StreamName {
    let words = project.unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric());
    let mut project = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    project.truncate(MAX_PROJECT_CHARS);
    let plain: String = id.chars().filter(char::is_ascii_alphanumeric).collect();
    // Other ids start with their time, which sessions can share.
    let is_random_uuid = id.len() == 36 && id.as_bytes()[14] == b'4';
    let start = if is_random_uuid { 0 } else { plain.len().saturating_sub(SHORT_ID_CHARS) };
    let short = &plain[start..plain.len().min(start + SHORT_ID_CHARS)];
    let parts = [agent, project.trim_end_matches('-'), short];
    StreamName::derive(&Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join("-"))
}

impl<'a> Group<'a> {
    pub fn copy(&self, environment: &Environment, runs: &Runs) -> Copied<'a> {
        let mut copied = Copied::default();
        if self.members.iter().any(|session| runs.are_recording(session)) {
            copied.is_left_to_run = true;
            return copied;
        }
        let mut target = Target::new(environment, self.stream.clone(), self.labels.clone());
        for &session in &self.members {
            let filter = Filter { recorded: runs.spans_of(session), ..Filter::default() };
            copied.is_in_run |= !filter.recorded.is_empty();
            match self.copy_one(&mut target, session, filter) {
                Ok(bytes) => {
                    copied.bytes += bytes;
                    copied.done.push(session);
                }
                // Another collector has just stored the same lines.
                Err(
                    Error::Claimed { .. }
                    | Error::Store(tailspool_journal::Error::Overtaken { .. }),
                ) => {}
                Err(error) => copied.failure = copied.failure.or(Some(error)),
            }
        }
        copied
    }

    fn copy_one(&self, target: &mut Target, session: &Session, mut filter: Filter) -> Result<u64> {
        let mut copying = Copying::begin(target, session, Storing::WithOwnTimes)?;
        let cursor = &copying.checkpoint.cursor;
        let is_fork = !self.elders.is_empty() && !session.is_subagent();
        if is_fork && !cursor.is_past_copy {
            filter.copied = self.elders_lines();
        }
        let follows_run = filter.recorded.iter().any(|span| span.1 > cursor.latest);
        if copying.is_new || follows_run {
            let began_in_run = filter.recorded.iter().any(|span| span.holds(session.created));
            let is_resumed = began_in_run || !copying.is_new;
            copying.announce(is_resumed || is_fork || session.description.is_fork);
        }
        copying.finish(&Reading { session, filter: &filter, is_last: false })
    }

    fn elders_lines(&self) -> HashSet<u64> {
        let mut ids = HashSet::new();
        for elder in &self.elders {
            // What cannot be read there is kept here.
            let _ = transcript::scan(&elder.path, |line| {
                ids.extend(line_id(elder.keeper, Json::unchecked(line), Some(&elder.id)));
                true
            });
        }
        ids
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_the_project_and_the_random_end_of_the_id() {
        let name = |project, id| stream_name("a", project, id).to_string();
        assert_eq!(name(Some("shop"), "1331c0b5-0461-4e62-9e60-0dfd8339478d"), "a-shop-1331c0b5");
        assert_eq!(
            name(Some(".my app"), "01a2cbdc-f7c4-7da0-887f-321156368f57"),
            "a-my-app-56368f57"
        );
        assert_eq!(name(Some("日本"), "ses_d3422c7b7ffe0AGMGotgtrZTfe"), "a-tgtrZTfe");
        assert_eq!(name(None, "../é"), "a");
    }
}
