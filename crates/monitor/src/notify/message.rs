//! A notification's JSON.
//!
//! It quotes nothing that the agent said or did. Its `text` also holds no character that a chat
//! service takes for a mention or for markup, since a signature's name and a program's are anyone's.

use serde::Serialize;
use tailspool_common::units::show_cost;
use tailspool_common::{counted, rfc3339, shorten};
use tailspool_journal::{StreamName, now};
use tailspool_parse::events::Diagnosis;

use super::Trigger;

const MAX_TEXT_BYTES: usize = 1000;

#[derive(Clone, Serialize)]
pub(crate) struct Notification {
    pub event: &'static str,
    #[serde(skip)]
    pub triggers: Vec<Trigger>,
    pub text: String,
    pub time: String,
    pub attempts: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(flatten)]
    pub figures: Diagnosis,
}

#[derive(Serialize)]
struct Body<'a> {
    stream: &'a str,
    #[serde(flatten)]
    notification: Notification,
}

impl Notification {
    pub fn new(
        event: &'static str,
        triggers: &[Trigger],
        attempts: u32,
        text: String,
        figures: Diagnosis,
    ) -> Self {
        let (triggers, time) = (triggers.into(), rfc3339(now()));
        Self { event, triggers, text, time, attempts, outcome: None, exit_code: None, figures }
    }

    /// One line.
    pub(super) fn to_json(&self, stream: &StreamName, mask: impl Fn(&str) -> String) -> Vec<u8> {
        let stream = &mask(stream.as_str());
        let mut notification = self.clone();
        let Diagnosis { tokens, cost_usd, .. } = self.figures;
        let used = tokens
            .map(|tokens| counted(tokens, "token"))
            .into_iter()
            .chain(cost_usd.map(show_cost));
        let used = Vec::from_iter(used).join(", ");
        let used = if used.is_empty() { used } else { format!(" Used: {used}.") };
        let mut text = mask(&self.text);
        shorten(&mut text, MAX_TEXT_BYTES);
        notification.text = plain_words(&format!("Tailspool run {stream}: {text}.{used}"));
        notification.figures.signature =
            self.figures.signature.as_deref().map(|name| plain_words(&mask(name)));
        let mut json = serde_json::to_vec(&Body { stream, notification }).unwrap_or_default();
        json.push(b'\n');
        json
    }
}

/// Letters, digits and harmless punctuation. An underscore is harmless within a word.
fn plain_words(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || ".,:;()$%/-_=+'".contains(c);
    let words = text.split(|c| !is_plain(c)).map(|word| word.trim_matches('_'));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    words
        .replace("://", ": ")
        .replace("$(", "(")
        .replace("__", "_")
        .replace(" ,", ",")
        .replace(" ;", ";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_can_be_no_mention_link_markup_or_substitution() {
        assert_eq!(
            plain_words(
                "<!channel> @everyone <https://a.example|b> *c* _d_ `e` $(f) [g](h)\n&i \x1b[1m"
            ),
            "channel everyone https: a.example b c d e (f) g (h) i 1m"
        );
        let ours =
            "gave up (cost limit): $5.12 is over --max-cost $5.00, no_credit at record 4; 80%";
        assert_eq!(plain_words(ours), ours);
    }
}
