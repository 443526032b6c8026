//! What a reader from whom content is withheld still learns from it: figures, and the names of the agent,
//! its models and its tools. All else of the whole summary is left out unless it is listed here.

use crate::Summary;
use crate::summary::Tool;

impl Summary {
    /// `self` is drawn from what the reader may see, and `whole` from every record.
    pub(crate) fn with_figures_of(self, whole: Self) -> Self {
        let mut omitted = self.omitted;
        for list in ["tools", "models", "unpriced_models"] {
            omitted.remove(list);
            omitted.extend(whole.omitted.get(list).map(|&count| (list.into(), count)));
        }
        let mut partial_reasons = whole.partial_reasons;
        for reason in self.partial_reasons {
            if !partial_reasons.contains(&reason) {
                partial_reasons.push(reason);
            }
        }
        let tools = whole.tools.into_iter().map(|tool| Tool { last_failure: None, ..tool });
        Self {
            outcome: whole.outcome,
            exit_code: whole.exit_code,
            agent: whole.agent,
            started: whole.started,
            duration_ms: whole.duration_ms,
            tool_calls: whole.tool_calls,
            failed_tool_calls: whole.failed_tool_calls,
            tools: tools.collect(),
            input_tokens: whole.input_tokens,
            output_tokens: whole.output_tokens,
            cache_read_tokens: whole.cache_read_tokens,
            cache_write_tokens: whole.cache_write_tokens,
            cost_usd: whole.cost_usd,
            cost_estimated: whole.cost_estimated,
            models: whole.models,
            unpriced_models: whole.unpriced_models,
            usage_seq: whole.usage_seq,
            not_understood: whole.not_understood,
            partial_reasons,
            omitted,
            ..self
        }
    }
}
