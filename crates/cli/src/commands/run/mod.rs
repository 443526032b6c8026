//! `tailspool run`: turns flags into a plan for the supervisor, and its verdict into an exit.

mod attach;
mod flags;
mod git;
mod guest;
mod log_dir;
mod name;
mod result_file;
mod sessions;
mod shipping;
mod show;
mod watching;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::ValueHint;
use tailspool_common::units::parse_writable_name;
use tailspool_intake::OnTrouble;
use tailspool_journal::{Outcome, Role, StreamName};
use tailspool_monitor::{Channels, Monitor, Settings};
use tailspool_supervise::process::EnvChanges;
use tailspool_supervise::{Echo, Guest, LiveRuns, Plan, ReadyRun, Verdict, Wiring, notice};

use self::attach::{AttachArgs, Attached};
use self::flags::SupervisionArgs;
pub use self::flags::parse_limit;
use self::git::GitArgs;
use self::log_dir::LogDirArgs;
use self::sessions::Sessions;
use self::shipping::ShipArgs;
use self::show::{LiveConversation, Show};
use self::watching::{WEBHOOK_VARIABLE, WatchingArgs};
use crate::config::SignatureConfig;
use crate::context::Context;
use crate::exit::OUR_FAILURE;
use crate::masking::MaskArgs;
use crate::output::{self, Usage};
use crate::recording::{PlainLogsArgs, Recording, StreamArgs};
use crate::remote::{SERVER_VARIABLE, TOKEN_VARIABLE};
use crate::run_masking::RunMasking;

#[derive(clap::Args)]
pub struct Args {
    /// The command to run, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    /// The stream to record to [default: a new stream, whose name is printed on stderr]
    #[arg(long, value_name = "STREAM", value_parser = parse_writable_name)]
    name: Option<StreamName>,

    /// Record the command's output without printing it
    #[arg(short, long)]
    quiet: bool,

    /// What to print: the command's own output, or the agent's conversation. The conversation is
    /// masked, and its lines cannot trigger commands in a CI log
    #[arg(long, value_name = "WHAT", default_value = "output", conflicts_with = "quiet")]
    show: Show,

    /// Mask secrets in the printed output too, not only in the recording
    #[arg(long)]
    mask_output: bool,

    /// Run the command in a pseudo-terminal. Its stdout and stderr are both recorded as stdout
    #[arg(long)]
    tty: bool,

    /// Redirect the command's stderr to its stdout, which preserves their exact order
    #[arg(long)]
    merge: bool,

    #[command(flatten)]
    attach: AttachArgs,

    #[command(flatten)]
    git: GitArgs,

    #[command(flatten)]
    supervision: SupervisionArgs,

    #[command(flatten)]
    watching: WatchingArgs,

    #[command(flatten)]
    stream: StreamArgs,

    #[command(flatten)]
    plain_logs: PlainLogsArgs,

    #[command(flatten)]
    ship: ShipArgs,

    #[command(flatten)]
    log_dir: LogDirArgs,

    #[command(flatten)]
    mask: MaskArgs,
}

impl Args {
    pub fn execute(mut self, context: &Context) -> Result<ExitCode> {
        let channels = self.watching.channels(&context.config)?;
        self.mask.own_secrets.extend(self.watching.secrets(&context.config));
        match self.run(channels, context) {
            Ok(verdict) => Ok(self.exit_code(&verdict)),
            Err(error) if error.is::<Usage>() => Err(error),
            Err(error) => {
                output::notice(format_args!("{error:#}"));
                Ok(ExitCode::from(OUR_FAILURE))
            }
        }
    }

    fn run(&self, channels: Channels, context: &Context) -> Result<Verdict> {
        tailspool_supervise::process::share_one_heap();
        let patterns = self.attach.patterns()?;
        // The failure in `ready` waits until we know that no live run owns the result file.
        let (name, masking, ready) = self.get_ready(context)?;
        let name = &name;
        let recording = Recording {
            name,
            role: Role::Run,
            on_trouble: OnTrouble::Count,
            stream: &self.stream,
            consequence: "the command keeps running, and lost lines will be recorded as a gap",
        };
        let mut options = recording.options(masking.rules.clone(), context);
        self.plain_logs.declare(context.config.plain_logs, &mut options.writer);
        let (recorder, mut outbox) = self.ship.record(context, name, options)?;
        masking.share(name, self.name.is_none(), context);
        let text_files = self.log_dir.start(recorder.store(), name);
        let start_showing = || LiveConversation::start(recorder.store(), name, self.tty);
        let conversation = (self.show == Show::Conversation).then(start_showing).transpose()?;
        let shipping = outbox.as_mut().map(|outbox| outbox.start(name)).transpose()?;
        if self.name.is_none() && (context.store_dir().is_some() || outbox.is_some()) {
            notice(format_args!("recording to {name}"));
        }
        if let Some(flag) = self.supervision.flag_that_needs_restarts() {
            notice(format_args!("{flag} has no effect without --restarts N"));
        }
        let result_file = self.supervision.result_file.as_deref();
        result_file.inspect(|path| result_file::clear(path));

        let settings = Settings {
            live_runs: context.store_dir().map(LiveRuns::of),
            prices: context.config.prices.clone(),
            limits: self.watching.limits(&context.config),
            max_wait: self.supervision.longest_announced_wait(),
            channels: Channels { env: self.environment(name, context), ..channels },
        };
        let monitor = Monitor::start(&recorder, settings)?;
        let git = self.git.start(
            !self.attach.no_attach,
            &recorder,
            context.store_dir(),
            self.log_dir.dir(),
        );
        let git = git.map(Arc::new);
        let attached = Attached::start(patterns.clone(), &recorder, outbox.as_ref(), context)?;
        let mut sessions = None;
        let follow_sessions = || {
            if !self.attach.no_attach {
                let (git, outbox) = (git.as_ref(), outbox.as_ref());
                sessions =
                    Sessions::start(patterns, git, monitor.waker(), &recorder, outbox, context);
            }
        };
        let started = ready.and_then(|ready| ready.start(&recorder, follow_sessions));
        let mut guests: Vec<&dyn Guest> = Vec::new();
        guests.extend(sessions.as_ref().map(|it| it as &dyn Guest));
        guests.extend(attached.as_ref().map(|it| it as &dyn Guest));
        let verdict = started.and_then(|run| run.supervise(&guests, &monitor));
        let verdict = verdict.unwrap_or_else(|error| {
            let message = format!("cannot supervise the command: {error}");
            notice(format_args!("{message}"));
            Verdict::of_our_failure(OUR_FAILURE.into(), message)
        });
        sessions.iter().for_each(Sessions::drain);
        attached.into_iter().for_each(Attached::drain);
        git.iter().for_each(|git| git.finish());
        monitor.finish(&verdict);
        recorder.finish();
        if let Some(text_files) = text_files {
            text_files.finish();
        }
        if let Some(shipping) = shipping {
            shipping.finish(name);
        }
        result_file.inspect(|path| result_file::write(path, name.as_str(), verdict.clone()));
        if let Some(conversation) = conversation {
            conversation.finish(verdict.outcome == Outcome::Stopped);
        }
        if matches!(verdict.outcome, Outcome::GaveUp | Outcome::TimedOut) {
            let seq = verdict.diagnosis.as_ref().and_then(|diagnosis| diagnosis.seq);
            let hint = seq.map(|seq| format!(" (see `tailspool logs {name} --from {seq}`)"));
            notice(format_args!("{}{}", verdict.message, hint.unwrap_or_default()));
        }
        Ok(verdict)
    }

    /// Starts the keeper as early as it can, since the command has to wait until that has loaded.
    fn get_ready(
        &self,
        context: &Context,
    ) -> Result<(StreamName, RunMasking, io::Result<ReadyRun>)> {
        let new_masking = || RunMasking::new(&self.mask, context);
        // A secret's file may be `/dev/fd/3`, which must not come to mean a pipe to the keeper.
        let names_secrets = self.mask.names_secrets(&context.config.mask);
        let early_masking = names_secrets.then(new_masking).transpose()?;

        let program = &self.command[0];
        let mut name = self.name.clone().unwrap_or_else(|| name::of_program(program));
        let mut ready = ReadyRun::new(self.plan(&name, context)?);
        let masking = early_masking.map_or_else(new_masking, Ok)?;
        if self.name.is_none() && name::is_secret(program, &masking.rules) {
            // The keeper has the name in its environment.
            ready.into_iter().for_each(ReadyRun::cancel);
            name = name::without_program();
            ready = ReadyRun::new(self.plan(&name, context)?);
        }
        Ok((name, masking, ready))
    }

    fn environment(&self, name: &StreamName, context: &Context) -> EnvChanges {
        let mut env = vec![
            ("TAILSPOOL_DIR".into(), context.store_dir().map(Into::into)),
            ("TAILSPOOL_STREAM".into(), Some(name.as_str().into())),
            (WEBHOOK_VARIABLE.into(), None),
        ];
        if self.ship.is_given() {
            // Without the token, the child's own calls can only go to the store.
            env.extend([TOKEN_VARIABLE, SERVER_VARIABLE].map(|name| (name.into(), None)));
        }
        env
    }

    fn plan(&self, name: &StreamName, context: &Context) -> Result<Plan> {
        let configured = context.config.signatures.iter().map(SignatureConfig::compile);
        let signatures = self.supervision.signatures().map(Ok).chain(configured);
        Ok(Plan {
            command: self.command.clone(),
            env: self.environment(name, context),
            wiring: match (self.tty, self.merge) {
                (true, _) => Wiring::Terminal,
                (false, true) => Wiring::Merged,
                (false, false) => Wiring::Separate,
            },
            echo: match (self.quiet || self.show == Show::Conversation, self.mask_output) {
                (true, _) => Echo::Nothing,
                (false, true) => Echo::Masked,
                (false, false) => Echo::Unchanged,
            },
            limits: self.supervision.limits(),
            policy: self.supervision.policy(),
            signatures: signatures.collect::<Result<_, _>>().map_err(Usage)?,
            done_when: self.supervision.done_when.clone(),
            resume_with: self.supervision.resume_with.clone(),
        })
    }

    fn exit_code(&self, verdict: &Verdict) -> ExitCode {
        // PID 1 cannot die of its own signal.
        if verdict.interrupted_by_keyboard && !rustix::process::getpid().is_init() {
            let _ = signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGINT);
        }
        let fatal = self.supervision.fatal_exit_code.filter(|_| verdict.outcome == Outcome::GaveUp);
        fatal.or(verdict.exit_code.try_into().ok()).unwrap_or(OUR_FAILURE).into()
    }
}
