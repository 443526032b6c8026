//! The flags of `run` that limit what an agent does, and say whom to tell.

use std::ffi::OsString;

use anyhow::Result;
use clap::ValueHint;
use tailspool_monitor::{AgentLimits, Channels, Webhook};

use super::flags::script;
use crate::config::Config;
use crate::config::watching::{NotifyOn, parse_max_cost, parse_max_loops, parse_max_tokens};
use crate::input::text_variable;
use crate::output::Usage;

pub const WEBHOOK_VARIABLE: &str = "TAILSPOOL_WEBHOOK";

#[derive(clap::Args)]
#[command(next_help_heading = "Limits and notifications")]
pub struct WatchingArgs {
    /// Stop the run when its agents have spent more than this many US dollars, over all attempts
    /// [default: no limit]
    #[arg(long, value_name = "USD", value_parser = parse_max_cost)]
    max_cost: Option<f64>,

    /// Stop the run when its agents have used more than this many tokens, such as 5M. Cached tokens
    /// count [default: no limit]
    #[arg(long, value_name = "N", value_parser = parse_max_tokens)]
    max_tokens: Option<u64>,

    /// Stop an attempt that repeats the same tool calls, with the same results, this many times in
    /// a row [default: no limit]
    #[arg(long, value_name = "N", value_parser = parse_max_loops)]
    max_loops: Option<u64>,

    /// Run this shell command for each notification, with the notification as JSON on its stdin
    #[arg(long, value_name = "SHELL", value_parser = script())]
    notify: Option<OsString>,

    /// POST each notification as JSON to this URL. The URL is treated as a secret
    /// [env: TAILSPOOL_WEBHOOK]
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    webhook: Option<String>,

    /// When to notify, separated by commas: the run fails (failure), the agent loops (loop), a
    /// limit is near or cannot be enforced (limit), the run waits for a usage limit to reset
    /// (quota), or it succeeds (success). `default` is all but success
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    notify_on: Vec<NotifyOn>,
}

impl WatchingArgs {
    pub fn limits(&self, config: &Config) -> AgentLimits {
        AgentLimits {
            max_cost: self.max_cost.or(config.max_cost),
            max_tokens: self.max_tokens.or(config.max_tokens),
            max_loops: self.max_loops.or(config.max_loops),
        }
    }

    /// A webhook that another overrides is a secret still.
    pub fn secrets(&self, config: &Config) -> Vec<String> {
        self.webhooks(config).flat_map(|url| Webhook::secrets_in(&url)).collect()
    }

    /// The first is the one to use.
    fn webhooks(&self, config: &Config) -> impl Iterator<Item = String> + use<> {
        let given = [self.webhook.clone(), text_variable(WEBHOOK_VARIABLE), config.webhook.clone()];
        given.into_iter().flatten().map(|url| url.trim().into())
    }

    /// Without the command's environment.
    pub fn channels(&self, config: &Config) -> Result<Channels> {
        let webhook = self.webhooks(config).next().map(|url| Webhook::new(&url)).transpose();
        let webhook = webhook.map_err(|why| Usage(format!("the webhook: {why}")))?;
        let command = self.notify.clone().or(config.notify.clone().map(Into::into));
        if !self.notify_on.is_empty() && command.is_none() && webhook.is_none() {
            return Err(Usage("--notify-on needs --notify SHELL or --webhook URL".into()).into());
        }
        let chosen =
            Some(&self.notify_on).filter(|it| !it.is_empty()).or(config.notify_on.as_ref());
        let chosen = chosen.map_or(&[NotifyOn::Default][..], Vec::as_slice);
        let triggers = chosen.iter().flat_map(|it| it.triggers()).copied().collect();
        Ok(Channels { command, webhook, triggers, env: Vec::new() })
    }
}
