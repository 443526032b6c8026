//! When a run's tokens and cost were spent, and in which turn of which session.
//!
//! What was spent is for `usage` to say. The ledger only shares that out: among the answers, and where
//! an agent's totals say more than its answers, among the answers that those totals cover.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tailspool_common::{Recent, key_of};
use tailspool_journal::Micros;
use tailspool_parse::agents::{Channel, Part, Reading, Tokens};

use crate::models::{ByModel, ModelTotal};
use crate::usage::Origin;

/// Of each list. Past it, answers of one model share an entry for a minute.
const MAX_ENTRIES: usize = 100_000;
const MINUTE: Micros = 60_000_000;
const MAX_MODELS: usize = 256;
const NANOS_PER_USD: f64 = 1e9;

/// Tokens of input, output, cache reads and cache writes, and the cost. That is in billionths of a
/// dollar, so that sums are the same in any order.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq, Deserialize, Serialize)]
pub struct Amount(pub [u64; 5]);

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Expenses {
    /// Every model that was priced, whether or not anything is left under its name.
    pub models: Vec<PricedModel>,
    pub turns: Vec<SessionTurn>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PricedModel {
    pub name: String,
    pub is_estimated: bool,
    pub is_unpriced: bool,
}

/// From a prompt to the last expense before the next.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct SessionTurn {
    /// 0 if the agent names none.
    pub session: u64,
    pub start: Micros,
    pub end: Micros,
    /// Its times are those of its recording, and not the agent's.
    pub is_undated: bool,
    /// The session's files tell of all of it.
    pub is_from_files: bool,
    /// Telemetry tells of all of it.
    pub is_from_telemetry: bool,
    /// Subagents did all of it.
    pub is_subagents: bool,
    /// Tokens that only running totals tell of. They may be those of the session's earlier life.
    pub unexplained: Amount,
    pub expenses: Vec<Expense>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Expense {
    pub time: Micros,
    /// An index into the models.
    pub model: usize,
    pub amount: Amount,
    /// The same wherever its session tells of this answer. Zero if it is no one answer.
    pub answer: [u8; 4],
    /// The same in each copy of its line, as in a fork.
    pub line: [u8; 8],
}

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    models: Vec<Arc<str>>,
    answers: Vec<Entry>,
    gains: Vec<Gain>,
    /// When turns began, by session.
    starts: Vec<(u64, Micros)>,
    /// For each session, the last time that the agent gave, and in which attempt.
    last_written: Recent<Option<(u64, Micros)>, 4096>,
}

#[derive(Clone)]
struct Entry {
    session: u64,
    attempt: u64,
    is_dated: bool,
    channel: Channel,
    is_subagents: bool,
    expense: Expense,
}

/// What totals added under one model.
#[derive(Clone)]
struct Gain {
    /// It covers the answers until then.
    told: Micros,
    has_own_cost: bool,
    unexplained: Amount,
    entry: Entry,
}

impl Amount {
    const COST: usize = 4;

    fn new(tokens: Tokens, cost_usd: f64) -> Self {
        let cost = (cost_usd * NANOS_PER_USD).round() as u64;
        Self([tokens.input, tokens.output, tokens.cache_read, tokens.cache_write, cost])
    }

    fn of(model: &ModelTotal) -> Self {
        Self::new(model.tokens, model.cost_usd)
    }

    pub fn sum<'a>(expenses: impl IntoIterator<Item = &'a Expense>) -> Self {
        expenses.into_iter().fold(Self::default(), |sum, it| sum.plus(it.amount))
    }

    pub fn plus(self, other: Self) -> Self {
        self.with(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.with(other, u64::saturating_sub)
    }

    pub fn tokens(self) -> u64 {
        self.0[..Self::COST].iter().copied().fold(0, u64::saturating_add)
    }

    pub fn cost_usd(self) -> f64 {
        self.0[Self::COST] as f64 / NANOS_PER_USD
    }

    /// Scales the expenses to add up to it exactly. Returns that of which they have nothing to scale.
    pub fn share_out(self, expenses: &mut [&mut Expense]) -> Self {
        Self(std::array::from_fn(|part| {
            let sum: u128 = expenses.iter().map(|it| u128::from(it.amount.0[part])).sum();
            let (mut weight_left, mut left) = (sum, u128::from(self.0[part]));
            for amount in expenses.iter_mut().map(|it| &mut it.amount.0[part]) {
                let share = (left * u128::from(*amount)).checked_div(weight_left).unwrap_or(0);
                weight_left -= u128::from(*amount);
                left -= share;
                *amount = share as u64;
            }
            left as u64
        }))
    }

    fn with(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|part| join(self.0[part], other.0[part])))
    }
}

impl Entry {
    fn account(&self) -> (usize, u64, u64) {
        (self.expense.model, self.session, self.attempt)
    }
}

impl Ledger {
    /// Takes a line before its usage. `started` is when the attempt did.
    pub fn take_line(&mut self, origin: Origin, reading: &Reading<'_>, started: Option<Micros>) {
        let is_first = self.last_written.get_mut(origin.session).is_none();
        let last_written = self.last_written.get_or_default(origin.session);
        *last_written = reading.time.map(|time| (origin.attempt, time)).or(*last_written);
        let opens = |part: &Part<'_>| matches!(part, Part::Prompt { .. } | Part::Session { .. });
        let opens_turn = !reading.subagent && reading.parts.iter().any(opens);
        if (is_first || opens_turn) && self.starts.len() < MAX_ENTRIES {
            // An agent may print nothing until it is done.
            let unseen = started.filter(|_| !opens_turn && reading.time.is_none());
            self.starts.push((origin.session, unseen.unwrap_or(origin.time)));
        }
    }

    /// Returns the answer's place. `known` is that, and its figures, if it has been told before.
    pub fn take_answer(
        &mut self,
        origin: Origin,
        key: u64,
        known: Option<(usize, &ModelTotal)>,
        usage: &ModelTotal,
    ) -> usize {
        let mut new = self.entry(origin, usage, key);
        new.expense.answer = (key as u32 | 1).to_le_bytes();
        let shares = |last: &Entry| {
            last.account() == new.account() && last.expense.time / MINUTE == origin.time / MINUTE
        };
        let is_shared = self.answers.len() > MAX_ENTRIES && self.answers.last().is_some_and(shares);
        let shared = is_shared.then(|| (self.answers.len() - 1, Amount::default()));
        let Some((place, before)) = known.map(|(place, it)| (place, Amount::of(it))).or(shared)
        else {
            self.answers.push(new);
            return self.answers.len() - 1;
        };
        let entry = &mut self.answers[place];
        entry.expense.amount = entry.expense.amount.minus(before).plus(new.expense.amount);
        entry.expense.model = new.expense.model;
        if new.is_dated && !entry.is_dated {
            entry.is_dated = true;
            entry.expense = Expense { amount: entry.expense.amount, ..new.expense };
        }
        place
    }

    pub fn take_gain(&mut self, origin: Origin, gain: &ByModel, mut unexplained: Option<Tokens>) {
        // Totals seldom have a time, and a session may be recorded long after it was written.
        let last_written = *self.last_written.get_or_default(origin.session);
        let written = last_written.filter(|(attempt, _)| *attempt == origin.attempt);
        let dated = Origin { time: written.map_or(origin.time, |(_, time)| time), ..origin };
        for model in gain.iter().take(MAX_ENTRIES.saturating_sub(self.gains.len())) {
            let entry =
                self.entry(dated, model, key_of((origin.session, &model.name, model.tokens)));
            self.gains.push(Gain {
                told: origin.time,
                has_own_cost: model.own_cost().is_some(),
                unexplained: Amount::new(unexplained.take().unwrap_or_default(), 0.0),
                entry: Entry { is_dated: written.is_some(), ..entry },
            });
        }
    }

    /// The expenses add up to `totals`.
    pub fn settle(&self, totals: &ByModel) -> Expenses {
        let mut names = self.models.clone();
        let more = totals.iter().filter(|it| !self.models.contains(&it.name));
        names.extend(more.map(|it| it.name.clone()));
        let mut answers = self.answers.clone();
        answers.sort_by_key(|it| (it.account(), it.expense.time));
        let latest = self.gains.last().map(|gain| &gain.entry).or(self.answers.last());

        let mut models = Vec::new();
        let mut entries = Vec::new();
        for (model, name) in names.iter().enumerate() {
            let total = totals.iter().find(|it| it.name == *name);
            models.push(PricedModel {
                name: name.to_string(),
                is_estimated: total.is_some_and(|it| it.estimated > 0),
                is_unpriced: total.is_some_and(|it| it.unpriced > 0),
            });
            let count = answers.partition_point(|it| it.expense.model == model);
            let mut own = Vec::from_iter(answers.drain(..count));
            let Some(total) = total.map(Amount::of) else { continue };
            if Amount::sum(own.iter().map(|it| &it.expense)).tokens() != total.tokens()
                || self.gains.iter().any(|gain| gain.has_own_cost)
            {
                self.add_gains(model, &mut own);
            }
            let amount = share_out(total, &mut own);
            own.extend(latest.cloned().map(|latest| {
                let line = key_of((latest.expense.line, name)).to_le_bytes();
                let expense = Expense { model, amount, answer: [0; 4], line, ..latest.expense };
                Entry { expense, ..latest }
            }));
            entries.extend(own.into_iter().filter(|it| it.expense.amount != Amount::default()));
        }
        Expenses { models, turns: self.turns(entries) }
    }

    /// Raises a model's answers, which are in order, to the totals that cover them.
    fn add_gains(&self, model: usize, answers: &mut Vec<Entry>) {
        let mut gains =
            Vec::from_iter(self.gains.iter().filter(|it| it.entry.expense.model == model));
        gains.sort_by_key(|gain| (gain.entry.account(), gain.told));
        let mut uncovered = &mut answers[..];
        let mut rests = Vec::new();
        for gain in gains {
            let account = gain.entry.account();
            let start = uncovered.partition_point(|it| it.account() < account);
            let end = uncovered
                .partition_point(|it| (it.account(), it.expense.time) <= (account, gain.told));
            let (covered, later) =
                std::mem::take(&mut uncovered)[start..].split_at_mut(end - start);
            uncovered = later;
            let mut rest = gain.entry.clone();
            let mut sum = Amount::sum(covered.iter().map(|it| &it.expense));
            if gain.has_own_cost {
                sum.0[Amount::COST] = 0;
            }
            rest.expense.amount = share_out(sum.with(rest.expense.amount, u64::max), covered);
            rests.push(rest);
        }
        answers.extend(rests);
    }

    fn turns(&self, mut entries: Vec<Entry>) -> Vec<SessionTurn> {
        let mut starts = self.starts.clone();
        starts.sort_unstable();
        let start_of = |entry: &Entry| {
            let later = starts.partition_point(|&it| it <= (entry.session, entry.expense.time));
            let start = starts[..later].last().filter(|(session, _)| *session == entry.session);
            start.copied().unwrap_or((entry.session, entry.expense.time))
        };
        entries.sort_by_key(|it| (it.session, it.expense.time));
        let mut turns: Vec<SessionTurn> = Vec::new();
        for turn in entries.chunk_by(|a, b| start_of(a) == start_of(b)) {
            let (session, start) = start_of(&turn[0]);
            turns.push(SessionTurn {
                session,
                start,
                end: turn[turn.len() - 1].expense.time,
                is_undated: !turn.iter().any(|it| it.is_dated),
                is_from_files: turn.iter().all(|it| it.channel == Channel::SessionFile),
                is_from_telemetry: turn.iter().all(|it| it.channel == Channel::Telemetry),
                is_subagents: turn.iter().all(|it| it.is_subagents),
                unexplained: Amount::default(),
                expenses: turn.iter().map(|it| it.expense.clone()).collect(),
            });
        }
        for gain in self.gains.iter().filter(|gain| gain.unexplained.tokens() > 0) {
            let start = start_of(&gain.entry);
            if let Ok(at) = turns.binary_search_by_key(&start, |it| (it.session, it.start)) {
                turns[at].unexplained = gain.unexplained;
            }
        }
        turns
    }

    fn entry(&mut self, origin: Origin, usage: &ModelTotal, key: u64) -> Entry {
        let known = self.models.iter().position(|name| *name == usage.name);
        if known.is_none() && self.models.len() < MAX_MODELS {
            self.models.push(usage.name.clone());
        }
        let expense = Expense {
            time: origin.time,
            model: known.unwrap_or(self.models.len() - 1),
            amount: Amount::of(usage),
            answer: [0; 4],
            line: key_of((key, origin.time, origin.line)).to_le_bytes(),
        };
        let Origin { session, attempt, channel, is_subagents, .. } = origin;
        Entry { session, attempt, is_dated: origin.line.is_some(), channel, is_subagents, expense }
    }
}

fn share_out(amount: Amount, entries: &mut [Entry]) -> Amount {
    amount.share_out(&mut Vec::from_iter(entries.iter_mut().map(|it| &mut it.expense)))
}
