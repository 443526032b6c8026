//! Values that only a space joins to their name: arguments, directives, tables and sentences.

use super::assignments::value_of;
use super::judge::{self, Form};
use super::lead::Name;
use super::lines::is_margin;
use super::names::{self, NameClass, SecretKind, Strictness};
use super::values::Setting;
use super::{Outcome, markup, tokens};
use crate::shape;
use crate::text::{Scan, Text};

const MAX_OWNER_LEN: usize = 80;
/// What errors and manuals say of a flag.
const VERBS: &str = "requires needs expects takes accepts overrides sets specifies must cannot can \
    should may does instead argument parameter";

/// Whether the table's cell that starts at `at` holds several words.
fn opens_phrase(text: &Text, at: usize) -> Scan<bool> {
    let end = text.skip(text.skip_blanks(at)?, |byte| byte > b' ' && byte != b'\\')?;
    let is_followed = || {
        let next = text.at(text.skip_blanks(end)?)?;
        Ok(next.is_ascii_alphabetic() || next == b'(')
    };
    text.unless_hidden(is_followed, true)
}

impl Name<'_> {
    pub fn after_space(&self, text: &Text, at: usize) -> Scan<Outcome> {
        let argument = |at| {
            value_of(
                text,
                at,
                &Setting { name: self.text, ..Setting::new(Form::Argument, self.class) },
            )
        };
        if markup::opens_tag(self.lead) {
            let end = text.skip(at, |byte| !matches!(byte, b'>' | b'<'))?;
            if markup::are_attributes(text.slice(at, end)) && text.at(end)? == b'>' {
                return markup::element(text, end + 1, self.class);
            }
        }
        // One of several, as in `Unseal Key 1: …`.
        if text.at(at)?.is_ascii_digit() && text.has(at + 1, b": ")? && !names::is_vague(self.text)
        {
            let class = self.class.with_strictness(Strictness::Random);
            return Name { class, ..*self }.after_colon(text, at + 2);
        }
        let lead = self.own_lead();
        let last_word =
            lead.trim_ascii_end().rsplit(|byte| b" \t+".contains(byte)).next().unwrap_or_default();
        if self.is_flag() && self.quote.is_none() {
            let is_mention = shape::is_one_of(last_word, "the and or option flag");
            let is_mention = is_mention || self.opens_sentence(text, at)?;
            return if is_mention { Ok(Outcome::NOTHING) } else { argument(at) };
        }
        // `pass` and `pwd` are also a verb and a command.
        let is_password = self.class == NameClass::PASSWORD && !names::is_vague(self.text);
        let is_netrc = self.text == b"password"
            && self.lead.last().is_some_and(u8::is_ascii_whitespace)
            && self
                .lead
                .trim_ascii_end()
                .rsplit(u8::is_ascii_whitespace)
                .nth(1)
                .is_some_and(|word| word == b"login" || word == b"machine");
        let is_setting =
            matches!(last_word, b"ENV" | b"setenv" | b"setx" | b"set" | b"-x" | b"-gx")
                && (names::is_shouted(self.text)
                    || self.text.iter().any(|byte| b"_.".contains(byte)));
        if is_netrc || (is_setting && (is_password || names::is_shouted(self.text))) {
            return argument(at);
        }
        if is_setting {
            return self.loose(text, at);
        }
        if names::is_vague(self.text) {
            return Ok(Outcome::NOTHING);
        }
        if text.quote(at)?.is_some() && self.quote.is_none() {
            let is_sql = is_password
                && (self.text == b"PASSWORD" || last_word.eq_ignore_ascii_case(b"with"));
            return self.quoted(text, at, if is_sql { Strictness::Any } else { Strictness::Mixed });
        }
        for link in [&b"string = "[..], b"<- "] {
            if text.has(at, link)? {
                return self.quoted(text, at + link.len(), Strictness::Any);
            }
        }
        for link in [&b"for "[..], b"is generated for "] {
            if text.has(at, link)? {
                let strictness = if is_password { Strictness::Mixed } else { Strictness::Random };
                let name = Name { class: self.class.with_strictness(strictness), ..*self };
                return name.after_owner(text, at + link.len());
            }
        }
        if let found @ Outcome { span: Some(_), .. } = self.fallback(text, at)? {
            return Ok(found);
        }
        text.hold_from(at);
        // Elsewhere the bar is a pipe or a template's filter.
        let is_row = is_margin(lead) || lead.contains(&b'|') && !shape::contains(lead, "{{");
        let is_union = self.quote.is_some_and(|quote| quote.mark != b'`');
        if text.at(at)? == b'|' && (!is_row || is_union || opens_phrase(text, at + 1)?) {
            return Ok(Outcome::NOTHING);
        }
        if text.has(at, b"| ")? && self.fills_cell(text, at + 2)? {
            return argument(at + 2);
        }
        for link in [&b"is "[..], b"is: ", b"set to ", b"| ", "│ ".as_bytes(), b"-> "] {
            if text.has(at, link)? {
                return self.loose(text, at + link.len());
            }
        }
        // A line of just a name and a word, as in `.netrc` and `redis.conf`.
        if is_password
            && self.quote.is_none()
            && is_margin(lead)
            && !self.text.iter().any(u8::is_ascii_uppercase)
        {
            let end = text.skip(at, |byte| byte > b' ' && !matches!(byte, b'\\' | b'"'))?;
            if (text.line_break(end)?.is_some() || text.at(end)? == b'"')
                && text.at(end - 1)? != b'.'
            {
                // As in `describe("password rules", …)`.
                let is_title = self.lead.ends_with(b"(\"") || self.lead.ends_with(b"(\\\"");
                return if is_title { self.loose(text, at) } else { argument(at) };
            }
        }
        if self.class.kind > SecretKind::Secret || self.class.strictness == Strictness::Opaque {
            return Ok(Outcome::NOTHING);
        }
        let end = tokens::read_body(text, at, "-_+/=.!@#$*", Text::is_far)?;
        let word = text.slice(at, end);
        let strictness = if is_password { Strictness::Mixed } else { Strictness::Random };
        if word.len() < 7
            || !judge::meets(word, strictness)
            || (!is_password && shape::is_hex(word) && word.contains(&b'-'))
        {
            return Ok(Outcome::NOTHING);
        }
        value_of(text, at, &Setting::new(Form::Argument, self.class.with_strictness(strictness)))
    }

    /// Whether the flag is what a sentence speaks of, as in `--api-key requires a value`.
    fn opens_sentence(&self, text: &Text, at: usize) -> Scan<bool> {
        let end = text.skip(at, |byte| byte.is_ascii_lowercase())?;
        let word = text.slice(at, end);
        if word.is_empty() || text.at(end)? != b' ' {
            return Ok(false);
        }
        if shape::is_one_of(word, VERBS) {
            return Ok(true);
        }
        // People choose a word for a password, but a token is issued.
        let is_word = word.len() < 12 && shape::looks_written(word) && !judge::is_famous(word);
        Ok(self.class.kind == SecretKind::Secret
            && is_word
            && text.unless_hidden(|| Ok(text.at(end + 1)? != b'-'), true)?)
    }

    /// The value of `Password for the admin user: …`, from the owner's start.
    fn after_owner(&self, text: &Text, mut at: usize) -> Scan<Outcome> {
        text.hold_nothing();
        let limit = at + MAX_OWNER_LEN;
        while at < limit && text.line_break(at)?.is_none() && text.at(at)? != b'"' {
            at += 1;
            if text.at(at - 1)? != b':' {
                continue;
            }
            if text.at(at)? == b' ' {
                return self.loose(text, at);
            }
            if text.line_break(at)?.is_some() && self.starts_line() {
                return Ok(self.next_line(at, self.own_lead().len()));
            }
        }
        Ok(Outcome::NOTHING)
    }

    /// The default of `API_KEY || "…"`.
    pub fn fallback(&self, text: &Text, at: usize) -> Scan<Outcome> {
        for link in [&b"|| "[..], b"?? ", b"||= ", b"??= ", b"or "] {
            // In prose, another name follows `or`.
            if text.has(at, link)? && (link != b"or " || self.quote.is_some()) {
                return self.quoted(text, at + link.len(), Strictness::Mixed);
            }
        }
        Ok(Outcome::NOTHING)
    }

    /// A value that only a sentence or a table ties to the name.
    pub fn loose(&self, text: &Text, at: usize) -> Scan<Outcome> {
        text.hold_nothing();
        let setting = Setting::new(Form::Argument, self.class.with_strictness(Strictness::Mixed));
        value_of(text, text.skip_blanks(at)?, &setting)
    }

    /// Whether a weak password fills the table's cell or the string at `at`. Beside a name that
    /// could be a column's or a field's, only a number counts, since a word may be the next name.
    pub fn fills_cell(&self, text: &Text, at: usize) -> Scan<bool> {
        let end = text.skip(at, |byte| byte.is_ascii_alphanumeric())?;
        let word = text.slice(at, end);
        let is_setting = names::is_shouted(self.text) || self.text.contains(&b'.');
        Ok(self.class == NameClass::PASSWORD
            && !names::is_vague(self.text)
            && word.len() >= 8
            && (word.iter().all(u8::is_ascii_digit)
                || (is_setting && word.iter().all(u8::is_ascii_lowercase)))
            && (text.quote(end)?.is_some() || text.has(end, b" |")?))
    }
}
