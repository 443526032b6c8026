//! Reads an instance's lines from the node's files, rotated ones too.
//!
//! They are `pods/NAMESPACE_POD_UID/CONTAINER/RESTARTS.log`, with a date and `.gz` once rotated. The
//! file collector's engine reads each such family; this module says which, and when one has ended.

use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};
use tailspool_journal::Labels;
use tokio::task::block_in_place;

use super::container::{ContainerOutput, Job, Lines};
use super::output::BACKOFF;
use super::pod::{DEFAULT_GRACE_SECONDS, Instance, Pod, PodId};
use super::{Shared, api};
use crate::file::{Expect, Format, Log, LogPlan, Progress};
use crate::item::Item;
use crate::overlap::{Nanos, leading_stamp};
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(200);
/// After a rotation the runtime writes to both files for a moment, and the old one comes first.
const HANDOVER: Duration = Duration::from_millis(250);
/// The files show a new instance even while the API server is away.
pub(super) const LOOK_FOR_FILES: Duration = Duration::from_secs(1);
/// How long the kubelet may take to act on a deletion.
const KILLING: Duration = Duration::from_secs(3);

const REMOVED: &str = "the node no longer has this instance's log";
const ROTATED_AWAY: &str =
    "the log was rotated before collecting began; the node may have deleted its oldest files";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// No file has been seen yet.
    Sought,
    /// The files have a checkpoint of their own, which answers for their loss.
    Found,
    /// That checkpoint is no longer needed.
    Read,
}

/// Its one true path, which is part of the files' checkpoints.
pub(super) fn check_root(root: &Path) -> Result<PathBuf> {
    let pods = root.join("pods");
    fs::read_dir(&pods).and_then(|_| root.canonicalize()).map_err(|error| {
        Error::Usage(format!(
            "cannot read {}: {error} (--node-logs must be the directory that contains pods/, \
             such as /var/log, and reading it requires root)",
            pods.display()
        ))
    })
}

fn directory(root: &Path, PodId { namespace, name, uid }: &PodId) -> PathBuf {
    root.join("pods").join(format!("{namespace}_{name}_{uid}"))
}

pub(super) fn has(root: &Path, pod: &PodId) -> bool {
    directory(root, pod).is_dir()
}

fn names(directory: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

/// Every pod that has files, oldest first, as it would be if it had been deleted.
pub(super) fn pods(root: &Path) -> Vec<Pod> {
    let ids = names(&root.join("pods")).filter_map(|name| {
        let [namespace, name, uid] =
            Vec::from_iter(name.split('_').map(String::from)).try_into().ok()?;
        Some(PodId { namespace, name, uid })
    });
    let mut ids: Vec<_> = ids.collect();
    ids.sort_by_cached_key(|id| {
        fs::metadata(directory(root, id)).and_then(|it| it.modified()).ok()
    });
    let pod = |id| {
        let containers = names(&directory(root, &id));
        let mut pod =
            Pod { id, deleted: true, grace_seconds: DEFAULT_GRACE_SECONDS, ..Pod::default() };
        containers.for_each(|name| _ = pod.container_mut(&name));
        pod
    };
    ids.into_iter().map(pod).collect()
}

/// Adds the instances that have files. A status names only the last two.
pub(super) fn find_instances(job: &Job, root: &Path) {
    let files = block_in_place(|| Vec::from_iter(names(&directory(root, &job.id).join(&job.name))));
    let numbers = files.iter().filter_map(|name| name.split_once(".log")?.0.parse().ok());
    job.pod.send_if_modified(|pod| {
        let container = pod.container_mut(&job.name);
        let before = container.instances.len();
        numbers.for_each(|number| container.add(Instance { number, ..Instance::default() }));
        container.instances.len() != before
    });
}

/// Returns once all of the instance's lines are stored or, with `once`, all that there are now.
pub(super) async fn drain(
    job: &Job,
    root: &Path,
    instance: &Instance,
    output: &mut ContainerOutput,
) -> Result<()> {
    let Shared { environment, workspaces, .. } = &*job.shared;
    let path = directory(root, &job.id).join(&job.name).join(format!("{}.log", instance.number));
    let plan = LogPlan {
        path: path.clone(),
        stream: job.stream.name().clone(),
        labels: Labels::new(),
        source: Some(job.name.clone()),
        format: Format::Cri,
    };
    let mut log = Log::new(plan, environment);
    if output.checkpoint.lines == Lines::Unread {
        let is_cut = block_in_place(|| may_lack_its_start(&path, instance.started))?;
        let gap = is_cut.then(|| Item::gap(&job.name, ROTATED_AWAY).at(instance.started));
        reach(output, Stage::Sought, gap)?;
    }
    let mut backoff = BACKOFF;
    let mut looked = Instant::now();
    let mut live = None;
    // When the API last had the pod, if it did while we read.
    let mut listed = None;
    while output.checkpoint.lines != Lines::Node(Stage::Read) {
        if !job.pod.borrow().deleted {
            listed = Some(Instant::now());
        }
        let inode = fs::metadata(&path).map(|file| file.ino()).ok();
        if inode != std::mem::replace(&mut live, inode) && family(&path)?.len() > 1 {
            tokio::time::sleep(HANDOVER).await;
        }
        let expect = expectation(job, instance, &path, listed);
        let polled = block_in_place(|| {
            let mut workspace = workspaces.lock().pop().unwrap_or_default();
            let polled = log.poll(&mut workspace, expect);
            workspaces.lock().push(workspace);
            polled
        });
        let progress = match polled {
            Ok(progress) => progress,
            // The log is kept meanwhile, since it holds files that may have no name by then.
            Err(error @ Error::Source(_)) if !job.is_once() => {
                if backoff.failures() == 0 {
                    environment.notice(format_args!("{error}; trying again"));
                }
                tokio::time::sleep(backoff.next_delay()).await;
                continue;
            }
            Err(error) => {
                job.shared.wait_out(error, job.stream.name(), &mut backoff).await?;
                continue;
            }
        };
        backoff.reset();
        let is_sought = output.checkpoint.lines == Lines::Node(Stage::Sought);
        let is_missing = is_sought && family(&path)?.is_empty();
        if is_sought && !is_missing {
            reach(output, Stage::Found, None)?;
        }
        match (progress, expect) {
            (Progress::More, _) => tokio::task::yield_now().await,
            (_, Expect::More) => {
                job.wait_for(POLL, |pod| pod.has_ended(&job.name, instance)).await;
                if looked.elapsed() > LOOK_FOR_FILES {
                    find_instances(job, root);
                    looked = Instant::now();
                }
            }
            // A static pod can run on, and be listed again.
            (_, Expect::End) if is_missing || job.has_ended(instance) => {
                let gap = is_missing.then(|| Item::gap(&job.name, REMOVED).at(instance.started));
                reach(output, Stage::Read, gap)?;
            }
            _ => return Ok(()),
        }
    }
    // It remembers the directories that it has listed.
    workspaces.lock().pop();
    block_in_place(|| log.forget())
}

fn reach(output: &mut ContainerOutput, stage: Stage, gap: Option<Item>) -> Result<()> {
    output.record(gap.as_slice(), |checkpoint| checkpoint.lines = Lines::Node(stage))
}

fn expectation(job: &Job, instance: &Instance, path: &Path, listed: Option<Instant>) -> Expect {
    let pod = job.pod.borrow();
    // A pod that is deleted by force leaves the API before its containers have stopped. One that
    // had long been silent may yet have last words.
    let has_stopped = || {
        let grace = Duration::from_secs(pod.grace_seconds.unsigned_abs()).saturating_add(KILLING);
        let Ok(written) = fs::metadata(path).and_then(|file| file.modified()) else { return true };
        written.elapsed().is_ok_and(|silence| silence > grace)
            && listed.is_none_or(|listed| listed.elapsed() > grace)
    };
    match pod.deleted {
        _ if pod.has_ended(&job.name, instance) => Expect::End,
        true if has_stopped() => Expect::End,
        false if job.is_once() => Expect::Pause,
        _ => Expect::More,
    }
}

/// The live file and then its rotated ones, oldest first.
fn family(live: &Path) -> Result<Vec<PathBuf>> {
    let (directory, name) = (live.parent().unwrap_or(live), live.file_name().unwrap_or_default());
    let listed = fs::File::open(live).map(drop).or_else(unless_absent).and(fs::read_dir(directory));
    let entries = listed.map(Some).or_else(unless_absent).map_err(|error| {
        Error::Source(format!("cannot read {}: {error} (reading it requires root)", live.display()))
    })?;
    let is_its = |entry: &fs::DirEntry| entry.file_name().as_bytes().starts_with(name.as_bytes());
    let entries = entries.into_iter().flatten().flatten();
    let mut family: Vec<_> = entries.filter(is_its).map(|entry| entry.path()).collect();
    family.sort();
    Ok(family)
}

fn unless_absent<T: Default>(error: io::Error) -> io::Result<T> {
    if error.kind() == io::ErrorKind::NotFound { Ok(T::default()) } else { Err(error) }
}

/// The kubelet deletes the oldest rotated files, and leaves no sign that it has.
fn may_lack_its_start(live: &Path, started: Option<Nanos>) -> Result<bool> {
    let Some(oldest) = family(live)?.into_iter().find(|file| file != live) else {
        return Ok(false);
    };
    let first_time = |path: &Path| {
        let (file, mut start) = (fs::File::open(path).ok()?, [0; 40]);
        match path.extension().is_some_and(|extension| extension == "gz") {
            true => GzDecoder::new(file).read_exact(&mut start).ok()?,
            false => (&file).read_exact(&mut start).ok()?,
        }
        Some(leading_stamp(&start)?.0)
    };
    // It may have been gzipped just now.
    let first = first_time(&oldest).or_else(|| first_time(&oldest.with_added_extension("gz")));
    Ok(first.zip(started).is_none_or(|(first, at)| first.saturating_sub(at) > api::PROMPT_LINE))
}
