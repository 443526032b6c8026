//! `tailspool ship`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::{ArgGroup, ValueHint};
use tailspool_common::counted;
use tailspool_common::units::{parse_duration, parse_writable_name};
use tailspool_journal::StreamName;
use tailspool_ship::{Backlog, Shipper, Target, ToFiles, ToOtlp, ToServer};

use crate::context::Context;
use crate::exit::success_if;
use crate::output::{Usage, notice};
use crate::remote::TokenArgs;
use crate::rotation::RotationArgs;
use crate::signals::StopSignals;

/// For a follower that is told to stop, to send what there is.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(group = ArgGroup::new("streams").args(["names", "all"]).required(true))]
pub struct Args {
    /// The streams to send. A server also gets their labels, run states and stored tool results
    #[arg(value_name = "STREAM", value_parser = parse_writable_name)]
    names: Vec<StreamName>,

    /// Send every stream, including new ones with --follow
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    target: TargetArgs,

    /// Keep running, and send new records as they are recorded
    #[arg(short, long)]
    follow: bool,

    /// Stop trying after this long [default: keep trying]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, conflicts_with = "follow")]
    timeout: Option<Duration>,

    #[command(flatten)]
    token: TokenArgs,

    #[command(flatten)]
    rotation: RotationArgs,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct TargetArgs {
    /// The URL of the Tailspool server to send to
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    to: Option<String>,

    /// Send to an OpenTelemetry logs receiver instead, such as http://HOST:4318/v1/logs
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    otlp: Option<String>,

    /// Write masked text to DIR/STREAM.YYYY-MM-DD.log instead
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    files: Option<PathBuf>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let shipper = Shipper {
            target: self.target()?,
            store: context.store()?.clone(),
            names: (!self.all).then_some(self.names),
            is_fresh: false,
            follow: self.follow,
            notice: Box::new(|message| notice(message)),
        };
        let signals = StopSignals::catch()?;
        let (shipping, started) = (shipper.start()?, Instant::now());
        while !shipping.wait(SIGNAL_INTERVAL)
            && self.timeout.is_none_or(|timeout| started.elapsed() < timeout)
        {
            if signals.caught() {
                shipping.finish();
                shipping.wait(if self.follow { STOP_TIMEOUT } else { Duration::ZERO });
                break;
            }
        }
        let backlog = shipping.backlog();
        if let Some(what) = describe_backlog(&backlog) {
            notice(format_args!("{what} not shipped; run the same command again to continue"));
        }
        if !self.follow {
            signals.die_if_caught();
        }
        Ok(success_if(backlog.is_empty()))
    }

    fn target(&self) -> Result<Box<dyn Target>> {
        Ok(match (&self.target, self.rotation.given_flag()) {
            (TargetArgs { files: Some(dir), .. }, _) => {
                Box::new(ToFiles { dir: dir.clone(), rotation: self.rotation.rotation() })
            }
            (_, Some(flag)) => bail!(Usage(format!("{flag} is for --files; leave it out"))),
            (TargetArgs { otlp: Some(url), .. }, _) => {
                let receiver = self.token.otlp_receiver(url)?.into();
                Box::new(ToOtlp { receiver, notice: |message| notice(message) })
            }
            (TargetArgs { to: Some(url), .. }, _) => Box::new(ToServer(self.token.client(url)?)),
            _ => unreachable!("clap requires one"),
        })
    }
}

/// `1,200 records of demo, and 2 more streams, were`.
pub fn describe_backlog(backlog: &Backlog) -> Option<String> {
    let (name, records) = backlog.iter().max_by_key(|(_, records)| **records)?;
    let (first, is_plural) = match *records {
        Some(0) => (format!("the state of {name}"), false),
        Some(records) => (format!("{} of {name}", counted(records, "record")), records > 1),
        None => (name.to_string(), false),
    };
    Some(match backlog.len() as u64 - 1 {
        0 => format!("{first} {}", if is_plural { "were" } else { "was" }),
        others => format!("{first}, and {}, were", counted(others, "more stream")),
    })
}
