//! Finds the value that belongs to a secret's name, in whichever syntax joins the two.

use super::judge::Form;
use super::lead::Name;
use super::lines::{self, MAX_BLOCK_LINES, OBJECT_REACH, PAIR_REACH};
use super::names::{self, MAX_NAME_LEN, NameClass, SecretKind, Strictness, is_name_byte};
use super::values::{self, Setting};
use super::{Context, Outcome, Probe, announced, headers, markup, urls};
use crate::shape::{self, is_word_byte};
use crate::text::{Quote, Scan, Text};

/// Words that make a verb of `pass`, besides plurals.
const BEFORE_VERB: &str =
    "all both they now still should must will to not also suite test lint build ci";

/// Whether what follows the name at `at` plainly gives it no value. Most names in prose, paths
/// and code end here.
#[inline]
pub fn is_hopeless(plain: &[u8], at: usize) -> bool {
    let rest = &plain[at + 2..];
    let Some(len) = names::name_len(rest) else { return rest.len() >= MAX_NAME_LEN };
    let (name, after) = rest.split_at(len);
    let opens_call = |value: &[u8]| {
        let len = value
            .iter()
            .take(MAX_NAME_LEN)
            .take_while(|&&byte| byte.is_ascii_lowercase() || b"_.".contains(&byte))
            .count();
        len >= 4
            && value.get(len) == Some(&b'(')
            && !matches!(value.get(len + 1), None | Some(b'"' | b'\'' | b'\\'))
    };
    match *after {
        [b':', b':', ..] => true,
        [b'"', b':', digit, ..] => digit.is_ascii_digit() && name.ends_with(b"kens"),
        [b' ', b'=', b' ', ref value @ ..] => opens_call(value),
        // A test's verdict, which dots lead up to.
        [b' ', b'.', b'.', b'.', b' ', next, ..] => next.is_ascii_alphabetic(),
        [b' ', next, ..] => matches!(next, b'[' | b'(' | b'{' | b'}'),
        [b'(', next, ..] => !matches!(next, b'"' | b'\'' | b'\\'),
        [b',', next, ..] => next != b'P' && next != b'V',
        [b'.'] | [b'.', b'.', ..] | [b'['] | [b'[', b']', ..] => false,
        [b'<'] | [b'<', b'/'] | [b'<', b'/', b'k' | b'K' | b'n' | b'N', ..] => false,
        [next, ..] => matches!(next, b'.' | b'/' | b')' | b';' | b'!' | b'}' | b'<' | b'['),
        [] => false,
    }
}

pub fn name(context: &Context, text: &Text, at: usize) -> Scan<Outcome> {
    let end = text.skip(at, is_name_byte)?;
    let before = text.before(at);
    let is_part = |byte: &&u8| is_name_byte(**byte) || **byte == b'.';
    let mut start = at - before.iter().rev().take(MAX_NAME_LEN).take_while(is_part).count();
    start += match text.before(start) {
        [.., b'\\'] if text.at(start)? == b'u' => 5,
        [.., b'\\'] => 1,
        [.., b'%'] if text.at(start)?.is_ascii_digit() => 2,
        _ => 0,
    };
    start += lines::context_origin_len(text.slice(start, at));
    let name = text.slice(start, end);
    let Some(class) = names::name_class_after(text.before(start), name) else {
        return Ok(Outcome::NOTHING);
    };
    if context.rules.patterns().allows(name) {
        return Ok(Outcome::NOTHING);
    }
    let mut name =
        Name { text: name, lead: text.line_before(start), quote: text.quote(end)?, class };
    // The mark of a diff's removed line makes no flag.
    if let [b'-', unmarked @ ..] = name.text
        && !unmarked.starts_with(b"-")
        && name.quote.is_none()
        && name.own_lead().is_empty()
    {
        name = Name { text: unmarked, lead: text.line_before(start + 1), ..name };
    }
    if class.kind == SecretKind::Parameter && !name.is_parameter(text, end)? {
        return Ok(Outcome::NOTHING);
    }
    let after = end + name.quote.map_or(0, Quote::width);
    let brackets = after + usize::from(text.has(after, b"[]")?);
    let found = name.value(text, text.skip(brackets, |byte| matches!(byte, b']' | b'*'))?)?;
    if found.span.is_some() {
        return Ok(found);
    }
    text.hold_nothing();
    let next = text.skip_blanks(after)?;
    let is_whole_value = match text.at(next)? {
        b',' => name.quote.is_some() || (next == end && matches!(text.at(next + 1)?, b'P' | b'V')),
        b'a'..=b'z' if name.quote.is_some() => true,
        byte => {
            matches!(byte, b'v' | b'V' | b'#' | b'{' | b'-') || text.line_break(next)?.is_some()
        }
    };
    Ok(if is_whole_value && name.is_half_of_pair() {
        found.then(end, Probe::PairValue { class, words_left: PAIR_REACH })
    } else if let Some(line_end) = announced::sentence_end(text, &name, end)? {
        found.then(line_end, Probe::Announced { class, lines_left: announced::MAX_LINES })
    } else {
        found
    })
}

impl Name<'_> {
    fn value(&self, text: &Text, end: usize) -> Scan<Outcome> {
        let at = text.skip_blanks(end)?;
        let is_default = self.lead.ends_with(b"${");
        text.hold_from(at + usize::from(matches!(text.at(at)?, b':' | b'=' | b'?')));
        if let Some(operand) = compared_string(text, at)? {
            let is_password = self.class.kind == SecretKind::Password;
            let strictness = if is_password { Strictness::Mixed } else { Strictness::Generated };
            return self.quoted(text, operand, strictness);
        }
        match text.at(at)? {
            b':' if at > end && self.is_branch() => Ok(Outcome::NOTHING),
            b':' if is_default && !matches!(text.at(at + 1)?, b'-' | b'=') => Ok(Outcome::NOTHING),
            b':' if is_default => self.assigned(text, at + 2, Form::Tight),
            b':' | b'?' if text.at(at + 1)? == b'=' => self.assigned(text, at + 2, Form::Spaced),
            b':' => self.after_colon(text, at + 1),
            b'=' => match text.at(at + 1)? {
                b'=' if at > end => Ok(Outcome::NOTHING),
                b'>' if at > end || text.at(at + 2)? == b' ' || text.quote(at + 2)?.is_some() => {
                    self.assigned(text, at + 2, Form::Spaced)
                }
                _ if at > end || self.quote.is_some() => self.assigned(text, at + 1, Form::Spaced),
                // After `password=` and a space comes the next field.
                b' ' if !self.starts_line() => Ok(Outcome::NOTHING),
                b' ' => self.assigned(text, at + 1, Form::Spaced),
                _ => self.assigned(text, at + 1, Form::Tight),
            },
            b'>' if at == end && self.names_element() => match text.line_break(at + 1)? {
                Some(_) => Ok(self.next_line(at + 1, self.own_lead().len().saturating_sub(1))),
                None => markup::element(text, at + 1, self.class),
            },
            b'<' if at == end && self.lead.ends_with(b">") && markup::closes_name(text, at)? => {
                Ok(Outcome::go_on(at + 1, Probe::NextElement { class: self.class, lines_left: 1 }))
            }
            b'%' | b'&' if at == end => values::encoded(text, at, self.class),
            b'(' if at == end && self.is_login() => {
                values::second_string(text, at + 1, NameClass::PASSWORD)
            }
            b',' if self.quote.is_some() => self.listed(text, text.skip_blanks(at + 1)?),
            b'(' if at == end && self.is_setter() => self.quoted(text, at + 1, Strictness::Mixed),
            b')' if self.quote.is_some() && text.at(at + 1)? == b' ' => self.fallback(text, at + 2),
            // Dots that lead the eye along a report's line.
            b'.' if text.has(at, b"...")? => {
                text.hold_nothing();
                let colon = text.skip(at, |byte| matches!(byte, b'.' | b' '))?;
                if text.at(colon)? == b':' {
                    self.loose(text, colon + 1)
                } else {
                    Ok(Outcome::NOTHING)
                }
            }
            _ if at > end => self.after_space(text, at),
            _ if self.is_flag() && self.lead.ends_with(b"- ") && text.line_break(at)?.is_some() => {
                Ok(self.next_line(at, self.own_lead().len().saturating_sub(1)))
            }
            b'\\' => match text.escape(at)? {
                (slashes, b't') if self.starts_line() => self.after_space(text, at + slashes + 1),
                _ => Ok(Outcome::NOTHING),
            },
            _ => Ok(Outcome::NOTHING),
        }
    }

    /// Looks for the value in the line after the one that ends at `at`, deeper than `indent`.
    pub fn next_line(&self, at: usize, indent: usize) -> Outcome {
        if self.follows_marker() {
            return Outcome::NOTHING;
        }
        Outcome::go_on(at, Probe::NextLine { class: self.class, indent: indent.min(255) as u8 })
    }

    pub fn after_colon(&self, text: &Text, at: usize) -> Scan<Outcome> {
        // A path in `grep`'s output or an ARN, or a test's verdict.
        let is_path = self.quote.is_none()
            && ((self.lead.ends_with(b"/") && !self.lead.ends_with(b" /"))
                || (self.lead.ends_with(b":")
                    && !self.text.starts_with(b"_")
                    && !self.follows_line_number()
                    && text.at(at)? != b' '));
        if is_path || self.text == b"PASS" || text.has(at, b"//")? || text.at(at)? == b':' {
            return Ok(Outcome::NOTHING);
        }
        if self.is_namespace(text, at)? {
            return Ok(Outcome::NOTHING);
        }
        // In a sentence, `pass` is more often a verb or a round of work.
        if self.text.eq_ignore_ascii_case(b"pass")
            && self.quote.is_none()
            && let Some(word) = self.previous_word()
            && !str::from_utf8(&word.to_ascii_lowercase()).is_ok_and(names::is_account)
        {
            let is_verb = word.ends_with(b"s")
                || self.lead.ends_with(b"'t ")
                || shape::is_one_of(word, BEFORE_VERB);
            if is_verb {
                return Ok(Outcome::NOTHING);
            }
            if !shape::words(self.own_lead())
                .any(|word| shape::is_one_of(word, "user username login"))
            {
                return self.loose(text, at);
            }
        }
        let after_bold = if text.has(at, b"** ")? { at + 2 } else { at };
        text.hold_nothing();
        let start = text.skip_blanks(after_bold)?;
        text.hold_from(start);
        if matches!(text.at(start)?, b'|' | b'>') && self.class.strictness <= Strictness::Mixed {
            let end = text.skip(start + 1, |byte| matches!(byte, b'-' | b'+'))?;
            // A marker has changed the name's column.
            if text.line_break(end)?.is_some() && !self.follows_marker() {
                let indent = self.own_lead().len().min(255) as u8;
                let block =
                    Probe::BlockLine { class: self.class, indent, lines_left: MAX_BLOCK_LINES };
                return Ok(Outcome::go_on(end, block));
            }
        }
        // YAML's anchors and tags come before the value.
        let mark_end =
            text.skip(start, |byte| is_word_byte(byte) || matches!(byte, b'&' | b'!'))?;
        let mark = text.slice(start, mark_end);
        if (mark.starts_with(b"!!")
            || (mark.starts_with(b"&") && self.starts_line() && shape::looks_written(mark)))
            && text.at(mark_end)? == b' '
            && text.at(mark_end + 1)? != b'='
        {
            return self.assigned(text, mark_end, Form::Colon);
        }
        // In `password: str = "…"` the type comes first. A marker is taken not to hide the `=`.
        let type_end = text.skip(start, |byte| is_word_byte(byte) || b"&[]<>".contains(&byte))?;
        if type_end > start && text.unless_hidden(|| text.has(type_end, b" = "), false)? {
            return self.quoted(text, type_end + 3, Strictness::Any);
        }
        self.assigned(text, start, Form::Colon)
    }

    fn follows_line_number(&self) -> bool {
        matches!(self.lead, [.., b'0'..=b'9', b':']) && self.starts_line()
    }

    /// Whether plain words follow the colon at once, as in the event name `shop-auth:signed-in`.
    fn is_namespace(&self, text: &Text, at: usize) -> Scan<bool> {
        let is_sure = self.class.strictness == Strictness::Any && !names::is_vague(self.text);
        if (is_sure && self.class.kind != SecretKind::Secret) || self.text == b"pass" {
            return Ok(false);
        }
        let end = text.skip(at, |byte| byte.is_ascii_lowercase() || b"-:".contains(&byte))?;
        let words = text.slice(at, end);
        let is_whole =
            text.at(end)? <= b' ' || text.at(end)? == b'\\' || text.quote(end)?.is_some();
        let has_more_parts =
            memchr::memchr(b':', words).is_some_and(|colon| words[..colon].contains(&b'-'));
        Ok(words.len() > 1
            && shape::looks_written(words)
            && (has_more_parts || (is_whole && !is_sure)))
    }

    fn assigned(&self, text: &Text, at: usize, form: Form) -> Scan<Outcome> {
        text.hold_nothing();
        let in_query = self.lead.ends_with(b"?") || self.lead.ends_with(b"&");
        // Many APIs take their key as `?key=`, in any alphabet.
        let strictness = self.class.strictness.min(if in_query {
            Strictness::Random
        } else {
            Strictness::Opaque
        });
        let setting = Setting {
            form,
            class: NameClass { strictness, ..self.class },
            name: self.text,
            starts_line: self.starts_line(),
            in_query,
            json_depth: self
                .quote
                .filter(|quote| quote.mark == b'"' && form == Form::Colon)
                .map(|quote| quote.depth),
        };
        let start = text.skip_blanks(at)?;
        text.hold_from(start);
        let line_end = start + usize::from(text.has(start, b"\\\n")? || text.at(start)? == b'(');
        if self.class.kind <= SecretKind::Secret
            && form != Form::Tight
            && text.line_break(line_end)?.is_some()
            && let Some(margin) = self.margin_of_declaration()
        {
            let indent = if margin.trim_ascii().is_empty() { 0 } else { margin.len() };
            return Ok(self.next_line(line_end, indent));
        }
        // `"password": {"sensitive": true, "value": "…"}`
        if form == Form::Colon
            && self.class.kind <= SecretKind::Secret
            && self.class.strictness == Strictness::Any
            && text.at(start)? == b'{'
            && (text.quote(start + 1)?.is_some() || text.line_break(start + 1)?.is_some())
        {
            let class = self.class.with_strictness(Strictness::Mixed);
            return Ok(Outcome::go_on(
                start + 1,
                Probe::PairValue { class, words_left: OBJECT_REACH },
            ));
        }
        if self.is_login() && text.at(start)? == b'(' {
            return values::second_string(text, start + 1, NameClass::PASSWORD);
        }
        value_of(text, start, &setting)
    }

    pub fn quoted(&self, text: &Text, at: usize, strictness: Strictness) -> Scan<Outcome> {
        if values::skip_opening(text, at)?.1.is_none() {
            return Ok(Outcome::NOTHING);
        }
        value_of(
            text,
            at,
            &Setting {
                name: self.text,
                ..Setting::new(Form::Spaced, self.class.with_strictness(strictness))
            },
        )
    }

    /// The next item of a list: an argument after its flag, or the second half of a tuple.
    fn listed(&self, text: &Text, at: usize) -> Scan<Outcome> {
        if self.is_flag() && text.line_break(at)?.is_some() && self.starts_line() {
            return Ok(self.next_line(at, self.own_lead().len().saturating_sub(1)));
        }
        let opener = self.lead.iter().rev().find(|byte| !b"\"'\\b#".contains(byte));
        let strictness = match opener {
            _ if self.is_flag()
                && text.at(text.skip(at, |byte| b"\"'\\".contains(&byte))?)? == b'-' =>
            {
                return Ok(Outcome::NOTHING);
            }
            _ if self.is_flag() && opener != Some(&b'(') => Strictness::Any,
            Some(b'(') if self.fills_cell(text, values::skip_opening(text, at)?.0)? => {
                Strictness::Any
            }
            Some(b'(') => Strictness::Mixed,
            _ => Strictness::Random,
        };
        self.quoted(text, at, strictness)
    }
}

/// Where the string starts that `==` or `!=` at `at` compares with.
fn compared_string(text: &Text, at: usize) -> Scan<Option<usize>> {
    let Some(len) = values::first_of(text, at, &[b"=== ", b"!== ", b"== ", b"!= "])? else {
        return Ok(None);
    };
    Ok(text.quote(at + len)?.map(|_| at + len))
}

/// The value after the key that ends at `end`, for a name that stood elsewhere.
pub fn value_after_key(text: &Text, end: usize, class: NameClass) -> Scan<Option<Outcome>> {
    let quote = text.quote(end)?;
    let after = end + quote.map_or(0, Quote::width);
    if !matches!(text.at(text.skip_blanks(after)?)?, b':' | b'=') {
        return Ok(None);
    }
    Name { text: b"", lead: b"", quote, class }.value(text, after).map(Some)
}

pub fn value_of(text: &Text, at: usize, setting: &Setting) -> Scan<Outcome> {
    match setting.class.kind {
        SecretKind::Authorization => headers::authorization(text, at, setting),
        SecretKind::Cookie => headers::cookies(text, at, setting),
        SecretKind::DataSource => {
            urls::user_info(text, values::skip_opening(text, at)?.0, urls::Style::Plain)
        }
        _ => values::value(text, at, setting),
    }
}
