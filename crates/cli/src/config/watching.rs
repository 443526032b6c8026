//! The values of `run`'s limits and notifications, as the flags and the config file both write them.

use clap::ValueEnum;
use serde::{Deserialize, Deserializer};
use tailspool_common::units::parse_count;
use tailspool_monitor::Trigger;

use super::values::parsed;

#[derive(Clone, Copy, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum NotifyOn {
    #[value(aliases = ["failed", "gave_up"])]
    #[serde(alias = "failed", alias = "gave_up")]
    Failure,
    #[value(alias = "looping")]
    #[serde(alias = "looping")]
    Loop,
    #[value(alias = "near_limit")]
    #[serde(alias = "near_limit")]
    Limit,
    #[value(alias = "quota_wait")]
    #[serde(alias = "quota_wait")]
    Quota,
    #[value(alias = "succeeded")]
    #[serde(alias = "succeeded")]
    Success,
    Default,
    All,
}

impl NotifyOn {
    pub fn triggers(self) -> &'static [Trigger] {
        use Trigger::{Failure, Limit, Loop, Quota, Success};
        match self {
            Self::Failure => &[Failure],
            Self::Loop => &[Loop],
            Self::Limit => &[Limit],
            Self::Quota => &[Quota],
            Self::Success => &[Success],
            Self::Default => &[Failure, Loop, Limit, Quota],
            Self::All => &[Failure, Loop, Limit, Quota, Success],
        }
    }
}

pub fn parse_max_cost(text: &str) -> Result<f64, String> {
    let dollars = text.trim().trim_start_matches('$').parse().ok();
    dollars
        .filter(|dollars: &f64| dollars.is_finite() && *dollars > 0.0)
        .ok_or_else(|| format!("{text:?} is not a cost above 0: write dollars, like 5 or 0.50"))
}

pub fn parse_max_tokens(text: &str) -> Result<u64, String> {
    match parse_count(text)? {
        0 => Err("the token limit must be more than 0; omit it for no limit".into()),
        tokens => Ok(tokens),
    }
}

pub fn parse_max_loops(text: &str) -> Result<u64, String> {
    let rounds = text.parse().ok().filter(|&rounds| rounds >= 2);
    rounds.ok_or_else(|| {
        "give 2 or more, because a single call is not a loop; omit it for no limit".into()
    })
}

pub fn max_cost<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    parsed(deserializer, parse_max_cost)
}

pub fn max_tokens<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    parsed(deserializer, parse_max_tokens)
}

pub fn max_loops<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    parsed(deserializer, parse_max_loops)
}
