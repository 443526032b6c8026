//! Which parts of a file, or of a value with a structure, are its secrets.
//!
//! The user has said that secrets are in there, so less is asked of a name or a value than in
//! output. Settings such as a region or a host are still left out: they would ruin the log.

use std::collections::BTreeSet;
use std::slice;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::lines::{self, FileLine};
use super::tree::Node;
use super::{MAX_LEN, MIN_LEN, secrets_within};
use crate::{find, shape};

/// How deep a document may lie in the values of others, as a `.env` file does in a Secret.
const MAX_NESTING: u8 = 3;
/// The last words of names under which everything is secret.
const GROUPS: &str = "secrets passwords tokens keys credentials creds";
/// The last words of names that only describe a secret in such a group.
const LABELS: &str = "name id description comment type kind method mode provider version algorithm \
    expires ttl scope issuer path file host port region user username model";
const MIN_CHOSEN_LEN: usize = 8;

#[derive(Default)]
pub struct Parts {
    /// What the text gives as secrets. The user is told if one cannot be masked.
    pub stated: BTreeSet<Vec<u8>>,
    /// Other readings and pieces of those, such as the password of `user:password`.
    pub implied: BTreeSet<Vec<u8>>,
    /// The text is a key or has settings, and is not just one secret or a list.
    pub has_structure: bool,
    nesting: u8,
}

impl Parts {
    pub fn of(text: &[u8]) -> Parts {
        let mut parts = Parts::default();
        parts.has_structure = parts.add_text(text);
        parts
    }

    /// Says whether the text has a structure.
    fn add_text(&mut self, text: &[u8]) -> bool {
        let lines = lines::read(text);
        let documents =
            str::from_utf8(text).ok().and_then(|text| Node::parse(&without_remarks(text)));
        self.implied.extend(secrets_within(text));
        let Some(documents) = documents else { return self.add_lines(text, &lines) };
        for document in &documents {
            let items =
                if let Node::List(items) = document { items } else { slice::from_ref(document) };
            // A value with no name at all is a secret.
            items.iter().for_each(|item| self.add_node(item, !matches!(item, Node::Map(_))));
        }
        // The text may only happen to parse, as `password: !x7Kq2` does with a tag for its value.
        for line in &lines {
            if let FileLine::Setting { name, value, literal } = line
                && find::is_secret_name(name)
            {
                self.implied.insert(value.clone());
                self.implied.extend(lines::other_readings(literal));
            }
        }
        true
    }

    fn add_lines(&mut self, text: &[u8], lines: &[FileLine]) -> bool {
        let is_key = text.starts_with(b"-----");
        let has_settings = lines.iter().any(|line| matches!(line, FileLine::Setting { .. }));
        let mut in_group = false;
        for line in lines {
            match *line {
                FileLine::Remark => {}
                FileLine::Section(name) => in_group = is_group(name),
                FileLine::Setting { name, ref value, literal } => {
                    if is_secret(name, in_group) || is_random(value) || is_chosen(name, value) {
                        self.add_value(value);
                        self.implied.extend(lines::other_readings(literal));
                    }
                }
                FileLine::Bare(line) if is_key => {
                    self.stated.extend((line.len() >= MIN_LEN).then(|| shortened(line)));
                }
                FileLine::Bare(line) => {
                    let is_prose =
                        shape::looks_written(line) && !line.iter().any(u8::is_ascii_digit);
                    if !has_settings || !is_prose {
                        self.add_line(line);
                    }
                }
            }
        }
        is_key || has_settings
    }

    /// `in_secret` says that the names above the node make it a secret.
    fn add_node(&mut self, node: &Node, in_secret: bool) {
        match node {
            Node::Scalar(value) if in_secret || is_random(value.as_bytes()) => {
                self.add_value(value.as_bytes());
            }
            Node::Scalar(value) if value.contains("://") => {
                self.implied.extend(secrets_within(value.as_bytes()));
            }
            Node::Scalar(_) => {}
            Node::List(items) => items.iter().for_each(|item| self.add_node(item, in_secret)),
            Node::Map(entries) if node.get("kind") == Some("Secret") => {
                self.add_kubernetes_secret(entries);
            }
            Node::Map(entries) => {
                // `name: DB_PASSWORD` beside `value: …`
                let pair_name = node.get("value").and(node.get("name").or(node.get("key")));
                for (key, child) in entries {
                    let name = match pair_name {
                        Some(name) if key.eq_ignore_ascii_case("value") => name,
                        Some(name) if matches!(child, Node::Scalar(text) if text == name) => {
                            continue;
                        }
                        _ => key,
                    };
                    // Docker's `config.json` keeps `user:password` so.
                    if let ("auth", Node::Scalar(login)) = (name, child)
                        && let Ok(login) = STANDARD.decode(login)
                    {
                        self.implied.extend(password_of(&login).map(<[u8]>::to_vec));
                    }
                    let is_pair_in_secret = in_secret && pair_name.is_some() && name != key;
                    let name = name.as_bytes();
                    let is_password =
                        matches!(child, Node::Scalar(text) if is_chosen(name, text.as_bytes()));
                    self.add_node(
                        child,
                        is_pair_in_secret || is_password || is_secret(name, in_secret),
                    );
                }
            }
        }
    }

    fn add_kubernetes_secret(&mut self, entries: &[(String, Node)]) {
        for (key, node) in entries {
            let ("data" | "stringData", Node::Map(values)) = (key.as_str(), node) else { continue };
            for (_, value) in values {
                let Node::Scalar(value) = value else { continue };
                let unwrapped: String = value.split_whitespace().collect();
                match STANDARD.decode(unwrapped) {
                    Ok(decoded) if key == "data" => self.add_value(&decoded),
                    _ => self.add_value(value.as_bytes()),
                }
            }
        }
    }

    /// A value may be a file itself.
    fn add_value(&mut self, value: &[u8]) {
        let value = value.trim_ascii();
        let is_file = value.contains(&b'\n') || value.starts_with(b"{\"");
        if is_file && self.nesting < MAX_NESTING {
            self.nesting += 1;
            let count = self.stated.len();
            self.add_text(value);
            self.nesting -= 1;
            if self.stated.len() > count {
                return;
            }
        }
        if memchr::memmem::find(value, b"://").is_some() {
            self.implied.extend(secrets_within(value));
        }
        if !value.is_empty() {
            self.stated.insert(shortened(value));
            self.implied.extend(password_of(value).map(shortened));
        }
    }

    /// A line with no name is a secret, but may have more around it.
    fn add_line(&mut self, line: &[u8]) {
        self.stated.insert(shortened(line));
        let secret = lines::unquote(lines::without_comment(line));
        let fields = secret.split(|byte| b" \t,;=".contains(byte)).map(lines::unquote);
        let pieces = fields.filter(|field| is_random(field) || is_chosen(b"", field));
        let pieces = pieces.chain(password_of(secret));
        self.implied.extend(pieces.chain([secret]).map(shortened));
    }
}

/// Without the lines that people add to JSON, or paste with it: `//` comments and Markdown's fences.
fn without_remarks(text: &str) -> String {
    let is_remark =
        |line: &str| ["// ", "```"].iter().any(|start| line.trim_start().starts_with(start));
    text.split_inclusive('\n').filter(|line| !is_remark(line)).collect()
}

fn shortened(value: &[u8]) -> Vec<u8> {
    value[..value.len().min(MAX_LEN)].to_vec()
}

fn is_group(name: &[u8]) -> bool {
    let is_count = shape::words(name).any(|word| shape::is_one_of(word, "max min num total"));
    !is_count && shape::words(name).last().is_some_and(|word| shape::is_one_of(word, GROUPS))
}

fn is_secret(name: &[u8], in_secret: bool) -> bool {
    find::hints_at_secret(name) || is_group(name) || (in_secret && !is_label(name))
}

fn is_label(name: &[u8]) -> bool {
    shape::words(name).last().is_some_and(|word| shape::is_one_of(word, LABELS))
}

/// Whether a value is spelled as people make up passwords, and as hosts, regions and paths are not.
fn is_chosen(name: &[u8], value: &[u8]) -> bool {
    let has_digit = value.iter().any(u8::is_ascii_digit);
    let has_symbol = value.iter().any(|byte| b"!#$%^&*\"".contains(byte));
    let kinds = [has_digit, has_symbol, shape::has_both_cases(value)];
    value.len() >= MIN_CHOSEN_LEN
        && kinds.into_iter().filter(|&is_there| is_there).count() >= 2
        && !value.iter().any(|byte| b" \n/:.{".contains(byte))
        && !is_label(name)
}

fn is_random(value: &[u8]) -> bool {
    value.len() >= 16 && shape::looks_random(value) && !value.contains(&b' ')
}

/// The password of `user:password`, or of `.pgpass`'s `host:port:database:user:password`.
fn password_of(login: &[u8]) -> Option<&[u8]> {
    let (user, rest) = login.split_at(memchr::memchr(b':', login)?);
    let rest = &rest[1..];
    let is_user_byte = |&byte: &u8| byte > b' ' && !b"\"'{=".contains(&byte);
    if !user.iter().all(is_user_byte) || rest.starts_with(b"//") || rest.starts_with(b" ") {
        return None;
    }
    let fields: Vec<_> = rest.splitn(4, |&byte| byte == b':').collect();
    Some(match fields[..] {
        [port, _, _, password] if port == b"*" || port.iter().all(u8::is_ascii_digit) => password,
        _ => rest,
    })
}
