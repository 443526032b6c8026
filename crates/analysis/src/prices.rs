//! What a model's tokens cost: by the user's own prices, or else by those of `genai-prices`.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};
use serde::Deserialize;
use tailspool_common::key_of;
use tailspool_journal::Micros;
use tailspool_parse::agents::{AGENTS, Tokens};

/// A request whose input passes a threshold costs more. Every threshold is a multiple of this.
const TIER_TOKENS: u64 = 8000;
const MAX_TIER: u64 = 256;
/// Prices change by the day, and a few by the time of day.
const PERIOD: Micros = 1_800_000_000;
const MAX_CACHED: usize = 4096;

/// The config file's `[prices]`, by model.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "BTreeMap<String, Price>")]
pub struct Prices(Arc<BTreeMap<String, Price>>);

/// Cached tokens cost as much as input, unless they have a price.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: PerMillion,
    output: PerMillion,
    cache_read: Option<PerMillion>,
    cache_write: Option<PerMillion>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct PerMillion(f64);

/// Dollars for one token of input, output, cache read, cache write, and cache write for an hour.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rates([f64; 5]);

/// A look-up in `genai-prices` takes long, so each answer is kept.
#[derive(Clone, Default)]
pub(crate) struct PriceBook {
    own: Prices,
    known: HashMap<u64, Option<Rates>>,
}

impl From<BTreeMap<String, Price>> for Prices {
    fn from(prices: BTreeMap<String, Price>) -> Self {
        Self(Arc::new(prices))
    }
}

impl Prices {
    /// Changes with the price of any of these models.
    pub fn key_for<'a>(&self, models: impl Iterator<Item = &'a str>) -> u64 {
        let priced = models.filter_map(|model| Some((model, self.of(model)?.0.map(f64::to_bits))));
        priced.map(key_of).fold(0, u64::wrapping_add)
    }

    fn of(&self, model: &str) -> Option<Rates> {
        names_of(model).find_map(|name| self.0.get(name)).map(Price::rates)
    }
}

impl TryFrom<f64> for PerMillion {
    type Error = &'static str;

    fn try_from(usd: f64) -> Result<Self, Self::Error> {
        let is_price = (0.0..1e9).contains(&usd);
        is_price.then_some(Self(usd)).ok_or("a price is in dollars per million tokens, such as 2.5")
    }
}

impl Price {
    fn rates(&self) -> Rates {
        let Self { input, output, cache_read, cache_write } = *self;
        let write = cache_write.unwrap_or(input);
        Rates([input, output, cache_read.unwrap_or(input), write, write].map(|it| it.0 / 1e6))
    }
}

impl Rates {
    /// The usual proportions, for sharing out a cost when the prices are not known.
    pub const TYPICAL: Self = Self([1.0, 5.0, 0.1, 1.25, 2.0]);

    pub fn cost(self, tokens: Tokens) -> f64 {
        let for_an_hour = tokens.cache_write_1h.min(tokens.cache_write);
        let counts = [
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_write - for_an_hour,
            for_an_hour,
        ];
        counts.iter().zip(self.0).map(|(&count, rate)| count as f64 * rate).sum()
    }
}

impl PriceBook {
    pub fn new(own: Prices) -> Self {
        Self { own, known: HashMap::new() }
    }

    /// Of the model whose input and output together cost most.
    pub fn dearest(&self) -> Rates {
        static LISTED: LazyLock<Option<Rates>> = LazyLock::new(dearest_listed);
        let weight = |Rates([input, output, ..]): &Rates| input + output;
        let known = self.own.0.values().map(Price::rates).chain(*LISTED);
        known.max_by(|a, b| weight(a).total_cmp(&weight(b))).unwrap_or(Rates::TYPICAL)
    }

    /// For a request with so much input, cached tokens included.
    pub fn rates(&mut self, model: &str, time: Micros, input_tokens: u64) -> Option<Rates> {
        if let Some(rates) = self.own.of(model) {
            return Some(rates);
        }
        let tier = input_tokens.div_ceil(TIER_TOKENS).clamp(1, MAX_TIER);
        let time = time.max(0) / PERIOD * PERIOD;
        if self.known.len() == MAX_CACHED {
            self.known.clear();
        }
        *self.known.entry(key_of((model, time, tier))).or_insert_with(|| {
            let twins = AGENTS.iter().flat_map(|agent| agent.priced_as);
            let twins = twins.filter(|(new, _)| names_of(model).any(|name| name == *new));
            let mut names = names_of(model).chain(twins.map(|(_, twin)| *twin));
            names.find_map(|name| look_up(name, time, (tier * TIER_TOKENS) as f64))
        })
    }
}

/// As it is given, then without the provider that a gateway puts before it, then without its date.
fn names_of(model: &str) -> impl Iterator<Item = &str> {
    let bare = model.rsplit('/').next().unwrap_or(model);
    let is_date = |it: &str| it.len() == 8 && it.bytes().all(|byte| byte.is_ascii_digit());
    let undated = bare.rsplit_once('-').filter(|(_, date)| is_date(date)).map(|(name, _)| name);
    [model, bare].into_iter().chain(undated)
}

fn dearest_listed() -> Option<Rates> {
    let size = TIER_TOKENS as f64;
    let usage = Usage::from_iter([(UsageKey::INPUT_TOKENS, size), (UsageKey::OUTPUT_TOKENS, size)]);
    let models = Calculator::bundled()
        .providers()
        .flat_map(|provider| provider.models().map(move |model| (provider.id(), model.id())));
    let priced = models.filter_map(|(provider, model)| {
        let request = PriceRequest::new(model, &usage).with_provider_id(provider);
        Some((model, genai_prices::calculate(&request).ok()?.total_price))
    });
    let mut priced = Vec::from_iter(priced);
    priced.sort_by(|a, b| b.1.total_cmp(&a.1));
    priced.iter().find_map(|(model, _)| look_up(model, tailspool_journal::now(), size))
}

/// The library prices whole requests, so each rate is found from a request of that size.
fn look_up(model: &str, time: Micros, size: f64) -> Option<Rates> {
    let price = |more: &[UsageKey]| {
        let usage = Usage::from_iter(
            [UsageKey::INPUT_TOKENS].iter().chain(more).map(|key| (key.clone(), size)),
        );
        let request = PriceRequest::new(model, &usage)
            .with_timestamp(UNIX_EPOCH + Duration::from_micros(time.unsigned_abs()));
        genai_prices::calculate(&request).ok().map(|it| it.total_price / size)
    };
    let input = price(&[])?;
    let output = price(&[UsageKey::OUTPUT_TOKENS])? - input;
    let cache_read = price(&[UsageKey::CACHE_READ_TOKENS])?;
    let cache_write = price(&[UsageKey::CACHE_WRITE_TOKENS])?;
    let for_an_hour = price(&[UsageKey::CACHE_WRITE_TOKENS, UsageKey::CACHE_WRITE_1H_TOKENS]);
    // A model that is listed without prices is not free.
    (input + output > 0.0).then(|| {
        Rates([input, output, cache_read, cache_write, for_an_hour.unwrap_or(cache_write)])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARCH_2026: Micros = 1_772_600_000_000_000;

    fn per_million(book: &mut PriceBook, model: &str, input_tokens: u64) -> Option<[f64; 5]> {
        Some(book.rates(model, MARCH_2026, input_tokens)?.0.map(|rate| (rate * 1e9).round() / 1e3))
    }

    #[test]
    fn a_model_has_its_published_prices_and_a_long_request_its_higher_ones() {
        let book = &mut PriceBook::default();
        for name in ["claude-sonnet-4-5-20250929", "anthropic/claude-sonnet-4-5"] {
            assert_eq!(
                per_million(book, name, 200_000),
                Some([3.0, 15.0, 0.3, 3.75, 6.0]),
                "{name}"
            );
        }
        assert_eq!(per_million(book, "claude-sonnet-4-5", 200_001).unwrap()[..2], [6.0, 22.5]);
        assert_eq!(per_million(book, "claude-opus-5-6", 10).unwrap()[..3], [4.0, 20.0, 0.2]);
        assert_eq!(per_million(book, "a model of my own", 10), None);
    }

    #[test]
    fn the_dearest_model_is_the_lists_unless_the_user_has_a_dearer() {
        let million = Tokens { input: 1_000_000, output: 1_000_000, ..Tokens::default() };
        assert_eq!(PriceBook::default().dearest().cost(million).round(), 750.0);
        let own = serde_json::from_str(r#"{"gold": {"input": 900, "output": 100}}"#).unwrap();
        assert_eq!(PriceBook::new(own).dearest().cost(million).round(), 1000.0);
    }

    #[test]
    fn the_users_prices_come_first_and_must_be_prices() {
        let own = r#"{"claude-sonnet-4-5": {"input": 1, "output": 2, "cache_read": 0.5}}"#;
        let book = &mut PriceBook::new(serde_json::from_str(own).unwrap());
        for name in ["claude-sonnet-4-5", "anthropic/claude-sonnet-4-5-20250929"] {
            assert_eq!(per_million(book, name, 10), Some([1.0, 2.0, 0.5, 1.0, 1.0]));
        }
        for wrong in [r#"{"m": {"input": -1, "output": 2}}"#, r#"{"m": {"input": 1}}"#] {
            assert!(serde_json::from_str::<Prices>(wrong).is_err());
        }
    }
}
