//! How a stream is known for a kept tool result, and whose it is.

use crate::{Error, Labels, Result, Store, StreamName};

/// The label of a kept tool result that names the run that it was made in.
pub const RUN_LABEL: &str = "tailspool.run";
/// The label of a kept tool result that names the tool or program whose output it is.
pub const TOOL_LABEL: &str = "tailspool.tool";

const MAX_RUN_BYTES_IN_NAME: usize = 64;

pub fn is_tool_result(labels: &Labels) -> bool {
    labels.contains_key(TOOL_LABEL) || labels.contains_key(RUN_LABEL)
}

/// Starts the names of a run's results, so that they are found without a look at every stream.
pub fn result_prefix(run: &StreamName) -> String {
    format!("{run:.MAX_RUN_BYTES_IN_NAME$}.")
}

/// The run whose result the stream is.
pub fn run_of(name: &StreamName, labels: &Labels) -> Option<StreamName> {
    let run = labels.get(RUN_LABEL)?.parse().ok()?;
    name.as_str().starts_with(&result_prefix(&run)).then_some(run)
}

/// Removes a run's results, after the run. One that `remove` finds in use is left to a sweep.
pub fn remove_results(
    store: &dyn Store,
    run: &StreamName,
    remove: impl Fn(&StreamName) -> Result<()>,
) -> Result<()> {
    let prefix = result_prefix(run);
    let mut names = store.list()?;
    names.retain(|name| name.as_str().starts_with(&prefix));
    for (name, info) in names.iter().zip(store.infos(&names)) {
        if info.is_ok_and(|info| run_of(name, &info.labels).as_ref() == Some(run)) {
            match remove(name) {
                Err(Error::NotFound(_) | Error::InUse(_)) => {}
                removed => removed?,
            }
        }
    }
    Ok(())
}
