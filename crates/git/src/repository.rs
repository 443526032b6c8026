//! A repository's place and settings. They are read once, so a run cannot point us elsewhere.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::process::{GitProcess, command};

#[derive(Clone)]
pub(crate) struct Repository {
    program: PathBuf,
    /// Of the working tree, without symbolic links.
    pub root: PathBuf,
    /// In a linked worktree, its own.
    pub git_dir: PathBuf,
    /// Without credentials.
    pub remote: Option<String>,
    /// Otherwise the file system has no executable bit to go by.
    pub has_file_modes: bool,
    has_autocrlf: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Head {
    /// None before the first commit.
    pub commit: Option<String>,
    /// None when it is detached.
    pub branch: Option<String>,
}

impl Repository {
    /// The one whose working tree holds `dir`.
    pub fn find(program: &Path, dir: &Path, deadline: Instant) -> io::Result<Self> {
        let path_of = |option| {
            let process =
                GitProcess::start(command(program, dir), ["rev-parse", option], deadline)?;
            PathBuf::from(OsString::from_vec(process.answer()?)).canonicalize()
        };
        let mut repository = Self {
            program: program.into(),
            root: path_of("--show-toplevel")?,
            git_dir: path_of("--absolute-git-dir")?,
            remote: None,
            has_file_modes: true,
            has_autocrlf: false,
        };
        let keys = r"^(core\.(filemode|autocrlf)|remote\.origin\.url)$";
        let config = repository.ask(&["config", "-z", "--get-regexp", keys], deadline)?;
        for (key, value) in config.split('\0').filter_map(|entry| entry.split_once('\n')) {
            let is_on = !["false", "no", "off", "0", ""].contains(&&*value.to_ascii_lowercase());
            match key {
                "core.filemode" => repository.has_file_modes = is_on,
                "core.autocrlf" => repository.has_autocrlf = is_on,
                _ => repository.remote = without_credentials(value),
            }
        }
        Ok(repository)
    }

    /// A submodule, or any other repository in this one's working tree.
    pub fn nested(&self, path: &Path, deadline: Instant) -> io::Result<Self> {
        let root = self.root.join(path);
        let nested = Self::find(&self.program, &root, deadline)?;
        if nested.root == root { Ok(nested) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    pub fn start(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        deadline: Instant,
    ) -> io::Result<GitProcess> {
        let mut command = command(&self.program, &self.root);
        command.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.root);
        GitProcess::start(command, args, deadline)
    }

    /// For a short answer.
    pub fn ask(&self, args: &[impl AsRef<OsStr>], deadline: Instant) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.start(args, deadline)?.answer()?).into())
    }

    pub fn head(&self, deadline: Instant) -> io::Result<Head> {
        let commit = self.ask(&["rev-parse", "--quiet", "--verify", "HEAD"], deadline)?;
        let reference = self.ask(&["symbolic-ref", "--quiet", "HEAD"], deadline)?;
        Ok(Head {
            commit: is_object_id(&commit).then_some(commit),
            branch: reference.strip_prefix("refs/heads/").map(Into::into),
        })
    }

    /// The id that a working file would have as it stands.
    pub fn hash(&self, path: &Path, deadline: Instant) -> io::Result<String> {
        let args = ["hash-object", "--no-filters", "--"].map(OsStr::new);
        self.ask(&[&args[..], &[path.as_os_str()]].concat(), deadline)
    }

    /// Whether Git stores this file's CRLF as LF.
    pub fn converts_line_ends(&self, path: &Path, deadline: Instant) -> io::Result<bool> {
        let args = ["check-attr", "-z", "text", "eol", "--"].map(OsStr::new);
        let answer = self.ask(&[&args[..], &[path.as_os_str()]].concat(), deadline)?;
        let mut values = answer.split('\0').skip(2).step_by(3);
        Ok(match (values.next(), values.next()) {
            (Some("unset"), _) => false,
            (Some("unspecified"), Some("unspecified")) => self.has_autocrlf,
            _ => true,
        })
    }
}

/// Only such a word is ever passed back to git, which could take another for an option.
pub(crate) fn is_object_id(word: &str) -> bool {
    matches!(word.len(), 40 | 64) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Without a user, a password or a query. None for a helper's address, which may be a whole command.
pub(crate) fn without_credentials(url: &str) -> Option<String> {
    let is_scheme = |&end: &usize| !url[..end].contains([':', '@', '?', '#']);
    let (scheme, rest) = url.split_at(url.find("://").filter(is_scheme).map_or(0, |end| end + 3));
    // The last, since a careless password holds any character.
    let rest = rest.rsplit('@').next()?.split(['?', '#']).next()?;
    let is_plain = !url.contains("::") && !url.contains(char::is_whitespace);
    let has_at_in_query = url.split_once('?').is_some_and(|(_, query)| query.contains('@'));
    (is_plain && !has_at_in_query && !rest.is_empty()).then(|| format!("{scheme}{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_keeps_only_its_place() {
        for (url, kept) in [
            ("https://example.com/a/b.git", Some("https://example.com/a/b.git")),
            ("https://token@example.com/b", Some("https://example.com/b")),
            ("https://me:p@s/s#@example.com/b", Some("https://example.com/b")),
            ("https://example.com/b?key=1", Some("https://example.com/b")),
            ("https://example.com/b?key=a@b", None),
            ("git@example.com:a/b.git", Some("example.com:a/b.git")),
            ("me@example.com:b?key=1&next=https://a", Some("example.com:b")),
            ("../upstream", Some("../upstream")),
            ("ext::fetch --key 1", None),
        ] {
            assert_eq!(without_credentials(url).as_deref(), kept, "{url}");
        }
    }
}
