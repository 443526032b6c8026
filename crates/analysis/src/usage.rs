//! Tokens and cost, with everything counted once.
//!
//! Each attempt of each session has its own account. Its figure is the agent's totals, and for what
//! they do not cover the sum of its messages. A message counts by its id, at its highest figures.

use std::collections::HashMap;
use std::ops::Add;

use tailspool_common::{Recent, key_of};
use tailspool_parse::agents::{Tokens, Totals};
use tailspool_parse::json::Text;

use crate::summary::Summary;

const MAX_SESSIONS: usize = 4096;
const REMEMBERED_MESSAGES: usize = 50_000;

/// Where a line belongs.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub session: u64,
    pub attempt: u64,
    pub source: u64,
    pub seq: u64,
}

#[derive(Clone, Copy, Default)]
struct Account {
    attempt: u64,
    totals: Tokens,
    /// The source of the totals. Another source may be behind, and say later what they cover.
    totals_source: Option<u64>,
    messages: Tokens,
    after_totals: Tokens,
    /// There has been work since the last totals, of which only totals would tell the tokens.
    is_unmetered: bool,
}

#[derive(Clone, Default)]
struct Session {
    /// Of the last two attempts, the latest last.
    accounts: [Account; 2],
    earlier: UsageTotals,
    /// As last reported.
    running: Tokens,
    running_cost: f64,
}

/// Tokens and cost that are settled.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UsageTotals {
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
    /// The last record that added to them.
    seq: Option<u64>,
    has_totals: bool,
    lacks_totals: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Usage {
    sessions: HashMap<u64, Session>,
    /// All of the cost, and the tokens of sessions that are no longer held.
    settled: UsageTotals,
    /// With the attempt and session that each was first seen in.
    messages: Recent<(Tokens, u64, u64), REMEMBERED_MESSAGES>,
}

impl Add for UsageTotals {
    type Output = Self;

    fn add(self, later: Self) -> Self {
        Self {
            tokens: self.tokens.plus(later.tokens),
            cost_usd: self.cost_usd.into_iter().chain(later.cost_usd).reduce(f64::add),
            seq: later.seq.or(self.seq),
            has_totals: self.has_totals || later.has_totals,
            lacks_totals: self.lacks_totals || later.lacks_totals,
        }
    }
}

impl UsageTotals {
    pub(crate) fn report(&self, summary: &mut Summary) {
        if !self.tokens.is_zero() {
            let Tokens { input, output, cache_read, cache_write } = self.tokens;
            summary.input_tokens = Some(input);
            summary.output_tokens = Some(output);
            summary.cache_read_tokens = Some(cache_read).filter(|&count| count > 0);
            summary.cache_write_tokens = Some(cache_write).filter(|&count| count > 0);
        }
        summary.cost_usd = self.cost_usd.map(|cost| (cost * 1e8).round() / 1e8);
        summary.usage_seq = self.seq;
    }

    /// A transcript alone never has totals, and is complete once its run has succeeded.
    pub(crate) fn misses_totals(&self, has_succeeded: bool) -> bool {
        self.lacks_totals && (self.has_totals || !has_succeeded)
    }
}

impl Account {
    fn sum(&self) -> UsageTotals {
        let has_totals = self.totals_source.is_some();
        let uncovered = if has_totals { self.after_totals } else { self.messages };
        let tokens = self.totals.plus(uncovered).with(self.messages, u64::max);
        let lacks_totals = self.is_unmetered || !uncovered.is_zero();
        UsageTotals { tokens, has_totals, lacks_totals, ..UsageTotals::default() }
    }
}

impl Session {
    fn account(&mut self, attempt: u64) -> &mut Account {
        if attempt > self.accounts[1].attempt {
            self.earlier = self.earlier + self.accounts[0].sum();
            self.accounts = [self.accounts[1], Account { attempt, ..Account::default() }];
        }
        &mut self.accounts[usize::from(attempt == self.accounts[1].attempt)]
    }

    fn sum(&self) -> UsageTotals {
        self.accounts.iter().map(Account::sum).fold(self.earlier, Add::add)
    }
}

impl Usage {
    fn session(&mut self, key: u64) -> &mut Session {
        if self.sessions.len() == MAX_SESSIONS && !self.sessions.contains_key(&key) {
            self.settled = self.totals();
            self.sessions.clear();
        }
        self.sessions.entry(key).or_default()
    }

    pub fn take_message(&mut self, origin: Origin, id: Text<'_>, tokens: Tokens) {
        let key = if id.as_written().is_empty() { origin.seq } else { key_of(id) };
        let (more, attempt, session, is_new) = match self.messages.get_mut(key) {
            Some((known, attempt, session)) => {
                let more = tokens.minus(*known);
                *known = known.plus(more);
                (more, *attempt, *session, false)
            }
            None => {
                self.messages.insert(key, (tokens, origin.attempt, origin.session), 1);
                (tokens, origin.attempt, origin.session, true)
            }
        };
        if more.is_zero() {
            return;
        }
        self.settled.seq = Some(origin.seq);
        let account = self.session(session).account(attempt);
        account.messages = account.messages.plus(more);
        if account.totals_source == Some(origin.source)
            && (is_new || !account.after_totals.is_zero())
        {
            account.after_totals = account.after_totals.plus(more);
        }
    }

    /// Takes work of an agent whose messages have no figures.
    pub fn take_unmetered(&mut self, origin: Origin) {
        self.session(origin.session).account(origin.attempt).is_unmetered = true;
    }

    pub fn take_totals(&mut self, origin: Origin, Totals { turn, running, cost_usd }: Totals) {
        let session = self.session(origin.session);
        let account = session.account(origin.attempt);
        account.is_unmetered &= turn.or(running).is_none();
        let is_first = account.totals_source.is_none();
        let (tokens, goes_on) = match running {
            // Whether a resumed session carries its totals over shows only in their size.
            Some(running) => {
                let all_before = (session.earlier + session.accounts[0].sum()).tokens;
                let holds = |before: &Tokens| {
                    !before.is_zero()
                        && before.plus(turn.unwrap_or_default()).minus(running).is_zero()
                };
                let candidates =
                    is_first.then_some(all_before).into_iter().chain([session.running]);
                let before = candidates.into_iter().find(holds);
                session.running = running;
                (running.minus(before.unwrap_or_default()), before.is_some())
            }
            None => (turn.unwrap_or_default(), !is_first),
        };
        // A crash's result is all zeros, and says nothing.
        let cost = cost_usd.filter(|&cost| cost > 0.0 || !tokens.is_zero()).map(|cost| {
            let before = std::mem::replace(&mut session.running_cost, cost);
            if goes_on && cost >= before { cost - before } else { cost }
        });
        if !tokens.is_zero() {
            let account = session.account(origin.attempt);
            account.totals = account.totals.plus(tokens);
            account.totals_source = Some(origin.source);
            account.after_totals = Tokens::default();
        }
        if let Some(cost) = cost {
            *self.settled.cost_usd.get_or_insert(0.0) += cost;
        }
        if cost.is_some() || !tokens.is_zero() {
            self.settled.seq = Some(origin.seq);
        }
    }

    pub fn totals(&self) -> UsageTotals {
        self.sessions.values().map(Session::sum).fold(self.settled, Add::add)
    }
}
