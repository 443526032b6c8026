//! `tailspool collect`: one collector from its flags, or all those of the config file.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Subcommand;
use rustix::event::{PollFd, PollFlags, poll};
use tailspool_collect::{Environment, Error, Running, Settings, Stop};
use tailspool_journal::{Role, Store};
use tailspool_mask::Rules;

use crate::config::collect::{self as kinds, CollectorConfig, Source};
use crate::context::Context;
use crate::masking::MaskArgs;
use crate::output::{Usage, notice};
use crate::recording::{PlainLogsArgs, StreamArgs};
use crate::shared_store::StoreArgs;
use crate::signals::StopSignals;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    kind: Option<Kind>,

    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Kind {
    /// Record the sessions that coding agents save on this machine, one stream per session
    Agents(With<kinds::agents::Args>),
    /// Follow log files, also across rotation, from their start or from the last checkpoint
    File(With<kinds::file::Args>),
    /// Follow Kubernetes pods, each into a stream named NAMESPACE.POD
    #[cfg(feature = "kubernetes")]
    Kube(With<kinds::kube::Args>),
    /// Follow the logs and lifecycle events of Docker or Podman containers
    #[cfg(feature = "docker")]
    Docker(With<kinds::docker::Args>),
    /// Follow OpenShell sandboxes: their logs, policy decisions and events
    #[cfg(feature = "openshell")]
    Openshell(With<kinds::openshell::Args>),
}

impl Kind {
    fn into_parts(self) -> (Box<dyn Source>, Shared) {
        match self {
            Self::Agents(args) => args.into_parts(),
            Self::File(args) => args.into_parts(),
            #[cfg(feature = "kubernetes")]
            Self::Kube(args) => args.into_parts(),
            #[cfg(feature = "docker")]
            Self::Docker(args) => args.into_parts(),
            #[cfg(feature = "openshell")]
            Self::Openshell(args) => args.into_parts(),
        }
    }
}

// A kind's own flags, then those of all kinds.
#[derive(clap::Args)]
struct With<T: clap::Args> {
    #[command(flatten)]
    own: T,

    #[command(flatten)]
    shared: Shared,
}

impl<T: clap::Args + Source + 'static> With<T> {
    fn into_parts(self) -> (Box<dyn Source>, Shared) {
        (Box::new(self.own), self.shared)
    }
}

#[derive(clap::Args)]
struct Shared {
    /// Collect what exists and exit, instead of following
    #[arg(long)]
    once: bool,

    #[command(flatten)]
    store: StoreArgs,

    #[command(flatten)]
    stream: StreamArgs,

    #[command(flatten)]
    plain_logs: PlainLogsArgs,

    #[command(flatten)]
    mask: MaskArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<ExitCode> {
        let (given, shared) = match self.kind.map(Kind::into_parts) {
            Some((source, shared)) => (Some([CollectorConfig::of(source)]), shared),
            None => (None, self.shared),
        };
        let entries = given.as_ref().map_or(&context.config.collect[..], |given| given);
        if entries.is_empty() {
            let advice = "name what to collect, as in `tailspool collect file '*.log'`, or add a \
                          [[collect]] table to the config file";
            return Err(Usage(advice.into()).into());
        }
        let collecting = Collecting {
            store: shared.store.open(context)?,
            rules: shared.mask.rules(&context.config)?,
            stream: &shared.stream,
            plain_logs: shared.plain_logs,
            once: shared.once,
        };
        let signals = Arc::new(StopSignals::catch()?);
        let (running, stop) = collecting.start(context, entries)?;
        stop_on(signals.clone(), stop);
        let outcome = running.wait();
        // A follower is meant to end so. With `--once` the work was cut short.
        if shared.once {
            signals.die_if_caught();
        }
        Ok(match outcome {
            Ok(()) => ExitCode::SUCCESS,
            Err(Error::Usage(_)) => ExitCode::from(2),
            Err(_) => ExitCode::FAILURE,
        })
    }
}

/// Where and how collectors write.
pub struct Collecting<'a> {
    pub store: Arc<dyn Store>,
    pub rules: Arc<Rules>,
    pub stream: &'a StreamArgs,
    pub plain_logs: PlainLogsArgs,
    pub once: bool,
}

impl Collecting<'_> {
    /// `Running::stop` ends them, and so does a request to the `Stop`.
    pub fn start(self, context: &Context, entries: &[CollectorConfig]) -> Result<(Running, Stop)> {
        let collectors: Vec<_> =
            entries.iter().map(|it| it.source.collector()).collect::<Result<_>>()?;
        let writer = self.stream.writer_options(Role::Resumable, &context.config);
        // With a store on NATS the directory is not made, and claims then hold within the process.
        let dir = context.store().ok().filter(|files| {
            std::ptr::addr_eq(Arc::as_ptr(files), Arc::as_ptr(&self.store)) || files.dir().is_dir()
        });
        let claims = dir.map(|files| files.dir().join("collectors.lock"));
        let environment = Environment::new(Settings {
            store: self.store,
            rules: self.rules,
            writer: writer.clone(),
            once: self.once,
            claims,
            notice: Arc::new(|message| notice(message)),
        });
        crate::descriptors::raise_limit();

        let mut running = Running::default();
        for (collector, entry) in collectors.into_iter().zip(entries) {
            let mut writer = entry.beneath(writer.clone());
            self.plain_logs
                .declare(entry.plain_logs.unwrap_or(context.config.plain_logs), &mut writer);
            running.start(collector, environment.with_writer(writer))?;
        }
        Ok((running, environment.stop().clone()))
    }
}

fn stop_on(signals: Arc<StopSignals>, stop: Stop) {
    std::thread::spawn(move || {
        while !signals.caught() {
            let _ = poll(&mut [PollFd::new(&*signals, PollFlags::IN)], None);
        }
        stop.request();
    });
}
