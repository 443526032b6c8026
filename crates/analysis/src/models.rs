//! Tokens and cost by model, which can be added and taken away.

use std::sync::Arc;

use tailspool_parse::agents::Tokens;

use crate::prices::Rates;
use crate::summary::{Model, Summary};

const MAX_MODELS: usize = 64;
/// Stands for all the names beyond that.
const OTHERS: &str = "(others)";
/// Stands for a model that the agent does not name.
pub const UNKNOWN_MODEL: &str = "(unknown)";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ModelTotal {
    pub name: Arc<str>,
    pub tokens: Tokens,
    pub cost_usd: f64,
    /// How many of the figures in it were priced by us, and how many by nobody.
    pub estimated: u64,
    pub unpriced: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ByModel(Vec<ModelTotal>);

impl ModelTotal {
    /// At the agent's own figure, or else at `rates`.
    pub fn new(
        name: Arc<str>,
        tokens: Tokens,
        own_cost: Option<f64>,
        rates: impl FnOnce() -> Option<Rates>,
    ) -> Self {
        let cost = own_cost.or_else(|| Some(rates()?.cost(tokens)));
        let estimated = u64::from(own_cost.is_none() && cost.is_some());
        Self {
            name,
            tokens,
            cost_usd: cost.unwrap_or(0.0),
            estimated,
            unpriced: cost.is_none().into(),
        }
    }

    pub fn own_cost(&self) -> Option<f64> {
        (self.estimated + self.unpriced == 0).then_some(self.cost_usd)
    }
}

impl ByModel {
    pub fn add(&mut self, more: &ModelTotal) {
        let is_full = self.0.len() >= MAX_MODELS && self.0.iter().all(|it| it.name != more.name);
        let name = if is_full { OTHERS.into() } else { more.name.clone() };
        let Some(model) = self.0.iter_mut().find(|it| it.name == name) else {
            return self.0.push(ModelTotal { name, ..*more });
        };
        model.tokens = model.tokens.plus(more.tokens);
        model.cost_usd += more.cost_usd;
        model.estimated += more.estimated;
        model.unpriced += more.unpriced;
    }

    /// Takes back what was added.
    pub fn remove(&mut self, less: &ModelTotal) {
        if let Some(model) =
            self.0.iter_mut().find(|it| it.name == less.name || &*it.name == OTHERS)
        {
            model.tokens = model.tokens.minus(less.tokens);
            model.cost_usd = (model.cost_usd - less.cost_usd).max(0.0);
            model.estimated = model.estimated.saturating_sub(less.estimated);
            model.unpriced = model.unpriced.saturating_sub(less.unpriced);
        }
        self.0.retain(|model| !model.tokens.is_zero());
    }

    pub fn add_all(&mut self, more: &Self) {
        more.0.iter().for_each(|model| self.add(model));
    }

    /// What a running total has gained since `before`.
    pub fn since(&self, before: &Self) -> Self {
        let mut gained = self.clone();
        before
            .0
            .iter()
            .for_each(|it| gained.remove(&ModelTotal { estimated: 0, unpriced: 0, ..it.clone() }));
        let tokens = self.tokens().minus(before.tokens());
        // An agent's totals may have other names for the models than its answers have.
        if gained.tokens().minus(tokens).is_zero() { gained } else { self.share(tokens) }
    }

    /// So many of its tokens, under its largest model, at their part of its cost.
    pub fn share(&self, tokens: Tokens) -> Self {
        let weight = |tokens| Rates::TYPICAL.cost(tokens);
        let largest = self.0.iter().max_by(|a, b| weight(a.tokens).total_cmp(&weight(b.tokens)));
        let cost = self.cost_usd().map(|cost| cost * weight(tokens) / weight(self.tokens()));
        let share = largest.filter(|_| !tokens.is_zero()).map(|largest| ModelTotal {
            name: largest.name.clone(),
            tokens,
            cost_usd: cost.unwrap_or(0.0),
            estimated: cost.is_some().into(),
            unpriced: cost.is_none().into(),
        });
        Self(Vec::from_iter(share))
    }

    /// Shares out the agent's own figure for all of it, unless each model has one.
    pub fn set_cost(&mut self, cost_usd: f64) {
        let all = Rates::TYPICAL.cost(self.tokens());
        if !self.has_own_cost() {
            for model in &mut self.0 {
                let cost = cost_usd * Rates::TYPICAL.cost(model.tokens) / all;
                *model = ModelTotal::new(model.name.clone(), model.tokens, Some(cost), || None);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &ModelTotal> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn unpriced(&self) -> impl Iterator<Item = &ModelTotal> {
        self.0.iter().filter(|model| model.unpriced > 0)
    }

    pub fn names_no_model(&self) -> bool {
        self.0.iter().all(|model| &*model.name == UNKNOWN_MODEL)
    }

    pub fn has_own_cost(&self) -> bool {
        !self.is_empty() && self.0.iter().all(|model| model.own_cost().is_some())
    }

    pub fn tokens(&self) -> Tokens {
        self.0.iter().map(|model| model.tokens).fold(Tokens::default(), Tokens::plus)
    }

    /// Of the models that have a price. None if none has.
    pub fn cost_usd(&self) -> Option<f64> {
        let priced = self.0.iter().filter(|model| model.unpriced == 0 || model.cost_usd > 0.0);
        priced.map(|model| model.cost_usd).reduce(|sum, cost| sum + cost)
    }

    pub fn report(&self, summary: &mut Summary) {
        let rounded = |cost: f64| (cost * 1e8).round() / 1e8;
        let nonzero = |count: u64| Some(count).filter(|&count| count > 0);
        if !self.is_empty() {
            let tokens = self.tokens();
            summary.input_tokens = Some(tokens.input);
            summary.output_tokens = Some(tokens.output);
            summary.cache_read_tokens = nonzero(tokens.cache_read);
            summary.cache_write_tokens = nonzero(tokens.cache_write);
        }
        summary.cost_usd = self.cost_usd().map(rounded);
        summary.cost_estimated = self.0.iter().any(|model| model.estimated > 0);
        let mut models = Vec::from_iter(&self.0);
        models.sort_by(|a, b| {
            rounded(b.cost_usd).total_cmp(&rounded(a.cost_usd)).then(a.name.cmp(&b.name))
        });
        let unpriced = models.iter().filter(|model| model.unpriced > 0);
        summary.unpriced_models = unpriced.map(|model| model.name.to_string()).collect();
        let listed = models.into_iter().map(|model| Model {
            name: model.name.to_string(),
            input_tokens: model.tokens.input,
            output_tokens: model.tokens.output,
            cache_read_tokens: nonzero(model.tokens.cache_read),
            cache_write_tokens: nonzero(model.tokens.cache_write),
            cost_usd: (model.unpriced == 0).then(|| rounded(model.cost_usd)),
            cost_estimated: model.estimated > 0,
        });
        summary.models = listed.collect();
    }
}
