//! Finds the streams that stop short of their container's end. A daemon forgets its events, so of
//! a container that was removed while nobody watched, they may be the only trace.

use super::Docker;
use super::checkpoint::{ContainerCheckpoint, key};
use crate::{Environment, ORIGIN_LABEL};

/// Their containers' names. A stream that cannot be looked at now is left for the next scan.
pub(super) fn unfinished(docker: &Docker, environment: &Environment) -> Vec<String> {
    let (store, origin) = (environment.store(), docker.origin());
    let origin = environment.rules().mask_field(ORIGIN_LABEL, &origin);
    let names = store.list().unwrap_or_default().into_iter().filter(|name| {
        let labels = store.info(name).map(|info| info.labels).unwrap_or_default();
        labels.get(ORIGIN_LABEL) == Some(&origin)
            && docker.selects(name.as_str(), &labels)
            && (environment.peek(name, &key(name.as_str())))
                .and_then(|bytes| ContainerCheckpoint::decode(&bytes))
                .is_some_and(|checkpoint| checkpoint.drained.is_none())
    });
    names.map(|name| name.to_string()).collect()
}
