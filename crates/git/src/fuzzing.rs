//! What must hold of anything that Git prints or a repository holds, for the fuzzer.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Instant;

use tailspool_mask::Rules;

use crate::changes::Change;
use crate::commits::makes_commit;
use crate::limits::TIMEOUT;
use crate::repository::{is_object_id, without_credentials};
use crate::scan::IndexEntry;
use crate::start::HeadMove;
use crate::worktree::{Content, FileKind, Version};

/// NULs part the bytes into an entry of the index, or into a path and two versions of its file.
pub fn check(bytes: &[u8]) {
    let mut fields = bytes.split(|&byte| byte == 0);
    let [first, second, third] = [(); 3].map(|()| fields.next().unwrap_or_default());
    let text = String::from_utf8_lossy(first);
    // Only an object's id is ever passed back to Git.
    assert!(IndexEntry::parse(first, second, true).is_none_or(|it| is_object_id(&it.stored.id)));
    if let Some(HeadMove { from, to, message }) = HeadMove::parse(&text) {
        assert!(from.iter().chain(&to).all(|id| is_object_id(id)));
        makes_commit(&message);
    }
    if let Some(remote) = without_credentials(&text) {
        assert!(!remote.contains(['@', '?']), "{remote}");
    }
    check_patch(first, second, third);
}

/// Whatever the path and the texts, the patch has one header, and adds as many lines as the file grew.
fn check_patch(path: &[u8], old: &[u8], new: &[u8]) {
    let version = |text: &[u8]| {
        Some(Version { kind: FileKind::Regular, content: Content::Bytes(text.into()) })
    };
    let path = OsStr::from_bytes(path).into();
    let change = Change { path, from: None, old: version(old), new: version(new) };
    let deadline = Instant::now() + TIMEOUT;
    let lines = |text: &[u8]| text.split_inclusive(|&byte| byte == b'\n').count() as u64;
    if let Some((added, removed)) = change.count(deadline) {
        assert_eq!(lines(old) + added, lines(new) + removed);
    }
    if let Some(patch) = change.patch(&Rules::none(), deadline) {
        let starting =
            |start| patch.split('\n').filter(|line| line.starts_with(start)).count() as u64;
        assert_eq!(starting("diff --git "), 1, "{patch}");
        assert_eq!(lines(old) + starting("+"), lines(new) + starting("-"), "{patch}");
    }
}
