//! Which streams a sweep removes, and in what order: the expired, then tool results, then the rest,
//! each the oldest first. It is the same for every store.
//!
//! A tool result never costs another stream its place, and it goes when its run does.

use std::collections::{HashMap, HashSet};

use crate::pools::Pools;
use crate::{Labels, Micros, RemovalReason, Result, StreamName, is_tool_result, run_of};

/// A stream as a sweep found it.
pub struct Candidate<T> {
    pub name: StreamName,
    pub bytes: u64,
    pub updated: Micros,
    pub is_idle: bool,
    pub has_expired: bool,
    pub kinship: Kinship,
    /// By which the store knows that the stream has not changed since.
    pub version: T,
}

/// What a stream's name and labels mean to a sweep.
pub struct Kinship {
    pool: usize,
    is_tool_result: bool,
    run: Option<StreamName>,
}

impl Kinship {
    pub fn new(pools: &Pools, name: &StreamName, labels: &Labels) -> Self {
        let pool = pools.index_of(name, labels);
        Self { pool, is_tool_result: is_tool_result(labels), run: run_of(name, labels) }
    }
}

/// Why a stream is to go.
#[derive(Clone, Copy)]
pub struct Grounds {
    pub reason: RemovalReason,
    pub with_run: bool,
}

impl From<RemovalReason> for Grounds {
    fn from(reason: RemovalReason) -> Self {
        Self { reason, with_run: false }
    }
}

/// `remove` says whether the stream is gone, and may correct the pools' overhead. The pools must
/// already count every candidate: see [`Pools::add`].
pub fn evict<T>(
    pools: &mut Pools,
    mut candidates: Vec<Candidate<T>>,
    mut remove: impl FnMut(&Candidate<T>, Grounds, &mut Pools) -> Result<bool>,
) -> Result<()> {
    // The expired may make room enough.
    candidates.sort_by_key(|it| (!it.has_expired, !it.kinship.is_tool_result, it.updated));
    let mut results: HashMap<&StreamName, Vec<&Candidate<T>>> = HashMap::new();
    for candidate in candidates.iter().filter(|it| it.is_idle) {
        if let Some(run) = &candidate.kinship.run {
            results.entry(run).or_default().push(candidate);
        }
    }
    // An agent is about to read the result that it has just been told of.
    let running = candidates.iter().filter(|it| !it.is_idle);
    let awaited: HashSet<_> =
        running.filter_map(|run| Some(&results.get(&run.name)?.last()?.name)).collect();

    let mut gone = HashSet::new();
    let mut take = |candidate: &Candidate<T>, grounds, pools: &mut Pools| -> Result<bool> {
        if gone.contains(&candidate.name) || !remove(candidate, grounds, pools)? {
            return Ok(false);
        }
        pools.subtract(candidate);
        Ok(gone.insert(candidate.name.clone()))
    };
    for candidate in candidates.iter().filter(|it| it.is_idle) {
        let reason = match pools.excess(candidate) {
            _ if candidate.has_expired => RemovalReason::Expired,
            Some(reason) if !awaited.contains(&candidate.name) => reason,
            _ => continue,
        };
        if take(candidate, reason.into(), pools)? {
            for result in results.get(&candidate.name).into_iter().flatten() {
                take(result, Grounds { reason, with_run: true }, pools)?;
            }
        }
    }
    Ok(())
}

impl Pools {
    pub fn add<T>(&mut self, Candidate { bytes, kinship, .. }: &Candidate<T>) {
        let pool = self.get(kinship.pool);
        pool.bytes += bytes;
        pool.of_tool_results += if kinship.is_tool_result { *bytes } else { 0 };
    }

    fn subtract<T>(&mut self, Candidate { bytes, kinship, .. }: &Candidate<T>) {
        let pool = self.get(kinship.pool);
        pool.bytes -= bytes;
        pool.of_tool_results -= if kinship.is_tool_result { *bytes } else { 0 };
    }

    /// The limit that the stream stands in the way of, if any.
    fn excess<T>(&mut self, Candidate { kinship, .. }: &Candidate<T>) -> Option<RemovalReason> {
        let pool = self.get(kinship.pool);
        let exempt = if kinship.is_tool_result { 0 } else { pool.of_tool_results };
        (pool.bytes - exempt > pool.limit).then_some(pool.reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{RUN_LABEL, Tenants};

    /// Each takes 10 bytes, and they are oldest first. `!` marks the running and `+` the expired.
    fn evicted(limit: u64, streams: &[&str]) -> Vec<String> {
        let mut pools = Pools::new(Tenants::default(), limit);
        let candidate = |(updated, text): (Micros, &&str)| {
            let name: StreamName = text.trim_end_matches(['!', '+']).parse().unwrap();
            let run = text.split_once('.').map(|(run, _)| (RUN_LABEL.into(), run.into()));
            let kinship = Kinship::new(&pools, &name, &Labels::from_iter(run));
            let (is_idle, has_expired) = (!text.ends_with('!'), text.ends_with('+'));
            Candidate { name, bytes: 10, updated, is_idle, has_expired, kinship, version: () }
        };
        let candidates = Vec::from_iter((0..).zip(streams).map(candidate));
        candidates.iter().for_each(|it| pools.add(it));
        let mut removed = Vec::new();
        let note = |it: &Candidate<()>, grounds: Grounds, _: &mut Pools| {
            let with_run = if grounds.with_run { " with its run" } else { "" };
            removed.push(format!("{} {}{with_run}", it.name, grounds.reason.as_str()));
            Ok(true)
        };
        evict(&mut pools, candidates, note).unwrap();
        removed
    }

    #[test]
    fn tool_results_go_before_any_run() {
        assert_eq!(evicted(30, &["a", "b", "b.1", "b.2"]), ["b.1 store_limit"]);
        let all = ["b.1 store_limit", "b.2 store_limit", "a store_limit"];
        assert_eq!(evicted(10, &["a", "b", "b.1", "b.2"]), all);
    }

    #[test]
    fn a_result_that_has_to_stay_pushes_out_no_run() {
        assert_eq!(evicted(20, &["a", "b!", "b.1", "b.2", "b.3!"]), ["b.1 store_limit"]);
    }

    #[test]
    fn an_expired_run_takes_its_results_along_once() {
        let expected = ["a.1 expired", "a expired", "a.2 expired with its run"];
        assert_eq!(evicted(99, &["a+", "a.1+", "a.2", "b.1"]), expected);
    }
}
