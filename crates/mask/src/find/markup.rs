//! Values in XML: an element's contents, or those of the element after a name's.

use super::names::NameClass;
use super::{Outcome, Probe, Span, judge};
use crate::shape;
use crate::text::{Scan, Text};

/// The contents of `<password>…</password>`.
pub fn element(text: &Text, at: usize, class: NameClass) -> Scan<Outcome> {
    text.hold_from(at);
    let is_cdata = text.has(at, b"<![CDATA[")?;
    let (start, closing) =
        if is_cdata { (at + b"<![CDATA[".len(), &b"]]>"[..]) } else { (at, &b"</"[..]) };
    let mut end = start;
    while text.at(end)? >= b' ' && !text.has(end, &closing[..if is_cdata { 3 } else { 1 }])? {
        end += 1;
    }
    let is_secret = text.has(end, closing)?
        && judge::is_quoted_secret(text.slice(start, end).trim_ascii(), b"", class);
    Ok(Outcome::mask_if(is_secret, Span::new(start, end, class.kind())))
}

/// Whether a name after `lead` is a tag's, as after `<` and `<wsse:`.
pub fn opens_tag(lead: &[u8]) -> bool {
    let namespace = lead.strip_suffix(b":").map_or(0, |lead| {
        1 + lead.iter().rev().take_while(|byte| byte.is_ascii_alphanumeric()).count()
    });
    lead[..lead.len() - namespace].ends_with(b"<")
}

/// Whether the rest of a tag holds attributes, and leaves the element open.
pub fn are_attributes(rest: &[u8]) -> bool {
    rest.contains(&b'=') && !rest.ends_with(b"/")
}

/// Whether the name that ends at `at` is an element's contents, as in `<key>token</key>`.
pub fn closes_name(text: &Text, at: usize) -> Scan<bool> {
    Ok(text.has_folded(at, b"</key>")? || text.has_folded(at, b"</name>")?)
}

/// The `<string>` or `<value>` after a name's element, on its line or the next.
pub fn next_element(text: &Text, mut at: usize, class: NameClass, lines_left: u8) -> Scan<Outcome> {
    while text.at(at)? != b'<' {
        if let Some(next) = text.line_break(at)? {
            let cost = u8::from(!matches!(text.at(next - 1)?, b'\r' | b'r'));
            return Ok(lines_left.checked_sub(cost).map_or(Outcome::NOTHING, |lines_left| {
                Outcome::go_on(next, Probe::NextElement { class, lines_left })
            }));
        }
        at += text.escape(at)?.0.max(1);
    }
    let end = text.skip(at + 1, |byte| byte.is_ascii_alphabetic())?;
    if shape::is_one_of(text.slice(at + 1, end), "string value data") && text.at(end)? == b'>' {
        return element(text, end + 1, class);
    }
    Ok(Outcome::NOTHING)
}
