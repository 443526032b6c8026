//! Command lines in which a flag means "password" only to one program, such as `mysql -p`.
//!
//! Flags that say so themselves, such as `--password`, are found by their name.

use super::judge::{self, Form};
use super::names::{MAX_NAME_LEN, NameClass, SecretKind, Strictness, is_name_byte};
use super::values::{self, Setting};
use super::{Outcome, Probe, Span, harmless, headers};
use crate::text::{Scan, Text};
use crate::triggers::TriggerList;

#[derive(Clone, Copy, PartialEq)]
enum FlagValue {
    /// A password, with or without a space before it.
    Password,
    /// A password with no space before it; after a space comes something else.
    Attached,
    /// A user and a password, joined by this byte.
    UserAnd(u8),
    Cookies,
    /// A password in quotes.
    Quoted,
    /// A password after so many other operands.
    Operand(u8),
    /// A long random key, after any switches.
    Key,
}

/// The start of a program's name, and its flags. An empty flag stands for any argument.
type Program = (&'static str, &'static [(&'static str, FlagValue)]);

#[rustfmt::skip]
const PROGRAMS: &[Program] = {
    use FlagValue::*;
    const USER: FlagValue = UserAnd(b':');
    &[
        ("curl", &[("--user", USER), ("--proxy-user", USER), ("-u", USER), ("-U", USER),
            ("-b", Cookies), ("--oauth2-bearer", Password)]),
        ("mysql", &[("-p", Attached)]),
        ("mariadb", &[("-p", Attached)]),
        ("mongo", &[("-p", Password)]),
        ("redis-cli", &[("-a", Password)]),
        ("valkey-cli", &[("-a", Password)]),
        ("sqlcmd", &[("-P", Password)]),
        ("cqlsh", &[("-p", Password)]),
        ("sshpass", &[("-p", Password)]),
        ("ssh-keygen", &[("-N", Password), ("-P", Password)]),
        // Of docker, podman, helm, az, oc and others.
        ("login", &[("-p", Password)]),
        ("twine", &[("-p", Password)]),
        ("ldap", &[("-w", Password)]),
        ("mosquitto", &[("-P", Password)]),
        ("smbclient", &[("-U", UserAnd(b'%'))]),
        ("lftp", &[("-u", UserAnd(b','))]),
        ("openssl", &[("-k", Password)]),
        ("unzip", &[("-P", Password)]),
        ("zip ", &[("-P", Password)]),
        ("7z a", &[("-p", Attached)]),
        ("7z x", &[("-p", Attached)]),
        ("gh secret", &[("--body", Password), ("-b", Password)]),
        ("ipmitool", &[("-P", Password)]),
        ("codecov", &[("-t", Password)]),
        ("nuget", &[("-k", Key)]),
        ("choco", &[("-k", Key)]),
        ("doctl", &[("-t", Key)]),
        ("psexec", &[("-p", Password)]),
        ("unseal", &[("", Key)]),
        ("mc alias", &[("set", Operand(3))]),
        ("keychain", &[("-p", Password)]),
        ("keyvault", &[("--value", Password)]),
        ("http", &[("--auth", USER), ("-a", USER)]),
        ("https", &[("--auth", USER), ("-a", USER)]),
        ("htpasswd", &[("-", Operand(2))]),
        ("rabbitmqctl", &[("add_user", Operand(1)), ("change_password", Operand(1)), ("authenticate_user", Operand(1))]),
        ("mosquitto_passwd", &[("-b", Operand(2))]),
        ("ConvertTo-SecureString", &[("-String", Quoted), ("", Quoted)]),
        ("IDENTIFIED", &[("BY", Quoted)]),
    ]
};

/// How many arguments after its flag a password is looked for.
const MAX_OPERAND_REACH: usize = 8;

/// Programs whose `login` takes a token as its operand.
const TOKEN_LOGINS: [&[u8]; 3] = [b"cargo ", b"vault ", b"wandb "];

pub fn add_triggers(list: &mut TriggerList) {
    for (index, (name, _)) in (0..).zip(PROGRAMS) {
        match &name.as_bytes()[trigger_offset(name)..] {
            ending @ [_, _, _] => list.add_before(ending, b" \"'\\", Probe::Program(index)),
            start => list.add(start, Probe::Program(index)),
        }
    }
}

/// Names that start like common words are looked for by a rarer part.
fn trigger_offset(name: &str) -> usize {
    match name {
        "http" | "https" => name.len() - 3,
        "codecov" => "cod".len(),
        "openssl" => "ope".len(),
        "redis-cli" => "redi".len(),
        "keychain" | "keyvault" => "ke".len(),
        "ConvertTo-SecureString" => "ConvertT".len(),
        _ => 0,
    }
}

/// Whether the program at `at` is plainly only mentioned, as in `curl/8.5` and `curl pid=7`.
#[inline]
pub fn is_hopeless(plain: &[u8], at: usize, index: u8) -> bool {
    let name = PROGRAMS[usize::from(index)].0.trim_ascii_end();
    match plain[at..].strip_prefix(name.as_bytes()) {
        Some([b'/', ..]) => true,
        Some([b' ', rest @ ..]) if name != "login" => {
            rest.iter().take(MAX_NAME_LEN).find(|byte| !byte.is_ascii_lowercase()) == Some(&b'=')
        }
        _ => false,
    }
}

pub fn program(text: &Text, at: usize, index: u8) -> Scan<Outcome> {
    let name = PROGRAMS[usize::from(index)].0.trim_end();
    let Some(at) = at.checked_sub(trigger_offset(name)) else { return Ok(Outcome::NOTHING) };
    let name = name.as_bytes();
    if !text.starts_word(at) || !text.has_folded(at, name)? {
        return Ok(Outcome::NOTHING);
    }
    let end = text.skip(at + name.len(), |byte| is_name_byte(byte) || byte == b'.')?;
    if name == b"login" {
        let password = |strictness| NameClass::PASSWORD.with_strictness(strictness);
        if text.at(end)? == b'(' {
            return values::second_string(text, end + 1, password(Strictness::Mixed));
        }
        let takes_token = TOKEN_LOGINS.iter().any(|program| text.before(at).ends_with(program));
        if takes_token && text.at(end)? == b' ' {
            let class = NameClass { kind: SecretKind::Secret, ..password(Strictness::Random) };
            return values::value(text, end + 1, &Setting::new(Form::Argument, class));
        }
    }
    // The first argument may be the secret, and start with what is also a gap.
    if PROGRAMS[usize::from(index)].1.iter().any(|(flag, _)| flag.is_empty()) {
        text.hold_from(text.skip_blanks(end)?);
    }
    let first = text.skip(end, is_gap)?;
    // In `binary=curl pid=7` the program is only mentioned.
    if first == end || text.at(text.skip(first, |byte| byte.is_ascii_lowercase())?)? == b'=' {
        return Ok(Outcome::NOTHING);
    }
    Ok(Outcome::go_on(end, Probe::Arguments(index)))
}

/// What stands between arguments, in a shell or in a list.
fn is_gap(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'"' | b'\'' | b',' | b'\\')
}

pub fn arguments(text: &Text, mut at: usize, index: u8) -> Scan<Outcome> {
    let go_on = |at| Ok(Outcome::go_on(at, Probe::Arguments(index)));
    let start = at;
    while !text.is_stage_end(at) {
        let (before, byte) = (text.before(at), text.at(at)?);
        let follows_gap = before.last().is_some_and(|&byte| is_gap(byte));
        if let Some(next) = text.line_break(at)? {
            let is_continued = before.ends_with(b" \\")
                || before.ends_with(b" \\\r")
                || (byte == b'\\' && before.ends_with(b" ") && next > at + 2);
            return if is_continued { go_on(next) } else { Ok(Outcome::NOTHING) };
        }
        if follows_gap && matches!(byte, b'|' | b'&' | b';' | b']') {
            return Ok(Outcome::NOTHING);
        }
        if follows_gap {
            let (program, flags) = PROGRAMS[usize::from(index)];
            // A value gets a window of its own, since stages move when earlier text is masked.
            let opens = |flag: &str| {
                flag.bytes().next().is_none_or(|first| first.eq_ignore_ascii_case(&byte))
            };
            if at > start && flags.iter().any(|(flag, _)| opens(flag)) {
                return go_on(at);
            }
            // curl's switches can stand together with its `-u`, as in `-sSu`.
            if byte == b'-' && program == "curl" {
                let switches = text.skip(at + 1, |byte| b"fiIkLsSv".contains(&byte))?;
                if switches > at + 1 && text.at(switches)? == b'u' {
                    return flag_value(text, switches + 1, FlagValue::UserAnd(b':'), true);
                }
            }
            for &(flag, takes) in flags {
                let is_keyword = !flag.starts_with('-');
                if text.has(at, flag.as_bytes())? || (flag == "BY" && text.has(at, b"by")?) {
                    let may_attach = flag.is_empty() || (flag.len() == 2 && !is_keyword);
                    let found = flag_value(text, at + flag.len(), takes, may_attach)?;
                    // After sshpass's own flag comes another program, with another `-p`.
                    let is_last = flags.len() == 1 || flag.is_empty();
                    return Ok(if is_last {
                        found
                    } else {
                        found.then(at + flag.len(), Probe::Arguments(index))
                    });
                }
            }
        }
        at += text.escape(at)?.0.max(1);
    }
    go_on(at)
}

fn flag_value(text: &Text, flag_end: usize, takes: FlagValue, may_attach: bool) -> Scan<Outcome> {
    if let FlagValue::Operand(skipped) = takes {
        return operand(text, flag_end, skipped);
    }
    text.hold_from(flag_end);
    let mut at = flag_end;
    if let Some(quote) = text.quote(at)?
        && matches!(text.at(at + quote.width())?, b',' | b' ' | b']')
    {
        at = text.skip(at + quote.width(), |byte| byte == b',')?;
    }
    at = text.skip_blanks(at)?;
    let is_attached = at == flag_end;
    if is_attached && text.at(at)? == b'=' {
        at += 1;
    } else if (is_attached && !may_attach) || (!is_attached && takes == FlagValue::Attached) {
        return Ok(Outcome::NOTHING);
    }
    let setting = Setting::PASSWORD;
    match takes {
        FlagValue::Password | FlagValue::Attached => {
            // `-p 8080:80` is a port, and `-pubout` another flag.
            text.hold_from(at);
            let digits_end =
                text.skip(at, |byte| byte.is_ascii_digit() || matches!(byte, b':' | b'.'))?;
            if text.slice(at, digits_end).contains(&b':') {
                return Ok(Outcome::NOTHING);
            }
            let class = if is_attached && takes == FlagValue::Password {
                setting.class.with_strictness(Strictness::Mixed)
            } else {
                setting.class
            };
            values::value(text, at, &Setting { class, ..setting })
        }
        FlagValue::Quoted if text.quote(at)?.is_some_and(|quote| quote.mark != b'`') => {
            values::value(text, at, &setting)
        }
        FlagValue::Quoted | FlagValue::Operand(_) => Ok(Outcome::NOTHING),
        FlagValue::Key => {
            while text.has(at, b"-")? && !text.is_far(at) {
                at = text.skip_blanks(text.skip(at, |byte| byte > b' ')?)?;
            }
            let class = NameClass { kind: SecretKind::Secret, strictness: Strictness::Random };
            values::value(text, at, &Setting { class, ..setting })
        }
        FlagValue::UserAnd(separator) => user_and_password(text, at, separator),
        FlagValue::Cookies => {
            let class = NameClass { kind: SecretKind::Cookie, strictness: Strictness::Opaque };
            headers::cookies(text, at, &Setting { class, ..setting })
        }
    }
}

/// The password after `skipped` other operands. The switches start at `at`; of `htpasswd`'s, `b`
/// means that a password is given, `n` that no file is, and `C` takes a number.
fn operand(text: &Text, mut at: usize, mut skipped: u8) -> Scan<Outcome> {
    let (mut is_switch, mut is_batch) = (true, text.before(at).last() != Some(&b'-'));
    for _ in 0..MAX_OPERAND_REACH {
        let end = text.skip(at, |byte| byte > b' ' && !is_gap(byte))?;
        let word = text.slice(at, end);
        if is_switch {
            is_batch |= word.contains(&b'b');
            skipped = skipped.saturating_add(u8::from(word.ends_with(b"C")));
            skipped = skipped.saturating_sub(u8::from(word.contains(&b'n')));
        } else {
            skipped -= 1;
        }
        let closed = text.skip_quote(end)?;
        let next = text.skip(closed, |byte| matches!(byte, b' ' | b','))?;
        text.hold_from(next);
        at = text.skip_quote(next)?;
        if next == closed || b"|&;<>#".contains(&text.at(next)?) {
            return Ok(Outcome::NOTHING);
        }
        is_switch = text.at(at)? == b'-';
        if !is_switch && !is_batch {
            return Ok(Outcome::NOTHING);
        }
        if !is_switch && skipped == 0 {
            return values::value(text, next, &Setting::PASSWORD);
        }
        text.hold_nothing();
    }
    Ok(Outcome::NOTHING)
}

fn user_and_password(text: &Text, at: usize, separator: u8) -> Scan<Outcome> {
    let (user, quote) = values::skip_opening(text, at)?;
    let user_end =
        text.skip(user, |byte| byte != separator && byte > b' ' && !matches!(byte, b'"' | b'\''))?;
    if text.at(user_end)? != separator {
        return Ok(Outcome::NOTHING);
    }
    let (start, name) = (user_end + 1, text.slice(user, user_end));
    // `curl -u KEY:` has the secret for a user.
    if is_gap(text.at(start)?) && text.at(start + 1)? <= b' '
        || text.at(start)? <= b' '
        || (quote.is_some() && text.quote(start)? == quote)
    {
        let is_key = judge::meets(name, Strictness::Random) && !harmless::is_placeholder(name);
        if is_key {
            return Ok(Outcome::mask(Span::new(user, user_end, "secret")));
        }
    }
    let setting = Setting::PASSWORD;
    match quote {
        Some(quote) => values::quoted(text, start, quote, &setting),
        None => values::value(text, start, &setting),
    }
}
