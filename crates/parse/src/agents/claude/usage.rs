//! Tokens and cost. An answer's usage is repeated on a line for each of its blocks. On stdout it has
//! one token of output, and the true count comes only with the result.

use tailspool_common::key_of;

use crate::agents::{Channel, ModelUsage, Part, Tokens, Totals};
use crate::json::Json;

const USAGE: [&str; 4] =
    ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
const MODEL_USAGE: [&str; 4] =
    ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];

pub(super) fn of_answer(line: Json<'_>, channel: Channel) -> impl Iterator<Item = Part<'_>> {
    let message = line.get("message");
    let usage = message.get("usage");
    let id = message.get("id").or(|| line.get("uuid")).or(|| line);
    // A gateway may give all answers one id, but their contexts differ in size.
    let is_unique = id.word().starts_with(b"msg_") && id.word().len() >= 20;
    let answer = key_of((id.raw(), (!is_unique).then(|| tokens(usage).all_input())));
    // An advisor is another model, whose tokens the answer's own figures leave out.
    let advice =
        usage.get("iterations").elements().filter(|it| it.get("type").word() == b"advisor_message");
    let models =
        [(message.get("model"), usage)].into_iter().chain(advice.map(|it| (it.get("model"), it)));
    models.enumerate().filter_map(move |(nth, (model, usage))| {
        let usage = ModelUsage::new(model, tokens(usage), None)?;
        Some(Part::Usage {
            key: key_of((answer, nth)),
            is_final: channel == Channel::SessionFile,
            usage,
        })
    })
}

/// Of a result, or of a transcript's `cost-state`.
pub(super) fn totals<'a>(line: Json<'a>, cost: Json<'a>) -> Part<'a> {
    let mut turn = by_model(line.get("model_usage_since_last_result"));
    if turn.is_empty() {
        turn.extend(ModelUsage::new(line.get("model"), tokens(line.get("usage")), None));
    }
    let cost_usd = cost.number().filter(|cost| (0.0..1e12).contains(cost));
    Part::Totals(Totals { turn, running: by_model(line.get("modelUsage")), cost_usd })
}

fn by_model(models: Json<'_>) -> Vec<ModelUsage<'_>> {
    let of_model = |(model, usage)| {
        ModelUsage::new(model, Tokens::of(usage, MODEL_USAGE), usage.get("costUSD").number())
    };
    models.members().filter_map(of_model).collect()
}

fn tokens(usage: Json<'_>) -> Tokens {
    let cache_write_1h = usage.get("cache_creation").get("ephemeral_1h_input_tokens").count();
    Tokens { cache_write_1h, ..Tokens::of(usage, USAGE) }
}
