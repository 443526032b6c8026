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
    /// End the run when its agents have spent more than this many dollars, in all attempts
    #[arg(long, value_name = "USD", value_parser = parse_max_cost)]
    max_cost: Option<f64>,

    /// End the run when they have used more tokens than this, cached ones included, such as 5M
    #[arg(long, value_name = "N", value_parser = parse_max_tokens)]
    max_tokens: Option<u64>,

    /// End an attempt that makes the same calls with the same results this many times in a row
    #[arg(long, value_name = "N", value_parser = parse_max_loops)]
    max_loops: Option<u64>,

    /// Run this for each notification, with a JSON object on its stdin
    #[arg(long, value_name = "SHELL", value_parser = script())]
    notify: Option<OsString>,

    /// POST each notification to this URL, which is kept secret [env: TAILSPOOL_WEBHOOK]
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    webhook: Option<String>,

    /// What to notify of, with commas between; `default,success` adds success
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
