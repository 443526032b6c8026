//! Finds the value that belongs to a secret's name, in whichever syntax joins the two.

use super::judge::{self, Form};
use super::lines::{MAX_BLOCK_LINES, OBJECT_REACH, PAIR_REACH, is_margin};
use super::names::{self, Demand, MAX_NAME_LEN, Sense, Topic, is_name_byte};
use super::values::{self, Setting};
use super::{Context, Outcome, Probe, headers, markup, tokens, urls};
use crate::shape::{self, is_word_byte};
use crate::text::{MARKER_OPENING, Quote, Scan, Text};

struct Name<'a> {
    text: &'a [u8],
    /// What stands before it on its line.
    lead: &'a [u8],
    quote: Option<Quote>,
    sense: Sense,
}

/// Whether what follows the name at `at` plainly gives it no value. Most names in prose, paths
/// and code end here.
#[inline]
pub fn is_hopeless(plain: &[u8], at: usize) -> bool {
    let rest = &plain[at + 2..];
    let Some(len) = rest.iter().take(MAX_NAME_LEN).position(|&byte| !is_name_byte(byte)) else {
        return rest.len() >= MAX_NAME_LEN;
    };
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
        [b' ', next, ..] => matches!(next, b'[' | b'(' | b'{' | b'}'),
        [b'(', next, ..] => !matches!(next, b'"' | b'\'' | b'\\'),
        [b',', next, ..] => next != b'P' && next != b'V',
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
    let name = text.slice(start, end);
    let Some(sense) = names::sense_after(text.before(start), name) else {
        return Ok(Outcome::NOTHING);
    };
    if context.rules.patterns().allows(name)
        || text.before(start).ends_with(MARKER_OPENING)
        || text.follows_marker(start)
    {
        return Ok(Outcome::NOTHING);
    }
    let name = Name { text: name, lead: text.line_before(start), quote: text.quote(end)?, sense };
    if sense.topic == Topic::Parameter && !name.is_parameter(text, end)? {
        return Ok(Outcome::NOTHING);
    }
    let after = end + name.quote.map_or(0, Quote::width);
    let found = name.value(text, text.skip(after, |byte| matches!(byte, b']' | b'*'))?)?;
    if found.span.is_some() {
        return Ok(found);
    }
    text.hold_nothing();
    let next = text.skip_blanks(after)?;
    let is_whole_value = match text.at(next)? {
        b',' => name.quote.is_some() || (next == end && matches!(text.at(next + 1)?, b'P' | b'V')),
        b'a'..=b'z' if name.quote.is_some() => true,
        byte => matches!(byte, b'v' | b'V' | b'#') || text.line_break(next)?.is_some(),
    };
    Ok(if is_whole_value && name.is_half_of_pair() {
        found.then(end, Probe::PairValue { sense, words_left: PAIR_REACH })
    } else {
        found
    })
}

impl Name<'_> {
    fn value(&self, text: &Text, end: usize) -> Scan<Outcome> {
        let at = text.skip_blanks(end)?;
        let is_default = self.lead.ends_with(b"${");
        text.hold_from(at + usize::from(matches!(text.at(at)?, b':' | b'=' | b'?')));
        match text.at(at)? {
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
            b'>' if at == end && (self.lead.contains(&b'<') && !self.lead.ends_with(b"/")) => {
                markup::element(text, at + 1, self.sense)
            }
            b'<' if at == end && self.lead.ends_with(b">") && markup::closes_name(text, at)? => {
                Ok(Outcome::go_on(at + 1, Probe::NextElement { sense: self.sense, lines_left: 1 }))
            }
            b'%' | b'&' if at == end => values::encoded(text, at, self.sense),
            b'(' if at == end && self.is_login() => values::second_string(text, at + 1),
            b',' if self.quote.is_some() => self.listed(text, text.skip_blanks(at + 1)?),
            b'(' if at == end
                && (self.text.starts_with(b"set") || shape::contains(self.text, ".set")) =>
            {
                self.quoted(text, at + 1, Demand::Mixed)
            }
            _ if at > end => self.after_space(text, at),
            _ => Ok(Outcome::NOTHING),
        }
    }

    fn after_colon(&self, text: &Text, at: usize) -> Scan<Outcome> {
        // A path in `grep`'s output or an ARN, or a test's verdict.
        let is_path = self.quote.is_none()
            && ((self.lead.ends_with(b"/") && !self.lead.ends_with(b" /"))
                || (self.lead.ends_with(b":")
                    && !self.text.starts_with(b"_")
                    && text.at(at)? != b' '));
        if is_path || self.text == b"PASS" || text.has(at, b"//")? || text.at(at)? == b':' {
            return Ok(Outcome::NOTHING);
        }
        let after_bold = if text.has(at, b"** ")? { at + 2 } else { at };
        text.hold_nothing();
        let start = text.skip_blanks(after_bold)?;
        text.hold_from(start);
        if matches!(text.at(start)?, b'|' | b'>') && self.sense.demand <= Demand::Mixed {
            let end = text.skip(start + 1, |byte| matches!(byte, b'-' | b'+'))?;
            if text.line_break(end)?.is_some() {
                let indent = self.own_lead().len().min(255) as u8;
                let block =
                    Probe::BlockLine { sense: self.sense, indent, lines_left: MAX_BLOCK_LINES };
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
        // In `password: str = "…"` the type comes first.
        let type_end = text.skip(start, |byte| is_word_byte(byte) || b"&[]<>".contains(&byte))?;
        if type_end > start && text.has(type_end, b" = ")? {
            return self.quoted(text, type_end + 3, Demand::Nothing);
        }
        self.assigned(text, start, Form::Colon)
    }

    fn assigned(&self, text: &Text, at: usize, form: Form) -> Scan<Outcome> {
        text.hold_nothing();
        let setting = Setting {
            form,
            sense: self.sense,
            name: self.text,
            starts_line: self.starts_line(),
            in_query: self.lead.ends_with(b"?") || self.lead.ends_with(b"&"),
            json_depth: self
                .quote
                .filter(|quote| quote.mark == b'"' && form == Form::Colon)
                .map(|quote| quote.depth),
        };
        let start = text.skip_blanks(at)?;
        text.hold_from(start);
        let line_end = start + usize::from(text.has(start, b"\\\n")?);
        if setting.starts_line
            && self.sense.topic <= Topic::Secret
            && form != Form::Tight
            && text.line_break(line_end)?.is_some()
        {
            let lead = self.own_lead();
            let indent = if lead.trim_ascii().is_empty() { 0 } else { lead.len().min(255) as u8 };
            return Ok(Outcome::go_on(line_end, Probe::NextLine { sense: self.sense, indent }));
        }
        // `"password": {"sensitive": true, "value": "…"}`
        if form == Form::Colon
            && self.sense.topic <= Topic::Secret
            && self.sense.demand == Demand::Nothing
            && text.at(start)? == b'{'
            && (text.quote(start + 1)?.is_some() || text.line_break(start + 1)?.is_some())
        {
            let sense = self.sense.demanding(Demand::Mixed);
            return Ok(Outcome::go_on(
                start + 1,
                Probe::PairValue { sense, words_left: OBJECT_REACH },
            ));
        }
        if self.is_login() && text.at(start)? == b'(' {
            return values::second_string(text, start + 1);
        }
        value_of(text, start, &setting)
    }

    fn quoted(&self, text: &Text, at: usize, demand: Demand) -> Scan<Outcome> {
        if values::skip_opening(text, at)?.1.is_none() {
            return Ok(Outcome::NOTHING);
        }
        value_of(
            text,
            at,
            &Setting {
                name: self.text,
                ..Setting::new(Form::Spaced, self.sense.demanding(demand))
            },
        )
    }

    /// The next item of a list: an argument after its flag, or the second half of a tuple.
    fn listed(&self, text: &Text, at: usize) -> Scan<Outcome> {
        let opener = self.lead.iter().rev().find(|byte| !b"\"'\\b".contains(byte));
        let demand = match opener {
            _ if self.is_flag()
                && text.at(text.skip(at, |byte| b"\"'\\".contains(&byte))?)? == b'-' =>
            {
                return Ok(Outcome::NOTHING);
            }
            _ if self.is_flag() && opener != Some(&b'(') => Demand::Nothing,
            Some(b'(') if self.fills_cell(text, values::skip_opening(text, at)?.0)? => {
                Demand::Nothing
            }
            Some(b'(') => Demand::Mixed,
            _ => Demand::Random,
        };
        self.quoted(text, at, demand)
    }

    fn after_space(&self, text: &Text, at: usize) -> Scan<Outcome> {
        let argument = |at| {
            value_of(
                text,
                at,
                &Setting { name: self.text, ..Setting::new(Form::Argument, self.sense) },
            )
        };
        if self.lead.ends_with(b"<")
            && let Some(start) = markup::skip_attributes(text, at)?
        {
            return markup::element(text, start, self.sense);
        }
        // One of several, as in `Unseal Key 1: …`.
        if text.at(at)?.is_ascii_digit() && text.has(at + 1, b": ")? && !names::is_vague(self.text)
        {
            let sense = self.sense.demanding(Demand::Random);
            return Name { sense, ..*self }.after_colon(text, at + 2);
        }
        let lead = self.own_lead();
        let last_word =
            lead.trim_ascii_end().rsplit(|byte| b" \t+".contains(byte)).next().unwrap_or_default();
        if self.is_flag() && self.quote.is_none() {
            let is_mention = shape::is_one_of(last_word, "the and or option flag");
            return if is_mention { Ok(Outcome::NOTHING) } else { argument(at) };
        }
        // `pass` and `pwd` are also a verb and a command.
        let is_password = self.sense == Sense::PASSWORD && !names::is_vague(self.text);
        let is_netrc = self.text == b"password"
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
        if is_netrc || is_setting {
            return argument(at);
        }
        if names::is_vague(self.text) {
            return Ok(Outcome::NOTHING);
        }
        if text.quote(at)?.is_some() && self.quote.is_none() {
            let is_sql = is_password
                && (self.text == b"PASSWORD" || last_word.eq_ignore_ascii_case(b"with"));
            return self.quoted(text, at, if is_sql { Demand::Nothing } else { Demand::Mixed });
        }
        for link in [&b"string = "[..], b"<- "] {
            if text.has(at, link)? {
                return self.quoted(text, at + link.len(), Demand::Nothing);
            }
        }
        for link in [&b"for "[..], b"is generated for "] {
            if text.has(at, link)? {
                text.hold_nothing();
                let owner_end = text.skip(at + link.len(), |byte| byte > b' ')?;
                let is_label = is_password && text.at(owner_end - 1)? == b':';
                return if is_label { self.loose(text, owner_end) } else { Ok(Outcome::NOTHING) };
            }
        }
        if text.has(at, b"| ")? && self.fills_cell(text, at + 2)? {
            return argument(at + 2);
        }
        for link in [&b"is "[..], b"is: ", b"| ", "│ ".as_bytes(), b"-> "] {
            if text.has(at, link)? {
                return self.loose(text, at + link.len());
            }
        }
        // A line of just a name and a word, as in `.netrc` and `redis.conf`.
        if is_password && is_margin(lead) && !self.text.iter().any(u8::is_ascii_uppercase) {
            let end = text.skip(at, |byte| byte > b' ' && !matches!(byte, b'\\' | b'"'))?;
            if (text.line_break(end)?.is_some() || text.at(end)? == b'"')
                && text.at(end - 1)? != b'.'
            {
                return argument(at);
            }
        }
        if self.sense.topic > Topic::Secret || self.sense.demand == Demand::Opaque {
            return Ok(Outcome::NOTHING);
        }
        let end = tokens::read_body(text, at, "-_+/=.!@#$*", Text::is_far)?;
        let word = text.slice(at, end);
        let demand = if is_password { Demand::Mixed } else { Demand::Random };
        if word.len() < 7
            || !judge::meets(word, demand)
            || (!is_password && shape::is_hex(word) && word.contains(&b'-'))
        {
            return Ok(Outcome::NOTHING);
        }
        value_of(text, at, &Setting::new(Form::Argument, self.sense.demanding(demand)))
    }

    /// A value that only a sentence or a table ties to the name.
    fn loose(&self, text: &Text, at: usize) -> Scan<Outcome> {
        text.hold_nothing();
        let setting = Setting::new(Form::Argument, self.sense.demanding(Demand::Mixed));
        value_of(text, text.skip_blanks(at)?, &setting)
    }

    /// Whether a weak password fills the table's cell or the string at `at`. Beside a name that
    /// could be a column's or a field's, only a number counts, since a word may be the next name.
    fn fills_cell(&self, text: &Text, at: usize) -> Scan<bool> {
        let end = text.skip(at, |byte| byte.is_ascii_alphanumeric())?;
        let word = text.slice(at, end);
        let is_setting = names::is_shouted(self.text) || self.text.contains(&b'.');
        Ok(self.sense == Sense::PASSWORD
            && !names::is_vague(self.text)
            && word.len() >= 8
            && (word.iter().all(u8::is_ascii_digit)
                || (is_setting && word.iter().all(u8::is_ascii_lowercase)))
            && (text.quote(end)?.is_some() || text.has(end, b" |")?))
    }

    /// Whether the name takes a user and a password, as `auth=` and `BasicAuth(` do.
    fn is_login(&self) -> bool {
        self.text == b"auth" || self.text.ends_with(b"BasicAuth")
    }

    fn is_flag(&self) -> bool {
        self.text.starts_with(b"-")
            && !self.text.starts_with(b"--no-")
            && !self.text.starts_with(b"--ask-")
    }

    /// Whether only indentation, a list's or diff's mark, a number, a time or `export` comes first.
    fn starts_line(&self) -> bool {
        let lead = self.own_lead();
        is_margin(lead.strip_suffix(b"export ").unwrap_or(lead))
    }

    /// The lead within the string that holds this line, if a string opens in it.
    fn own_lead(&self) -> &[u8] {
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

    fn is_parameter(&self, text: &Text, end: usize) -> Scan<bool> {
        let in_query = ["?", "&", "&amp;", "\\u0026", "%26", "%3F"]
            .iter()
            .any(|mark| self.lead.ends_with(mark.as_bytes()));
        let stands_alone =
            self.text == b"Signature" || self.text.to_ascii_lowercase().ends_with(b"id");
        Ok((in_query || stands_alone) && text.decoded(end)?.0 == b'=')
    }

    /// Whether the name is itself a value, as in `name: DB_PASSWORD`.
    fn is_half_of_pair(&self) -> bool {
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
            self.sense.demand <= Demand::Random
                && shape::is_one_of(key, "name key")
                && (rest.contains(&b'/') || !rest.iter().any(u8::is_ascii_alphanumeric))
        })
    }
}

/// The value after the key that ends at `end`, for a name that stood elsewhere.
pub fn value_after_key(text: &Text, end: usize, sense: Sense) -> Scan<Option<Outcome>> {
    let quote = text.quote(end)?;
    let after = end + quote.map_or(0, Quote::width);
    if !matches!(text.at(text.skip_blanks(after)?)?, b':' | b'=') {
        return Ok(None);
    }
    Name { text: b"", lead: b"", quote, sense }.value(text, after).map(Some)
}

fn value_of(text: &Text, at: usize, setting: &Setting) -> Scan<Outcome> {
    match setting.sense.topic {
        Topic::Authorization => headers::authorization(text, at, setting),
        Topic::Cookie => headers::cookies(text, at, setting),
        Topic::DataSource => {
            urls::user_info(text, values::skip_opening(text, at)?.0, urls::Style::Plain)
        }
        _ => values::value(text, at, setting),
    }
}
