//! Reads an instance's lines through the API, which serves only its current file.
//!
//! It follows while the instance runs, and reads once more when it has ended. Each request overlaps
//! what is stored, and the overlap resolver says what is new. Within a follow, [`seams`] finds what
//! the kubelet skipped. Where neither can show that nothing is missing, a gap is stored.

mod response;
mod seams;
mod sink;

use std::time::Duration;

use self::response::{End, Request};
pub(super) use self::sink::PROMPT_LINE;
use self::sink::Sink;
use super::cluster::Failure;
use super::container::{ContainerOutput, Job};
use super::output::BACKOFF;
use super::pod::{Instance, Pod, PodId};
use crate::Result;

/// How long after a follow has ended the pod's status may take to say why.
const STATUS_DELAY: Duration = Duration::from_secs(10);
/// Failures in a row before the user is told, or a log that is said to be gone is given up.
const TRIES: u32 = 4;

const OUT_OF_REACH: &str = "Kubernetes no longer serves this log; its last lines may be missing";

/// Returns once all that can be had of the instance is stored or, with `once`, all there is now.
pub(super) async fn drain(
    job: &Job,
    instance: &Instance,
    output: &mut ContainerOutput,
) -> Result<()> {
    let mut sink = Sink::new(job, instance, output)?;
    let mut backoff = BACKOFF;
    // If a follow went on to the instance's very end: the line that it left open, if any.
    let mut complete = None;
    let mut was_refused = false;
    loop {
        let (address, has_ended) = {
            let pod = job.pod.borrow();
            let container = pod.container(&job.name).filter(|_| !pod.deleted);
            (container.and_then(|it| it.address(instance)), pod.has_ended(&job.name, instance))
        };
        let Some(address) = address else { break };
        let follow = !has_ended && !job.is_once();
        let has_moved_on = |pod: &Pod| pod.deleted || pod.has_ended(&job.name, instance);
        match (Request { job, instance, address, follow }).read(&mut sink).await? {
            End::Clean { rest, .. } if has_ended => return sink.finish(rest, complete.is_some()),
            End::Clean { .. } if !follow => return Ok(()),
            End::Clean { rest, is_level } => {
                backoff.reset();
                let was_the_end = job.wait_for(STATUS_DELAY, has_moved_on).await;
                complete = (was_the_end && is_level).then_some(rest);
            }
            End::Abandoned => {}
            End::Failed(failure) if job.shared.cluster.lacks_permission(&failure) => {
                return Err(job.shared.cluster.explain(&failure, "get", "pods/log"));
            }
            End::Failed(failure) => {
                if sink.take_progress() {
                    backoff.reset();
                }
                let pause = backoff.next_delay();
                tracing::info!(
                    cause = failure.message,
                    ?pause,
                    "a container's log was interrupted"
                );
                let is_gone = matches!(failure.status, Some(200 | 400 | 404));
                if has_ended && (complete.is_some() || is_gone && backoff.failures() >= TRIES) {
                    break;
                }
                let is_newly_refused = backoff.failures() >= TRIES
                    && failure.is_forbidden()
                    && !std::mem::replace(&mut was_refused, true);
                if backoff.failures() == TRIES || is_newly_refused {
                    report(job, &failure)?;
                }
                if job.is_once() {
                    let _ = refresh(job).await;
                }
                job.wait_for(pause, |pod| follow && has_moved_on(pod)).await;
            }
        }
    }
    match complete {
        Some(rest) => sink.finish(rest, true),
        None => sink.lose(OUT_OF_REACH),
    }
}

fn report(job: &Job, failure: &Failure) -> Result<()> {
    let Job { id, name, .. } = job;
    let message = format!("cannot read the log of {name} in {id}: {}", failure.message);
    if job.is_once() {
        return Err(crate::Error::Source(message));
    }
    job.shared.environment.notice(format_args!("{message}; trying again"));
    Ok(())
}

/// Gets ahead of the watch. Returns the pod that has taken this one's name, if one has.
async fn refresh(job: &Job) -> Result<Option<Pod>, Failure> {
    match job.shared.cluster.look_up(&job.id).await? {
        Some(pod) if PodId::of(&pod) == job.id => {
            job.pod.send_if_modified(|known| known.learn(&pod));
            Ok(None)
        }
        other => {
            // Otherwise the watch says so, together with the pod's last status.
            if job.is_once() {
                job.pod.send_modify(|known| known.deleted = true);
            }
            Ok(other.as_ref().map(Pod::of))
        }
    }
}
