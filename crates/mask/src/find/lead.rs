//! A secret's name in its line: what the text before it, and its own spelling, say of its role.

use super::lines::is_margin;
use super::names::{NameClass, Strictness};
use crate::text::{Quote, Scan, Text};
use crate::{marker, shape};

pub struct Name<'a> {
    pub text: &'a [u8],
    /// What stands before it on its line.
    pub lead: &'a [u8],
    pub quote: Option<Quote>,
    pub class: NameClass,
}

impl Name<'_> {
    /// Whether the name takes a user and a password, as `auth=` and `BasicAuth(` do.
    pub fn is_login(&self) -> bool {
        self.text == b"auth" || self.text.ends_with(b"BasicAuth")
    }

    /// Whether a call of this name is given the secret, as `setPassword(` and `.apiKey(` are.
    pub fn is_setter(&self) -> bool {
        let method = self.text.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        let mut words = shape::words(method);
        let first = words.next().unwrap_or_default();
        let is_noun = || shape::is_one_of(first, "password passphrase api access client bearer");
        shape::is_one_of(first, "set with") || (method.len() < self.text.len() && is_noun())
    }

    /// Whether the name is an opening tag's, or is given in its `name` or `key` attribute.
    pub fn names_element(&self) -> bool {
        self.lead.contains(&b'<')
            && !self.lead.ends_with(b"/")
            && (self.quote.is_none() || self.is_half_of_pair())
    }

    /// The line's margin, if only words such as `const` stand between it and the name.
    pub fn margin_of_declaration(&self) -> Option<&[u8]> {
        let mut lead = self.own_lead();
        while let Some(rest) = lead.strip_suffix(b" ") {
            let len = rest.iter().rev().take_while(|byte| byte.is_ascii_lowercase()).count();
            let (before, word) = rest.split_at(rest.len() - len);
            if !shape::is_one_of(word, "export const let var val final static private readonly") {
                break;
            }
            lead = before;
        }
        is_margin(lead).then_some(lead)
    }

    /// Whether a marker stands earlier in the line.
    pub fn follows_marker(&self) -> bool {
        self.own_lead().starts_with(marker::OPENING)
    }

    pub fn is_flag(&self) -> bool {
        self.text.starts_with(b"-")
            && !self.text.starts_with(b"--no-")
            && !self.text.starts_with(b"--ask-")
    }

    /// Whether only indentation, a list's or diff's mark, a number, a time or `export` comes first.
    pub fn starts_line(&self) -> bool {
        let lead = self.own_lead();
        is_margin(lead.strip_suffix(b"export ").unwrap_or(lead))
    }

    /// The lead within the string that holds this line, if a string opens in it.
    pub fn own_lead(&self) -> &[u8] {
        let lead = &self.lead[..self.lead.len().saturating_sub(self.quote.map_or(0, Quote::width))];
        let opens_string = |at: usize| {
            let before = lead[..at].iter().rev().find(|byte| !b" \\b".contains(byte));
            before.is_some_and(|byte| b":=,[(".contains(byte))
        };
        match memchr::memrchr2(b'"', b'\'', lead) {
            Some(at) if opens_string(at) => &lead[at + 1..],
            _ => lead,
        }
    }

    /// Whether the name, or the string that it ends, is the first branch of `a ? b : c`.
    pub fn is_branch(&self) -> bool {
        let opening = self.quote.and_then(|quote| memchr::memrchr(quote.mark, self.lead));
        let lead = &self.lead[..opening.unwrap_or(self.lead.len())];
        let slashes = lead.iter().rev().take_while(|&&byte| byte == b'\\').count();
        lead[..lead.len() - slashes].ends_with(b"? ")
    }

    /// The word of a sentence that stands just before the name.
    pub fn previous_word(&self) -> Option<&[u8]> {
        let lead = self.lead.strip_suffix(b" ")?;
        let len = lead.iter().rev().take_while(|byte| byte.is_ascii_alphabetic()).count();
        (len > 0).then(|| &lead[lead.len() - len..])
    }

    pub fn is_parameter(&self, text: &Text, end: usize) -> Scan<bool> {
        let in_query = ["?", "&", "&amp;", "\\u0026", "%26", "%3F"]
            .iter()
            .any(|mark| self.lead.ends_with(mark.as_bytes()));
        let stands_alone =
            self.text == b"Signature" || self.text.to_ascii_lowercase().ends_with(b"id");
        if !in_query && !stands_alone {
            return Ok(false);
        }
        let (joint, value) = text.decoded(end)?;
        text.hold_from(value);
        // A script's `sid='…'` is more often the id of a record.
        let is_variable =
            joint == b'=' && self.text == b"sid" && !in_query && text.quote(value)?.is_some();
        Ok(joint == b'=' && !is_variable)
    }

    /// Whether the name is itself a value, as in `name: DB_PASSWORD`.
    pub fn is_half_of_pair(&self) -> bool {
        let label = self.lead.rsplit(|&byte| byte == b' ').nth(1).unwrap_or_default();
        if label == b"--name" || (label.ends_with(b"variable") && self.quote.is_some()) {
            return self.class.strictness <= Strictness::Mixed && !self.follows_marker();
        }
        let key = self
            .lead
            .iter()
            .rposition(|byte| matches!(byte, b':' | b'='))
            .map(|at| self.lead.split_at(at));
        key.is_some_and(|(key, rest)| {
            let key = &key[key.len().saturating_sub(12)..];
            if key.contains(&b']') {
                return false;
            }
            let key = shape::words(key).last().unwrap_or_default();
            self.class.strictness <= Strictness::Random
                && shape::is_one_of(key, "name key")
                && (rest.contains(&b'/') || !rest.iter().any(u8::is_ascii_alphanumeric))
        })
    }
}
