//! Takes out the expenses that several runs tell of, so that each counts once.
//!
//! One session can reach a store as an agent's output, as its file and as its telemetry, and those share
//! no ids. But a session does one thing at a time: where turns of different witnesses overlap, they are
//! the same work, and the witness that tells of the most tokens is believed. Apart from that, a line
//! that was copied, as into a fork, counts for the first run that has it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use tailspool_analysis::{Amount, Expenses, SessionTurn};
use tailspool_journal::Micros;

use crate::entry::spanning;

pub(crate) struct RunExpenses {
    pub is_supervised: bool,
    pub expenses: Expenses,
}

struct Told<'a> {
    run: usize,
    /// None for all that we saw a process do: two processes never did the same work.
    witness: Option<usize>,
    turn: &'a mut SessionTurn,
}

/// The runs are oldest first.
pub(crate) fn count_once(runs: &mut [RunExpenses]) {
    let mut all = Vec::new();
    for (run, RunExpenses { is_supervised, expenses }) in runs.iter_mut().enumerate() {
        for turn in expenses.turns.iter_mut().filter(|turn| turn.session != 0) {
            let witness = (!*is_supervised && !turn.is_undated).then_some(run);
            all.push(Told { run, witness, turn });
        }
    }
    all.sort_by_key(|told| told.turn.session);
    for session in all.chunk_by_mut(|a, b| a.turn.session == b.turn.session) {
        if session.iter().any(|told| told.run != session[0].run) {
            join_subagents(session);
            join_services(session);
            date_by_answers(session);
            settle(session);
        }
    }

    let mut owners = HashMap::default();
    for (run, RunExpenses { expenses, .. }) in runs.iter_mut().enumerate() {
        for turn in &mut expenses.turns {
            turn.expenses.retain(|expense| *owners.entry(expense.line).or_insert(run) == run);
        }
    }
}

/// A subagent's file may have a stream of its own. It tells of other work than its parent's file, though
/// at the same time, so they are one witness.
fn join_subagents(session: &mut [Told<'_>]) {
    let is_file = |told: &Told<'_>| told.witness.is_some() && told.turn.is_from_files;
    let files = || session.iter().filter(|told| is_file(told));
    let parents = BTreeSet::from_iter(files().filter(|it| !it.turn.is_subagents).map(|it| it.run));
    let witness = parents.first().copied().or(files().next().map(|told| told.run));
    for told in session.iter_mut().filter(|told| is_file(told) && !parents.contains(&told.run)) {
        told.witness = witness;
    }
}

/// Several services may work on one conversation at once, and each one's telemetry tells its own part.
fn join_services(session: &mut [Told<'_>]) {
    let mut first = None;
    for told in session.iter_mut().filter(|told| told.turn.is_from_telemetry) {
        told.witness = told.witness.map(|own| *first.get_or_insert(own));
    }
}

/// Output that was saved and recorded later has the times of its recording. Its answers' ids may tell.
fn date_by_answers(session: &mut [Told<'_>]) {
    let mut dated = HashMap::default();
    for Told { turn, .. } in session.iter().filter(|told| told.witness.is_some()) {
        let answers = turn.expenses.iter().filter(|expense| expense.answer != [0; 4]);
        dated.extend(answers.map(|expense| (expense.answer, (turn.start, expense.time))));
    }
    for Told { turn, .. } in session.iter_mut().filter(|told| told.turn.is_undated) {
        let spans = turn.expenses.iter().filter_map(|expense| dated.get(&expense.answer).copied());
        let Some((start, end)) = spans.reduce(spanning) else { continue };
        turn.start = start;
        turn.end = end;
        for expense in &mut turn.expenses {
            expense.time = dated.get(&expense.answer).map_or(end, |(_, time)| *time);
        }
    }
}

fn settle(mut session: &mut [Told<'_>]) {
    session.sort_by_key(|told| told.turn.start);
    let mut counted = Amount::default();
    while !session.is_empty() {
        let mut end = Micros::MIN;
        let is_later = |(index, told): (usize, &Told<'_>)| {
            let is_later = index > 0 && told.turn.start > end;
            end = end.max(told.turn.end);
            is_later
        };
        let count = session.iter().enumerate().position(is_later).unwrap_or(session.len());
        let overlapping;
        (overlapping, session) = session.split_at_mut(count);

        let mut sums = BTreeMap::new();
        for Told { witness, turn, .. } in overlapping.iter_mut() {
            let sum = sums.entry(*witness).or_insert(counted);
            leave_out_earlier_life(turn, *sum);
            *sum = sum.plus(Amount::sum(&turn.expenses));
        }
        // Of equals, the process: its stream has the run's labels.
        let best = sums.into_iter().rev().max_by_key(|(_, sum)| sum.tokens());
        let Some((believed, sum)) = best else { return };
        for told in overlapping.iter_mut().filter(|told| told.witness != believed) {
            told.turn.expenses.clear();
        }
        counted = sum;
    }
}

/// A resumed agent's totals may run on from before. As within a run, that shows only in their size.
fn leave_out_earlier_life(turn: &mut SessionTurn, earlier: Amount) {
    let own = Amount::sum(&turn.expenses).minus(earlier);
    if earlier.tokens() > 0 && earlier.minus(turn.unexplained).tokens() == 0 && own.tokens() > 0 {
        own.share_out(&mut Vec::from_iter(&mut turn.expenses));
    }
}
