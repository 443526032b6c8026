//! Streams chosen by names, globs and labels, for `logs`, `ls` and `rm`.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use tailspool_journal::{Glob, StreamName};
use tailspool_query::{Error, Status};
use tailspool_streams::Streams;

#[derive(Clone, Debug)]
pub enum NameOrGlob {
    Name(StreamName),
    Glob(Glob),
}

impl FromStr for NameOrGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains(['*', '?']) {
            return text.parse().map(Self::Glob);
        }
        text.parse::<StreamName>().map(Self::Name).map_err(|error| error.to_string())
    }
}

impl fmt::Display for NameOrGlob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Glob(glob) => glob.fmt(f),
        }
    }
}

/// The streams that match one of the patterns, if there are any, and have all of the labels.
pub struct Choice<'a> {
    pub patterns: &'a [NameOrGlob],
    pub labels: &'a [(String, String)],
}

impl Choice<'_> {
    /// Those that are named outright, whether or not they exist.
    pub fn names(&self) -> impl Iterator<Item = &StreamName> {
        self.patterns.iter().filter_map(|pattern| match pattern {
            NameOrGlob::Name(name) => Some(name),
            NameOrGlob::Glob(_) => None,
        })
    }

    /// Whether the names say it all, so that nothing need be listed.
    pub fn is_by_name(&self) -> bool {
        self.labels.is_empty() && self.names().count() == self.patterns.len()
    }

    pub fn is_named(&self, status: &Status) -> bool {
        self.names().any(|name| name.as_str() == status.name)
    }

    /// In order of name. One that cannot be read is an error in its place.
    pub fn statuses(&self, streams: &dyn Streams) -> Result<Vec<tailspool_query::Result<Status>>> {
        let globs = self.patterns.iter().filter_map(|pattern| pattern.to_string().parse().ok());
        Ok(streams.statuses(&Vec::from_iter(globs), self.labels)?)
    }

    /// The same without Tailspool's own streams, such as the audit trail, unless they are named.
    pub fn user_statuses(
        &self,
        streams: &dyn Streams,
    ) -> Result<Vec<tailspool_query::Result<Status>>> {
        let is_ours = |status: &Status| {
            status.name.parse().is_ok_and(|name: StreamName| name.is_reserved())
                && !self.is_named(status)
        };
        let mut statuses = self.statuses(streams)?;
        statuses.retain(|status| !status.as_ref().is_ok_and(is_ours));
        Ok(statuses)
    }

    /// Why each stream that is named and not among those `chosen` is not there, unless it only lacks a label.
    pub fn absent(&self, streams: &dyn Streams, chosen: &[Status]) -> Vec<Error> {
        let left = self.names().filter(|name| !chosen.iter().any(|it| it.name == name.as_str()));
        left.filter_map(|name| streams.status(name).err()).filter(Error::is_not_found).collect()
    }

    /// For when it has chosen none.
    pub fn no_match(&self) -> String {
        let patterns = Vec::from_iter(self.patterns.iter().map(ToString::to_string)).join(" or ");
        let labels = self.labels.iter().map(|(key, value)| format!("{key}={value}"));
        match (&*patterns, &*Vec::from_iter(labels).join(" and ")) {
            (_, "") => format!("no stream matches {patterns}"),
            ("", labels) => format!("no stream has {labels}"),
            (_, labels) => format!("no stream matches {patterns} and has {labels}"),
        }
    }
}
