//! The failures that we know, and the words that any program may use for them. An agent's own words
//! are with the agent.

use std::sync::LazyLock;

use regex_automata::meta::Regex;
use serde::Deserialize;

use super::ascii_regex;
use crate::agents::AGENTS;

/// What a failure means for the next attempt. Where a text has the words of two classes, the later one wins:
/// a usage limit also arrives as a 429.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureClass {
    Transient,
    Fatal,
    Quota,
}

pub struct Cause {
    /// The `signature` of an event.
    pub name: &'static str,
    pub class: FailureClass,
    pub advice: Option<&'static str>,
}

const fn fatal(name: &'static str, advice: &'static str) -> Cause {
    Cause { name, class: FailureClass::Fatal, advice: Some(advice) }
}

const fn transient(name: &'static str) -> Cause {
    Cause { name, class: FailureClass::Transient, advice: None }
}

pub const BUFFER_OVERFLOW: Cause = fatal(
    "buffer_overflow",
    "one message was too large for the SDK's reader; raise its max_buffer_size, or keep the \
         agent away from very large files and tool results",
);
pub const PROMPT_TOO_LONG: Cause = fatal(
    "prompt_too_long",
    "the conversation no longer fits the model's context; shorten the prompt or start a new \
         conversation",
);
pub const REQUEST_TOO_LARGE: Cause = fatal(
    "request_too_large",
    "the request is larger than the API accepts; attach fewer or smaller files",
);
pub const INVALID_API_KEY: Cause =
    fatal("invalid_api_key", "the API key was refused; give the command a valid one");
pub const NOT_LOGGED_IN: Cause =
    fatal("not_logged_in", "the agent has no credentials; log it in or give it an API key");
pub const NO_CREDIT: Cause =
    fatal("no_credit", "the account has run out of credit; add some or change its plan");
pub const SPEND_LIMIT: Cause = fatal(
    "spend_limit",
    "the account has reached its spending limit; raise the limit or ask the account's admin",
);
pub const MAX_BUDGET: Cause = fatal(
    "max_budget",
    "the agent reached its own cost budget; raise that budget or give it a smaller task",
);
pub const MODEL_UNAVAILABLE: Cause = fatal(
    "model_unavailable",
    "the model does not exist or this account may not use it; choose another",
);
pub const MAX_TURNS: Cause = fatal(
    "max_turns",
    "the agent reached its limit on turns; raise that limit or give it a smaller task",
);
pub const NO_CONVERSATION: Cause = fatal(
    "no_conversation",
    "the conversation to resume does not exist; check its id and the working directory",
);
pub const UNKNOWN_OPTION: Cause = fatal(
    "unknown_option",
    "the command was given an option that it does not know; check the options against its version",
);
pub const USAGE_LIMIT: Cause =
    Cause { name: "usage_limit", class: FailureClass::Quota, advice: None };
pub const RATE_LIMIT: Cause = transient("rate_limit");
pub const OVERLOADED: Cause = transient("overloaded");
pub const SERVER_ERROR: Cause = transient("server_error");
pub const CONNECTION_LOST: Cause = transient("connection_lost");

/// Matched without regard to ASCII case.
const COMMON_TEXTS: &[(&Cause, &str)] = &[
    (&PROMPT_TOO_LONG, r"context_length_exceeded"),
    (&REQUEST_TOO_LARGE, r"Request too large"),
    (&INVALID_API_KEY, r"Invalid API key|Incorrect API key provided|authentication_error"),
    (&NOT_LOGGED_IN, r"Not logged in"),
    (&NO_CREDIT, r"insufficient_quota|402 Payment Required"),
    (
        &NO_CREDIT,
        r"(You(('|’)re| are|('|’)ve run| have run)|Your \w+ (is|has run)) out of (\w+ )?credits",
    ),
    (
        &SPEND_LIMIT,
        r"You(('|’)ve| have)? (hit|reached|exceeded) (your|the) .{0,30}spend(ing)? (limit|cap)",
    ),
    (&SPEND_LIMIT, r"(\w+ly )?spend(ing)? (limit|cap) (was |has been )?(hit|reached|exceeded)"),
    (&UNKNOWN_OPTION, r"error: unknown option"),
    (&USAGE_LIMIT, r"You(('|’)ve| have) (hit|reached) your .{0,30}limit|usage[ _]limit[ _]reached"),
    (&RATE_LIMIT, r"Too Many Requests"),
    (&RATE_LIMIT, r"rate_limit_(error|exceeded)|Rate limit (reached|exceeded)"),
    (&OVERLOADED, r"overloaded_error|Error: Overloaded"),
    (
        &OVERLOADED,
        r"(The )?(model|service|servers?|API) (is|are) (\w+ly )?(overloaded|at capacity)",
    ),
    (&OVERLOADED, r"(We(('|’)re| are) )?(currently )?experiencing (\w+ )?high demand"),
    (&SERVER_ERROR, r"Service Unavailable|Bad Gateway"),
    (
        &CONNECTION_LOST,
        r"Connection (dropped|refused|reset|error)|socket hang up|Request timed out",
    ),
    (&CONNECTION_LOST, r"\b(ECONNRESET|ECONNREFUSED|ETIMEDOUT|EAI_AGAIN)\b"),
];

/// Each known failure that the text names, with where its words start. The first call compiles the
/// patterns.
pub(super) fn known_causes(text: &str) -> impl Iterator<Item = (usize, &'static Cause)> {
    static KNOWN: LazyLock<(Vec<&Cause>, Regex)> = LazyLock::new(|| {
        let texts = AGENTS.iter().flat_map(|agent| agent.error_texts).chain(COMMON_TEXTS);
        let (causes, patterns): (_, Vec<_>) =
            texts.map(|&(cause, pattern)| (cause, format!("(?i){pattern}"))).unzip();
        (causes, ascii_regex(&patterns))
    });
    let (causes, regex) = &*KNOWN;
    regex.find_iter(text).map(|found| (found.start(), causes[found.pattern().as_usize()]))
}
