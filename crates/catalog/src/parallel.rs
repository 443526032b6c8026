//! Work on a list, shared among a few threads.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Each may hold some tens of megabytes.
const MAX_THREADS: usize = 4;

pub(crate) fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    map_until(items, |_, item| work(item), |_| false)
}

/// The results for the first items, in their order. Once one `is_enough`, no more are begun.
pub(crate) fn map_until<T: Sync, U: Send>(
    items: &[T],
    work: impl Fn(usize, &T) -> U + Sync,
    is_enough: impl Fn(&U) -> bool + Sync,
) -> Vec<U> {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    let next = AtomicUsize::new(0);
    let worker = || {
        let take = || {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let result = work(index, items.get(index)?);
            if is_enough(&result) {
                next.store(items.len(), Ordering::Relaxed);
            }
            Some((index, result))
        };
        Vec::from_iter(std::iter::from_fn(take))
    };
    let mut results = std::thread::scope(|scope| {
        let start =
            |_| std::thread::Builder::new().name("catalog".into()).spawn_scoped(scope, worker).ok();
        let helpers =
            Vec::from_iter((1..items.len().min(MAX_THREADS).min(*CORES)).filter_map(start));
        let mut results = worker();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
