//! Globs, as a shell reads them, and the walk that finds the logs they name.
//!
//! Directories come out canonical, so that a log is the same however its pattern was spelt.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::listing::{Listing, Listings};
use super::names;
use crate::{Error, Result};

const AS_A_SHELL: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

#[derive(Clone)]
pub struct Pattern {
    pub(super) text: PathBuf,
    /// The directories before the first wildcard.
    root: PathBuf,
    dirs: Vec<Part>,
    name: Arc<Part>,
}

/// One component of a pattern.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Part {
    text: OsString,
    wildcard: Option<glob::Pattern>,
}

/// What the patterns name at one moment.
#[derive(Default)]
pub(super) struct Found {
    /// By the live file's path, which need not exist.
    pub logs: BTreeMap<OsString, MatchedLog>,
    /// Where a change can make that differ.
    pub dirs: BTreeSet<PathBuf>,
    pub problems: Vec<String>,
}

#[derive(Default)]
pub(super) struct MatchedLog {
    /// Its path from the first wildcard on.
    pub title: PathBuf,
    pub patterns: Vec<Arc<Part>>,
    /// The files that match, as opposed to those that were only rotated from a name that does.
    pub files: Vec<PathBuf>,
    pub is_link: bool,
}

impl Part {
    /// A name that the shell has expanded may hold wildcards itself.
    pub fn matches(&self, name: &OsStr) -> bool {
        let fits = |glob: &glob::Pattern| glob.matches_with(&name.to_string_lossy(), AS_A_SHELL);
        name == self.text || self.wildcard.as_ref().is_some_and(fits)
    }
}

impl Pattern {
    pub fn new(text: &Path) -> Result<Self> {
        // The quotes that keep a shell from the wildcards keep it from the tilde too.
        let at_home = text.strip_prefix("~").ok().zip(std::env::home_dir());
        let text = &at_home.map_or(text.to_owned(), |(rest, home)| home.join(rest));
        let wrong = |why: &str| Error::Usage(format!("{} {why}", text.display()));
        if text.is_dir() || text.as_os_str().as_bytes().ends_with(b"/") {
            let advice = format!("to collect its files, give '{}'", text.join("*").display());
            return Err(wrong(&format!("is a directory; {advice}")));
        }
        if fs::metadata(text).is_ok_and(|found| !found.is_file()) {
            return Err(wrong("is not a regular file; pipe it to `tailspool record` instead"));
        }
        if text.as_os_str().is_empty() {
            return Err(Error::Usage("a glob is empty; write it like 'logs/*.log'".into()));
        }
        let (mut root, mut parts) = (PathBuf::new(), Vec::new());
        let absolute = std::path::absolute(text)?;
        for component in &absolute {
            let lossy = component.to_string_lossy();
            let is_wild = lossy.contains(['*', '?', '[']);
            // The working directory's own name is no pattern.
            if parts.is_empty() && (!is_wild || root.join(component).exists()) {
                root.push(component);
                continue;
            }
            let wildcard = is_wild.then(|| glob::Pattern::new(&lossy)).transpose();
            let wildcard = wildcard.map_err(|error| {
                wrong(&format!("is not a glob: {}; write a literal [ as [[]", error.msg))
            })?;
            parts.push(Part { text: component.to_owned(), wildcard });
        }
        let name = match parts.pop_if(|last| last.text != "**") {
            Some(name) => name,
            None if parts.is_empty() => {
                let text = root.file_name().unwrap_or_default().to_owned();
                root.pop();
                Part { text, wildcard: None }
            }
            None => Part { text: "*".into(), wildcard: glob::Pattern::new("*").ok() },
        };
        Ok(Self { text: text.to_owned(), root, dirs: parts, name: Arc::new(name) })
    }

    pub(super) fn is_literal(&self) -> bool {
        self.dirs.is_empty() && self.name.wildcard.is_none()
    }

    /// Its last component, if a log at this path could have been one of its own.
    pub(super) fn could_name(&self, live: &Path) -> Option<Arc<Part>> {
        let root = fs::canonicalize(&self.root).unwrap_or_else(|_| self.root.clone());
        let below = live.parent()?.strip_prefix(root).ok()?;
        let is_deep = self.dirs.iter().any(|part| part.text == "**");
        let fits = is_deep
            || below.iter().count() == self.dirs.len()
                && below.iter().zip(&self.dirs).all(|(name, part)| part.matches(name));
        (fits && self.name.matches(live.file_name()?)).then(|| self.name.clone())
    }

    /// Whether a follower of it reads this file.
    pub(crate) fn matches(&self, file: &Path) -> bool {
        fs::canonicalize(file).is_ok_and(|file| self.could_name(&file).is_some())
    }

    /// Adds what matches, outside `excluded`. Says whether anything did.
    pub(super) fn find(
        &self,
        listings: &mut Listings,
        excluded: Option<&Path>,
        found: &mut Found,
    ) -> bool {
        let mut walk = Walk { pattern: self, listings, excluded, found, matched: false };
        walk.follow(&self.root, Path::new(""), &self.dirs);
        walk.matched
    }
}

struct Walk<'a> {
    pattern: &'a Pattern,
    listings: &'a mut Listings,
    excluded: Option<&'a Path>,
    found: &'a mut Found,
    matched: bool,
}

impl Walk<'_> {
    /// Enters a directory that may be a link, or not exist yet.
    fn follow(&mut self, dir: &Path, title: &Path, parts: &[Part]) {
        match fs::canonicalize(dir) {
            Ok(dir) if dir.is_dir() => self.enter(&dir, title, parts),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                self.report(dir, &error);
            }
            _ => {
                let existing = dir.ancestors().find(|above| above.is_dir());
                self.found.dirs.extend(existing.and_then(|dir| fs::canonicalize(dir).ok()));
            }
        }
    }

    fn enter(&mut self, dir: &Path, title: &Path, parts: &[Part]) {
        if self.excluded.is_some_and(|excluded| dir.starts_with(excluded)) {
            return;
        }
        self.found.dirs.insert(dir.to_owned());
        let Some((part, rest)) = parts.split_first() else { return self.add_match(dir, title) };
        if part.wildcard.is_none() {
            return self.follow(&dir.join(&part.text), &title.join(&part.text), rest);
        }
        let is_deep = part.text == "**";
        if is_deep {
            self.enter(dir, title, rest);
        }
        for entry in &self.list(dir, part).entries {
            let (name, kind) = (&entry.name, entry.kind);
            if is_deep {
                // Links are not followed here, since they can make a loop.
                if kind.is_dir() && !name.as_bytes().starts_with(b".") {
                    self.enter(&dir.join(name), &title.join(name), parts);
                }
            } else if kind.is_dir() && part.matches(name) {
                self.enter(&dir.join(name), &title.join(name), rest);
            } else if kind.is_symlink() && part.matches(name) {
                self.follow(&dir.join(name), &title.join(name), rest);
            }
        }
    }

    fn add_match(&mut self, dir: &Path, title: &Path) {
        let part = &self.pattern.name;
        let listing = self.list(dir, part);
        let entries: Vec<_> = match part.wildcard {
            Some(_) => listing.entries.iter().collect(),
            None => listing.family(part.text.as_bytes()).collect(),
        };
        for entry in entries.into_iter().filter(|e| e.kind.is_file() || e.kind.is_symlink()) {
            let name = entry.name.as_bytes();
            let live = OsStr::from_bytes(names::live_name(name));
            let is_match = part.matches(&entry.name);
            if !is_match && (live == entry.name || !part.matches(live)) || names::is_draft(name) {
                continue;
            }
            let path = dir.join(&entry.name);
            if names::is_unreadably_compressed(name) {
                let path = path.display();
                self.found
                    .problems
                    .push(format!("{path} is skipped: gzip is the only supported compression"));
                continue;
            }
            self.matched = true;
            let new = || MatchedLog { title: title.join(live), ..MatchedLog::default() };
            let matched = self.found.logs.entry(dir.join(live).into()).or_insert_with(new);
            if !matched.patterns.contains(part) {
                matched.patterns.push(part.clone());
            }
            matched.is_link |= entry.kind.is_symlink() && live == entry.name;
            matched.files.extend(is_match.then_some(path));
        }
    }

    fn list(&mut self, dir: &Path, part: &Part) -> Arc<Listing> {
        let listed = match part.wildcard {
            Some(_) => self.listings.of(dir),
            None => self.listings.around(&dir.join(&part.text)),
        };
        listed.inspect_err(|error| self.report(dir, error)).unwrap_or_default()
    }

    fn report(&mut self, dir: &Path, error: &io::Error) {
        self.found.problems.push(format!("cannot list {}: {error}", dir.display()));
    }
}
