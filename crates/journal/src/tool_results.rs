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

/// Removes a run's results, after the run. They are among `listed`, which is in order. One that is in
/// use is left to a sweep.
pub(crate) fn remove_results(
    store: &(impl Store + ?Sized),
    run: &StreamName,
    listed: &[StreamName],
    force: bool,
) -> Result<()> {
    let prefix = result_prefix(run);
    let rest = &listed[listed.partition_point(|name| name.as_str() < prefix.as_str())..];
    let names = &rest[..rest.partition_point(|name| name.as_str().starts_with(&prefix))];
    for (name, info) in names.iter().zip(store.infos(names)) {
        if info.is_ok_and(|info| run_of(name, &info.labels).as_ref() == Some(run)) {
            match store.remove_alone(name, true, force) {
                Err(Error::NotFound(_) | Error::InUse(_)) => {}
                removed => removed?,
            }
        }
    }
    Ok(())
}

/// [`Store::remove`] for each name as it is taken, with two listings of the store in all. `tell` hears
/// how each went.
pub fn remove_many(
    store: &dyn Store,
    names: impl Iterator<Item = StreamName>,
    force: bool,
    mut tell: impl FnMut(Result<()>),
) -> Result<()> {
    let (before, mut removed) = (store.list()?, Vec::new());
    for name in names {
        tell(store.remove_alone(&name, false, force).and_then(|()| {
            removed.push(name.clone());
            remove_results(store, &name, &before, force)
        }));
    }
    // A run may have made more results before its turn came. Those of a new run of its name stay.
    let mut new = store.list()?;
    removed.retain(|run| new.binary_search(run).is_err());
    new.retain(|name| before.binary_search(name).is_err());
    removed.iter().try_for_each(|run| remove_results(store, run, &new, force))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MemoryStore, WriterOptions};

    #[test]
    fn many_runs_go_with_their_results_even_those_made_meanwhile() {
        let store = MemoryStore::new(0);
        let make = |name: &str, run: Option<&str>| {
            let labels = Labels::from_iter(run.map(|run| (RUN_LABEL.into(), run.into())));
            let options = WriterOptions { labels, ..WriterOptions::default() };
            drop(store.open_writer(&name.parse().unwrap(), &options).unwrap());
        };
        ["a", "a-1", "a.own", "b", "c"].into_iter().for_each(|name| make(name, None));
        ["a", "b", "c"].into_iter().for_each(|run| make(&format!("{run}.early"), Some(run)));
        let names = ["a", "absent", "b"].into_iter().map(|name| {
            if name == "b" {
                make("b.late", Some("b"));
            }
            name.parse().unwrap()
        });
        let mut told = Vec::new();
        remove_many(&store, names, true, |removed| told.push(removed.is_ok())).unwrap();
        assert_eq!(told, [true, false, true]);
        let left = Vec::from_iter(store.list().unwrap().iter().map(ToString::to_string));
        assert_eq!(left, ["a-1", "a.own", "c", "c.early"]);
    }
}
