//! `run --git`: when the repository is recorded.

use std::path::{Path, PathBuf};

use tailspool_git::{GitRecorder, Settings};
use tailspool_intake::Recorder;
use tailspool_parse::terminal::inert;
use tailspool_supervise::notice;

#[derive(clap::Args)]
pub struct GitArgs {
    /// Record the run's changes to the Git repository [default: only for a known agent]
    #[arg(long, overrides_with = "no_git")]
    git: bool,

    /// Do not record changes to the Git repository, even for a known agent
    #[arg(long, overrides_with = "git")]
    no_git: bool,
}

impl GitArgs {
    /// Call it just before the command starts. Without `--git`, nothing is read until an agent is seen.
    pub fn start(
        &self,
        looks_for_agents: bool,
        recorder: &Recorder,
        store: Option<&Path>,
        log_dir: Option<PathBuf>,
    ) -> Option<GitRecorder> {
        if self.no_git || !self.git && !looks_for_agents {
            return None;
        }
        let git = GitRecorder::new(Settings {
            events: recorder.event_source(),
            // The first counts where the store is the repository's root itself.
            own_dirs: store
                .iter()
                .flat_map(|dir| [dir.join("streams"), dir.to_path_buf()])
                .chain(log_dir)
                .collect(),
            notice: |text| notice(format_args!("--git: {}", inert(text))),
        });
        if self.git {
            git.begin_and_wait();
        }
        Some(git)
    }
}
