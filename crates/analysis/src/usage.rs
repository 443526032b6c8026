//! Tokens and cost, with everything counted once, and nothing that a session did before the run.
//!
//! Each attempt of each session has an account. Its figure is the agent's totals, which include the
//! requests that have no answer on record, and then the answers that the totals do not cover. An
//! answer counts once, at its highest figures.

use std::collections::HashMap;
use std::ops::AddAssign;
use std::sync::{Arc, LazyLock};

use tailspool_common::Recent;
use tailspool_journal::Micros;
use tailspool_parse::agents::{Channel, ModelUsage, Tokens, Totals};

use crate::ledger::Ledger;
use crate::models::{ByModel, ModelTotal, UNKNOWN_MODEL};
use crate::prices::{PriceBook, Prices, Rates};
use crate::quote::brief;

const MAX_SESSIONS: usize = 4096;
const REMEMBERED_ANSWERS: usize = 50_000;
const MAX_NAME_BYTES: usize = 128;

/// Where a line belongs.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub session: u64,
    pub attempt: u64,
    pub source: u64,
    pub channel: Channel,
    pub is_subagents: bool,
    pub seq: u64,
    pub time: Micros,
    /// Unless the time is only that of its recording: the same in every copy of the line.
    pub line: Option<u64>,
}

/// Tokens and cost that are settled.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsageTotals {
    pub(crate) models: ByModel,
    /// The last record that added to them.
    pub(crate) seq: Option<u64>,
    /// Some tokens would only have been told by totals that never came.
    pub(crate) lacks_totals: bool,
}

/// What a limit is held against.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spending {
    /// Cached ones included.
    pub tokens: u64,
    pub cost_usd: f64,
    /// The part of that which was filled in for tokens whose model is not named, or not yet.
    pub unnamed_cost_usd: f64,
    /// Those whose price was filled in.
    pub unpriced_models: Vec<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Usage {
    sessions: HashMap<u64, Session>,
    /// Of the sessions that are no longer held.
    settled: UsageTotals,
    answers: Recent<Answer, REMEMBERED_ANSWERS>,
    prices: PriceBook,
    /// By the agent's clock, when tokens were last added.
    spent_at: Micros,
    /// The last name of a model as it was written, and as it is shown.
    last_name: Option<(Vec<u8>, Arc<str>)>,
    /// Only if it is wanted when each token was spent.
    pub ledger: Option<Ledger>,
}

#[derive(Clone)]
struct Answer {
    usage: ModelTotal,
    is_final: bool,
    /// Where it was first seen.
    session: u64,
    attempt: u64,
    /// Its place in the ledger.
    entry: usize,
}

#[derive(Clone, Default)]
struct Session {
    /// Of the last two attempts, the latest last.
    accounts: [Account; 2],
    earlier: UsageTotals,
    /// It began before the run, and its running totals may include what it did then.
    is_resumed: bool,
    /// As last reported, and where.
    running: ByModel,
    running_from: Option<(Channel, u64)>,
    running_cost: f64,
}

#[derive(Clone, Default)]
struct Account {
    attempt: u64,
    totals: ByModel,
    answers: ByModel,
    /// The sources that have given totals. Another may be behind, and say later what they cover.
    totals_sources: [Option<u64>; 2],
    after_totals: Tokens,
    /// The latest answer's, for pricing what the totals do not cover.
    model: Option<(Arc<str>, Option<Rates>)>,
    /// The answers since the last totals whose figures are not final.
    provisional: u64,
    /// There has been work since the last totals that came with no figures.
    is_unmetered: bool,
}

impl UsageTotals {
    pub fn tokens(&self) -> Tokens {
        self.models.tokens()
    }

    /// Of the models that have a price.
    pub fn cost_usd(&self) -> Option<f64> {
        self.models.cost_usd()
    }
}

impl AddAssign for UsageTotals {
    fn add_assign(&mut self, later: Self) {
        self.models.add_all(&later.models);
        self.seq = later.seq.or(self.seq);
        self.lacks_totals = self.lacks_totals || later.lacks_totals;
    }
}

impl Account {
    fn sum(&self) -> UsageTotals {
        let lacks_totals = self.provisional > 0 || self.is_unmetered && self.answers.is_empty();
        UsageTotals { models: self.models(), seq: None, lacks_totals }
    }

    fn models(&self) -> ByModel {
        let Self { totals, answers, .. } = self;
        // Answers are priced one by one, which is more exact than pricing their sum.
        let says_no_more =
            totals.names_no_model() || totals.tokens().minus(answers.tokens()).is_zero();
        let costs_no_more =
            !totals.has_own_cost() && (answers.cost_usd().is_some() || totals.cost_usd().is_none());
        if totals.is_empty() || !answers.is_empty() && says_no_more && costs_no_more {
            return answers.clone();
        }
        let uncovered = answers.tokens().minus(totals.tokens()).with(self.after_totals, u64::max);
        let mut models = totals.clone();
        match &self.model {
            _ if uncovered.is_zero() => {}
            // No answer is missing, so the agent's cost covers these though its counts leave them out.
            Some((name, _)) if uncovered.output == 0 && totals.has_own_cost() => {
                models.add(&ModelTotal::new(name.clone(), uncovered, Some(0.0), || None));
            }
            Some((name, rates @ Some(_))) => {
                models.add(&ModelTotal::new(name.clone(), uncovered, None, || *rates))
            }
            _ => models.add_all(&totals.share(uncovered)),
        }
        models
    }
}

impl Session {
    fn account(&mut self, attempt: u64) -> &mut Account {
        if attempt > self.accounts[1].attempt {
            self.earlier += self.accounts[0].sum();
            self.accounts[0] = Account { attempt, ..Account::default() };
            self.accounts.swap(0, 1);
        }
        &mut self.accounts[usize::from(attempt == self.accounts[1].attempt)]
    }

    /// What running totals add to the run. `turn` is what is known to be new.
    fn gain(&self, running: &ByModel, turn: Tokens, is_first: bool) -> ByModel {
        let mut attempts_before = self.earlier.models.clone();
        attempts_before.add_all(&self.accounts[0].models());
        // Whether the totals go on from earlier ones shows only in their size.
        let holds = |before: &&ByModel| {
            !before.is_empty() && before.tokens().plus(turn).minus(running.tokens()).is_zero()
        };
        let mut candidates = [&attempts_before, &self.running];
        candidates.sort_by_key(|before| std::cmp::Reverse(before.tokens().all_input()));
        match candidates.into_iter().filter(|&it| is_first || it == &self.running).find(holds) {
            _ if self.is_resumed
                && self.running.is_empty()
                && !running.tokens().minus(turn).is_zero() =>
            {
                running.share(turn)
            }
            Some(before) => running.since(before),
            None => running.clone(),
        }
    }

    /// Whether totals only repeat those that have come, as stdout's and the session's do.
    fn has_had(&self, running: Tokens, origin: Origin) -> bool {
        let before = self.running.tokens();
        let is_no_more = running.minus(before).is_zero();
        self.running_from.is_some_and(|(channel, attempt)| {
            let is_echo = channel == Channel::SessionFile || before.minus(running).is_zero();
            is_no_more
                && (origin.channel == Channel::SessionFile || attempt == origin.attempt && is_echo)
        })
    }
}

impl Usage {
    pub fn new(prices: Prices) -> Self {
        Self { prices: PriceBook::new(prices), ..Self::default() }
    }

    pub fn totals(&self) -> UsageTotals {
        // In one order, so that the same records give the same sum of floats.
        let mut sessions = Vec::from_iter(&self.sessions);
        sessions.sort_unstable_by_key(|(key, _)| **key);
        let mut sum = self.settled.clone();
        for (_, session) in sessions {
            sum += session.earlier.clone();
            session.accounts.iter().for_each(|account| sum += account.sum());
        }
        sum
    }

    pub fn spending(&self, usage: &UsageTotals, fills_prices: bool) -> Spending {
        let tokens = usage.tokens();
        let mut spending = Spending {
            tokens: tokens.all_input().saturating_add(tokens.output),
            cost_usd: usage.cost_usd().unwrap_or(0.0),
            ..Spending::default()
        };
        for model in usage.models.unpriced().filter(|_| fills_prices) {
            let more = (self.prices.dearest().cost(model.tokens) - model.cost_usd).max(0.0);
            spending.cost_usd += more;
            spending.unnamed_cost_usd += if &*model.name == UNKNOWN_MODEL { more } else { 0.0 };
            spending.unpriced_models.push(model.name.to_string());
        }
        spending
    }

    /// A session that a later attempt resumes began within the run.
    pub fn note_resumed(&mut self, session: u64) {
        let session = self.session(session);
        session.is_resumed |= session.accounts[0].attempt == 0;
    }

    /// Takes work of an agent whose printed answers have no figures.
    pub fn take_unmetered(&mut self, origin: Origin) {
        self.session(origin.session).account(origin.attempt).is_unmetered = true;
    }

    pub fn take_answer(&mut self, origin: Origin, key: u64, is_final: bool, said: &ModelUsage<'_>) {
        let known = self.answers.remove(key);
        let before = known.as_ref().map(|known| &known.usage);
        let tokens = before.map_or(said.tokens, |before| before.tokens.with(said.tokens, u64::max));
        let name = before
            .filter(|_| said.model.is_none())
            .map_or_else(|| self.name_of(said), |it| it.name.clone());
        let own_cost = said.cost_usd.or(before.and_then(ModelTotal::own_cost));
        let rates = own_cost
            .is_none()
            .then(|| self.prices.rates(&name, origin.time, tokens.all_input()))
            .flatten();
        let mut answer = Answer {
            usage: ModelTotal::new(name.clone(), tokens, own_cost, || rates),
            is_final: is_final || known.as_ref().is_some_and(|known| known.is_final),
            session: known.as_ref().map_or(origin.session, |known| known.session),
            attempt: known.as_ref().map_or(origin.attempt, |known| known.attempt),
            entry: 0,
        };
        if let Some(ledger) = &mut self.ledger {
            let known = known.as_ref().map(|known| (known.entry, &known.usage));
            answer.entry = ledger.take_answer(origin, key, known, &answer.usage);
        }
        let more = tokens.minus(before.map(|before| before.tokens).unwrap_or_default());
        if !more.is_zero() {
            self.note_spent(origin);
        }

        let account = self.session(answer.session).account(answer.attempt);
        before.inspect(|before| account.answers.remove(before));
        account.answers.add(&answer.usage);
        account.model = Some((name, rates));
        match &known {
            None => account.provisional += u64::from(!is_final),
            Some(known) => {
                account.provisional =
                    account.provisional.saturating_sub((answer.is_final != known.is_final).into())
            }
        }
        let follows_totals = account.totals_sources.contains(&Some(origin.source));
        if follows_totals && (known.is_none() || !account.after_totals.is_zero()) {
            account.after_totals = account.after_totals.plus(more);
        }
        self.answers.insert(key, answer, 1);
    }

    pub fn take_totals(&mut self, origin: Origin, totals: &Totals<'_>) {
        let mut turn = self.by_model(&totals.turn, origin.time);
        let mut running = self.by_model(&totals.running, origin.time);
        // A crash's result is all zeros, and says nothing.
        if turn.is_empty() && running.is_empty() {
            return;
        }
        let own_cost = totals.cost_usd.filter(|&cost| cost > 0.0);
        let session = self.session(origin.session);
        let account = session.account(origin.attempt);
        let is_first = account.totals.is_empty();
        let new =
            turn.tokens().with(account.answers.tokens().minus(account.totals.tokens()), u64::max);

        let gain = if running.is_empty() {
            if let Some(cost) = own_cost {
                let before = std::mem::replace(&mut session.running_cost, cost);
                turn.set_cost(if !is_first && cost >= before { cost - before } else { cost });
            }
            turn
        } else if session.has_had(running.tokens(), origin) {
            ByModel::default()
        } else {
            own_cost.inspect(|&cost| running.set_cost(cost));
            let gain =
                if turn.has_own_cost() { turn } else { session.gain(&running, new, is_first) };
            session.running = running;
            session.running_from = Some((origin.channel, origin.attempt));
            gain
        };

        let is_whole_life = !session.is_resumed && gain == session.running;
        let account = session.account(origin.attempt);
        account.totals_sources[origin.channel as usize] = Some(origin.source);
        if !gain.is_empty() {
            account.totals.add_all(&gain);
            account.after_totals = Tokens::default();
        }
        account.provisional = 0;
        account.is_unmetered = false;
        if !gain.is_empty() {
            self.note_spent(origin);
        }
        if let Some(ledger) = &mut self.ledger {
            ledger.take_gain(origin, &gain, is_whole_life.then(|| gain.tokens().minus(new)));
        }
    }

    pub fn last_spent(&self) -> Option<(u64, Micros)> {
        Some((self.settled.seq?, self.spent_at))
    }

    fn note_spent(&mut self, origin: Origin) {
        self.settled.seq = Some(origin.seq);
        self.spent_at = origin.time;
    }

    fn session(&mut self, key: u64) -> &mut Session {
        if self.sessions.len() == MAX_SESSIONS && !self.sessions.contains_key(&key) {
            self.settled = self.totals();
            self.sessions.clear();
        }
        self.sessions.entry(key).or_default()
    }

    /// The sizes of the requests in a total are not known, so it is priced as short ones.
    fn by_model(&mut self, models: &[ModelUsage<'_>], time: Micros) -> ByModel {
        let mut all = ByModel::default();
        for said in models {
            let name = self.name_of(said);
            all.add(&ModelTotal::new(name.clone(), said.tokens, said.cost_usd, || {
                self.prices.rates(&name, time, 0)
            }));
        }
        all
    }

    /// Without a note in brackets, such as the size of its context.
    fn name_of(&mut self, usage: &ModelUsage<'_>) -> Arc<str> {
        static UNKNOWN: LazyLock<Arc<str>> = LazyLock::new(|| UNKNOWN_MODEL.into());
        let Some(model) = &usage.model else { return UNKNOWN.clone() };
        self.last_name.take_if(|(written, _)| written != model.as_written());
        let (_, name) = self.last_name.get_or_insert_with(|| {
            let name = brief(&model.decode(MAX_NAME_BYTES), MAX_NAME_BYTES);
            (model.as_written().into(), name.split('[').next().unwrap_or_default().into())
        });
        name.clone()
    }
}
