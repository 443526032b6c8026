//! Tokens and cost, added up by time, model, agent, repository or label.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use tailspool_analysis::{Amount, Expense, PricedModel};
use tailspool_journal::Micros;
use tailspool_query::Result;

use crate::cursor::page_by_rank;
use crate::duplicates::{RunExpenses, count_once};
use crate::select::{RunRef, Scope};
use crate::{PageLimit, Spent, UsageGrouping, UsageKey, UsagePage, UsageRow, parallel};

/// Every zone's hours begin on one.
const QUARTER_HOUR: Micros = 15 * 60 * 1_000_000;

#[derive(Default)]
struct Sum {
    amount: Amount,
    runs: u64,
    last_run: Option<usize>,
    has_cost: bool,
    is_estimated: bool,
    unpriced: BTreeSet<String>,
}

/// The hour and the day by which rows are ordered, and then the keys' values.
type RowKey = (Option<Date>, Option<i64>, Vec<Option<String>>);

pub(crate) fn answer(
    scope: &Scope<'_>,
    grouping: &UsageGrouping,
    page: &PageLimit,
) -> Result<UsagePage> {
    // Runs of other times may tell what a resumed session had spent before.
    let mut runs = scope.runs(|it| it.run.is_run && !it.is_tool_result());
    runs.sort_by_key(|it| (it.run.times, it.key()));
    let of_run = |it: &RunRef<'_>| RunExpenses {
        is_supervised: it.run.is_supervised,
        expenses: it.expenses(),
    };
    let mut spent = parallel::map(&runs, of_run);
    count_once(&mut spent);

    let mut rows = BTreeMap::<RowKey, Sum>::new();
    let mut total = Sum::default();
    for (index, (run, RunExpenses { expenses, .. })) in runs.iter().zip(&spent).enumerate() {
        let mut parts = BTreeMap::<_, Amount>::new();
        let all = expenses.turns.iter().flat_map(|turn| &turn.expenses);
        for Expense { time, model, amount, .. } in
            all.filter(|it| scope.filter.overlaps((it.time, it.time)))
        {
            let part = parts.entry((time.div_euclid(QUARTER_HOUR), *model)).or_default();
            *part = part.plus(*amount);
        }
        let wants_repo = scope.asker.sees_content && grouping.keys.contains(&UsageKey::Repo);
        let repo = wants_repo.then(|| run.details().repo).flatten();
        for ((quarter, model), amount) in parts {
            let Some(model) = expenses.models.get(model) else { continue };
            let key = row_key(grouping, quarter.saturating_mul(QUARTER_HOUR), run, model, &repo);
            rows.entry(key).or_default().add(index, model, amount);
            total.add(index, model, amount);
        }
    }

    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|((day, hour, _), sum)| {
        (*day, *hour, Reverse((sum.amount.0[4], sum.amount.tokens())))
    });
    let (rows, cursor) = page_by_rank(rows, page)?;
    let names = || grouping.keys.iter().map(UsageKey::to_string);
    let rows = rows.into_iter().map(|((.., values), sum)| sum.row(names().zip(values).collect()));
    let in_time = runs.iter().map(|it| it.run).filter(|run| scope.filter.overlaps(run.span));
    Ok(UsagePage {
        rows: rows.collect(),
        total: total.row(BTreeMap::new()),
        cursor,
        coverage: scope.coverage(in_time),
    })
}

fn row_key(
    grouping: &UsageGrouping,
    time: Micros,
    run: &RunRef<'_>,
    model: &PricedModel,
    repo: &Option<String>,
) -> RowKey {
    let instant = Timestamp::from_microsecond(time).unwrap_or(Timestamp::UNIX_EPOCH);
    let local = instant.to_zoned(grouping.zone.clone());
    let date = local.date();
    let monday = date.saturating_sub(i64::from(date.weekday().to_monday_zero_offset()).days());
    let value = |key: &UsageKey| match key {
        UsageKey::Hour => Some(local.strftime("%Y-%m-%dT%H:00:00%:z").to_string()),
        UsageKey::Day => Some(date.to_string()),
        UsageKey::Week => Some(monday.to_string()),
        UsageKey::Model => Some(model.name.clone()),
        UsageKey::Agent => run.run.agent.clone(),
        UsageKey::Repo => repo.clone(),
        UsageKey::Label(name) => run.stream.entry.labels.get(name).cloned(),
    };
    let has = |key| grouping.keys.contains(&key);
    let day = has(UsageKey::Day).then_some(date).or(has(UsageKey::Week).then_some(monday));
    let hour = instant.as_second() - i64::from(local.minute()) * 60 - i64::from(local.second());
    (day, has(UsageKey::Hour).then_some(hour), grouping.keys.iter().map(value).collect())
}

impl Sum {
    fn add(&mut self, run: usize, model: &PricedModel, amount: Amount) {
        self.amount = self.amount.plus(amount);
        self.runs += u64::from(self.last_run.replace(run) != Some(run));
        self.has_cost |= !model.is_unpriced || amount.cost_usd() > 0.0;
        self.is_estimated |= model.is_estimated;
        if model.is_unpriced && !self.unpriced.contains(&model.name) {
            self.unpriced.insert(model.name.clone());
        }
    }

    /// What is left out is what a summary leaves out.
    fn row(self, keys: BTreeMap<String, Option<String>>) -> UsageRow {
        let Amount([input, output, cache_read, cache_write, _]) = self.amount;
        let spent = Spent {
            input_tokens: (self.runs > 0).then_some(input),
            output_tokens: (self.runs > 0).then_some(output),
            cache_read_tokens: (cache_read > 0).then_some(cache_read),
            cache_write_tokens: (cache_write > 0).then_some(cache_write),
            cost_usd: self.has_cost.then(|| (self.amount.cost_usd() * 1e8).round() / 1e8),
            cost_estimated: self.is_estimated,
            unpriced_models: self.unpriced.into_iter().collect(),
        };
        UsageRow { runs: self.runs, spent, keys }
    }
}
