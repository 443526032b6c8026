//! What is past a limit, near one, or hidden from one. Each warning is given once.

use std::time::{Duration, Instant};

use tailspool_analysis::{Blindness, LOOP_ROUNDS, Loop, RunState, Spending, UNKNOWN_MODEL};
use tailspool_common::units::show_cost;
use tailspool_common::{counted, grouped};
use tailspool_parse::events::Diagnosis;
use tailspool_supervise::{Breach, Limit};

const WARNING_SHARE: f64 = 0.8;
/// An agent's session names the model of tokens that it has printed, a moment later.
const NAMING_TIME: Duration = Duration::from_millis(600);
/// A command may take a while to start its agent, and an agent to write its session.
const BLIND_TIMEOUT: Duration = Duration::from_secs(30);

/// On all that a run's agents do, in every attempt.
#[derive(Clone, Copy, Debug, Default)]
pub struct AgentLimits {
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_loops: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WarningKind {
    Looping,
    NearLimit,
    Unenforced,
}

#[derive(Clone, Debug)]
pub(crate) struct Warning {
    pub kind: WarningKind,
    /// It quotes nothing that was recorded.
    pub text: String,
    /// What only stderr and the journal get.
    pub detail: Option<String>,
    pub figures: Diagnosis,
}

pub(crate) struct Watchdog {
    limits: AgentLimits,
    /// A run that has passed a limit on spending stays past it.
    passed: Option<Limit>,
    has_neared: [bool; 2],
    /// Where the last loop that was warned of began.
    last_loop: Option<u64>,
    unnamed_since: Option<Instant>,
    blind_since: Option<Instant>,
    has_said_blind: bool,
    has_said_unpriced: bool,
}

/// One look at the state.
#[derive(Clone, Copy)]
pub(crate) struct Look<'a> {
    pub state: &'a RunState,
    pub now: Instant,
    /// The attempt is over, so nothing more will come to explain what is there.
    pub is_last: bool,
    pub is_store_failing: bool,
}

impl AgentLimits {
    pub fn is_any(&self) -> bool {
        self.limits_spending() || self.max_loops.is_some()
    }

    fn limits_spending(&self) -> bool {
        self.max_cost.is_some() || self.max_tokens.is_some()
    }

    pub(crate) fn figures(&self, spending: &Spending) -> Diagnosis {
        Diagnosis {
            cost_usd: (spending.cost_usd > 0.0).then(|| (spending.cost_usd * 1e8).round() / 1e8),
            tokens: Some(spending.tokens).filter(|&tokens| tokens > 0),
            max_cost: self.max_cost,
            max_tokens: self.max_tokens,
            max_loops: self.max_loops,
            ..Diagnosis::default()
        }
    }
}

impl Watchdog {
    pub fn new(limits: AgentLimits) -> Self {
        Self {
            limits,
            passed: None,
            has_neared: [false; 2],
            last_loop: None,
            unnamed_since: None,
            blind_since: None,
            has_said_blind: false,
            has_said_unpriced: false,
        }
    }

    pub fn check(
        &mut self,
        look: Look<'_>,
        spending: &Spending,
        warnings: &mut Vec<Warning>,
    ) -> Option<Breach> {
        let figures = self.limits.figures(spending);
        let spent = self.check_spending(look, spending, &figures, warnings);
        let looped =
            look.state.longest_loop().and_then(|found| self.check_loop(found, &figures, warnings));
        let breach = spent.or(looped);
        match &breach {
            None => warnings.extend(self.check_sight(look, &figures)),
            Some(Breach { limit: Limit::Loop, .. }) => {}
            // Far more may have been spent than was seen. But an agent that we end gives no totals.
            Some(_) => warnings.extend(self.check_sight(Look { is_last: false, ..look }, &figures)),
        }
        breach
    }

    fn check_spending(
        &mut self,
        look: Look<'_>,
        spending: &Spending,
        figures: &Diagnosis,
        warnings: &mut Vec<Warning>,
    ) -> Option<Breach> {
        let has_unnamed = spending.unnamed_cost_usd > 0.0;
        self.unnamed_since = self.unnamed_since.or(Some(look.now)).filter(|_| has_unnamed);
        let may_be_named =
            !look.is_last && self.unnamed_since.is_some_and(|since| look.now - since < NAMING_TIME);
        let cost = spending.cost_usd - if may_be_named { spending.unnamed_cost_usd } else { 0.0 };
        if !may_be_named {
            warnings.extend(self.check_prices(spending, figures));
        }

        let AgentLimits { max_cost, max_tokens, .. } = self.limits;
        let of_cost = max_cost.map(|max| {
            (Limit::Cost, cost / max, show_cost(cost), format!("--max-cost {}", show_cost(max)))
        });
        let of_tokens = max_tokens.map(|max| {
            let used = counted(spending.tokens, "token");
            (
                Limit::Tokens,
                spending.tokens as f64 / max as f64,
                used,
                format!("--max-tokens {}", grouped(max)),
            )
        });
        let mut breach = None;
        for (limit, share, used, flag) in of_cost.into_iter().chain(of_tokens) {
            let figures = Diagnosis { cause: Some(limit.name().into()), ..figures.clone() };
            if share >= WARNING_SHARE
                && !std::mem::replace(&mut self.has_neared[limit as usize], true)
            {
                let text = format!("{used} is {:.0}% of {flag}", share * 100.0);
                warnings.push(Warning {
                    kind: WarningKind::NearLimit,
                    text,
                    detail: None,
                    figures: figures.clone(),
                });
            }
            if share > 1.0 {
                self.passed.get_or_insert(limit);
            }
            if self.passed == Some(limit) {
                breach = Some(Breach { limit, text: format!("{used} is over {flag}"), figures });
            }
        }
        breach
    }

    fn check_prices(&mut self, spending: &Spending, figures: &Diagnosis) -> Option<Warning> {
        let is_due = self.limits.max_cost.is_some() && !spending.unpriced_models.is_empty();
        if !is_due || std::mem::replace(&mut self.has_said_unpriced, true) {
            return None;
        }
        let detail = match &*spending.unpriced_models.join(", ") {
            UNKNOWN_MODEL => "the agent does not name its model".into(),
            names => format!("give {names} a price under [prices] in the config file"),
        };
        Some(Warning {
            kind: WarningKind::Unenforced,
            text: "a model has no known price, so --max-cost uses the price of the most expensive \
                 known model"
                .into(),
            detail: Some(detail),
            figures: Diagnosis { cause: Some("no_price".into()), ..figures.clone() },
        })
    }

    fn check_loop(
        &mut self,
        found: &Loop,
        figures: &Diagnosis,
        warnings: &mut Vec<Warning>,
    ) -> Option<Breach> {
        let max = self.limits.max_loops.unwrap_or(u64::MAX);
        if found.count < LOOP_ROUNDS.min(max) {
            return None;
        }
        let who = if found.subagent { "a subagent" } else { "the agent" };
        let what = match found.calls.len() {
            1 => "call with the same result".into(),
            calls => format!("{calls} calls with the same results"),
        };
        let text = format!("{who} made the same {what} {} times in a row", grouped(found.count));
        let figures = Diagnosis {
            cause: Some(Limit::Loop.name().into()),
            seq: Some(found.seq),
            loops: Some(found.count),
            calls: Some(found.calls.len() as u64),
            ..figures.clone()
        };
        if self.last_loop.replace(found.seq) != Some(found.seq) {
            let warning = Warning {
                kind: WarningKind::Looping,
                text: text.clone(),
                detail: None,
                figures: figures.clone(),
            };
            warnings.push(warning);
        }
        (found.count >= max).then(|| Breach {
            limit: Limit::Loop,
            text: format!("{text} (--max-loops {max})"),
            figures,
        })
    }

    fn check_sight(&mut self, look: Look<'_>, figures: &Diagnosis) -> Option<Warning> {
        if !self.limits.is_any() || self.has_said_blind {
            return None;
        }
        let matters = |why: &Blindness| *why != Blindness::NoUsage || self.limits.limits_spending();
        let blindness = if look.is_store_failing {
            Some(Blindness::Gaps)
        } else {
            look.state.blindness().filter(matters)
        };
        self.blind_since = self.blind_since.or(Some(look.now)).filter(|_| blindness.is_some());
        let has_lasted = look.is_last || look.now - self.blind_since? >= BLIND_TIMEOUT;
        let (cause, why) = match blindness? {
            Blindness::Gaps => ("gaps", "the store does not have all of the run's records"),
            Blindness::NotUnderstood => {
                ("not_understood", "the agent's JSON is in an unknown format")
            }
            Blindness::SessionNotFound => {
                ("session_not_found", "the agent's session was not found")
            }
            Blindness::NoAgent | Blindness::NoUsage if !has_lasted => return None,
            Blindness::NoAgent => {
                ("no_agent", "no session or JSON output of a known agent has been found")
            }
            Blindness::NoUsage => {
                ("no_usage", "the agent does not report all its tokens while it works")
            }
        };
        self.has_said_blind = true;
        let AgentLimits { max_cost, max_tokens, max_loops } = self.limits;
        let flags = [
            max_cost.map(|_| "--max-cost"),
            max_tokens.map(|_| "--max-tokens"),
            max_loops.map(|_| "--max-loops").filter(|_| cause != "no_usage"),
        ];
        let flags = Vec::from_iter(flags.into_iter().flatten()).join(" and ");
        Some(Warning {
            kind: WarningKind::Unenforced,
            text: format!("{flags} cannot be enforced, because the usage is unknown: {why}"),
            detail: Some("use --timeout, which works for any command".into()),
            figures: Diagnosis { cause: Some(cause.into()), ..figures.clone() },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives each look's breach and warnings. A look is its second, and what has been spent by then.
    fn watch(limits: AgentLimits, looks: &[(f64, Spending)]) -> Vec<String> {
        let mut watchdog = Watchdog::new(limits);
        let (start, state) = (Instant::now(), &RunState::default());
        let look = |(second, spending): &(f64, Spending)| {
            let now = start + Duration::from_secs_f64(*second);
            let mut warnings = Vec::new();
            let look = Look { state, now, is_last: false, is_store_failing: false };
            let breach = watchdog.check(look, spending, &mut warnings);
            let warned = warnings.into_iter().map(|it| format!("{:?}", it.kind));
            Vec::from_iter(warned.chain(breach.map(|it| it.text))).join("; ")
        };
        looks.iter().map(look).collect()
    }

    fn spent(tokens: u64, cost_usd: f64) -> Spending {
        Spending { tokens, cost_usd, ..Spending::default() }
    }

    #[test]
    fn each_limit_warns_once_and_the_first_that_is_passed_stays_passed() {
        let limits = AgentLimits { max_cost: Some(10.0), max_tokens: Some(100), max_loops: None };
        let looks = [(10, 7.9), (20, 8.0), (100, 9.0), (101, 10.0), (102, 11.0)];
        assert_eq!(
            watch(limits, &looks.map(|(tokens, cost)| (0.0, spent(tokens, cost)))),
            [
                "",
                "NearLimit",
                "NearLimit",
                "101 tokens is over --max-tokens 100",
                "102 tokens is over --max-tokens 100"
            ]
        );
    }

    #[test]
    fn tokens_of_no_model_count_only_once_nothing_has_named_it() {
        let limits = AgentLimits { max_cost: Some(10.0), ..AgentLimits::default() };
        let unpriced_models = vec![UNKNOWN_MODEL.into()];
        let unnamed = Spending { unnamed_cost_usd: 20.0, unpriced_models, ..spent(9, 21.0) };
        let looks =
            [(0.0, unnamed.clone()), (0.1, spent(9, 2.0)), (5.0, unnamed.clone()), (6.0, unnamed)];
        assert_eq!(
            watch(limits, &looks),
            ["", "", "", "Unenforced; NearLimit; $21.00 is over --max-cost $10.00"]
        );
    }

    #[test]
    fn a_command_that_shows_no_agent_is_told_of_once_and_only_under_a_limit() {
        let looks = [0.0, 29.0, 31.0, 99.0].map(|second| (second, Spending::default()));
        let limits = AgentLimits { max_loops: Some(5), ..AgentLimits::default() };
        assert_eq!(watch(limits, &looks), ["", "", "Unenforced", ""]);
        assert_eq!(watch(AgentLimits::default(), &looks), [""; 4]);
    }
}
