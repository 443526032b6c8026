//! The flags that every recording command shares, and the recorder that they describe.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use tailspool_common::units::{parse_age_limit, parse_pair, parse_size_limit, show_size};
use tailspool_intake::{OnTrouble, Options};
use tailspool_journal::{Limits, Role, StreamName, WriterOptions};
use tailspool_mask::Rules;
use tailspool_parse::content::PLAIN_LOGS_LABEL;

use crate::config::Config;
use crate::context::Context;
use crate::output::notice;

// What is stored with a stream.
#[derive(Args, Default)]
#[command(next_help_heading = "Stream")]
pub struct StreamArgs {
    /// Add a label to the stream; can be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = parse_pair)]
    labels: Vec<(String, String)>,

    /// The maximum disk space for the stream; its oldest records are removed first
    /// [new streams: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size_limit)]
    max_size: Option<u64>,

    /// Remove records older than this, or `none` for no age limit [new streams: none]
    #[arg(long, value_name = "DURATION", value_parser = parse_age_limit)]
    max_age: Option<Duration>,
}

impl StreamArgs {
    pub fn writer_options(&self, role: Role, config: &Config) -> WriterOptions {
        WriterOptions {
            role,
            default_limits: default_limits(config),
            max_size: self.max_size,
            max_age: self.max_age,
            labels: self.labels.iter().cloned().collect(),
        }
    }
}

#[derive(Args, Clone, Copy, Default)]
#[command(next_help_heading = "Stream")]
pub struct PlainLogsArgs {
    /// Mark the stream as ordinary logs with no conversation, so that tokens without the `content`
    /// scope can read its text
    #[arg(long)]
    pub plain_logs: bool,
}

impl PlainLogsArgs {
    /// Adds the label, unless the user has given it a value.
    pub fn declare(self, is_configured: bool, writer: &mut WriterOptions) {
        if self.plain_logs || is_configured {
            writer.labels.entry(PLAIN_LOGS_LABEL.into()).or_insert_with(|| "true".into());
        }
    }
}

pub struct Recording<'a> {
    pub name: &'a StreamName,
    pub role: Role,
    pub on_trouble: OnTrouble,
    pub stream: &'a StreamArgs,

    /// What the notice of a failing store says will happen.
    pub consequence: &'static str,
}

impl Recording<'_> {
    pub fn options(&self, rules: Arc<Rules>, context: &Context) -> Options {
        let Self { name, role, on_trouble, stream, consequence } = *self;
        let config = &context.config;
        let writer = stream.writer_options(role, config);
        // The store is asked last, since it may be slow.
        if let Some(size) = stream.max_size.or(config.max_size)
            && size > context.max_store_size
            && let Some(limit) = context.store().ok().and_then(|store| store.limit().ok())
            && size > limit
        {
            notice(format_args!(
                "{name} may grow to {}, but the store is limited to {} and deletes whole idle \
                 streams to stay within that; raise max_store_size in the config file",
                show_size(size),
                show_size(limit),
            ));
        }
        let shown = name.clone();
        let notice = Box::new(move |cause: &str| {
            notice(format_args!("cannot record to {shown}: {cause} ({consequence})"));
        });
        Options { writer, rules, on_trouble, notice }
    }
}

/// For a stream that does not exist yet.
pub fn default_limits(config: &Config) -> Limits {
    let built_in = Limits::default();
    Limits {
        max_size: config.max_size.unwrap_or(built_in.max_size),
        max_age: config.max_age.unwrap_or(built_in.max_age),
    }
}
