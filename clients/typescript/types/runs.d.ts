import type { LogRecord } from "./values.js";
export type Outcome = "succeeded" | "failed" | "timed_out" | "stopped" | "gave_up" | "running" | "interrupted";
export type RunsQuery = {
    /**
     * Globs with `*` and `?`.
     */
    streams?: string | string[];
    /**
     * All of them.
     */
    labels?: Record<string, string>;
    /**
     * A time, or a duration ago such as `"7d"`.
     */
    since?: Date | string;
    until?: Date | string;
    agents?: string | string[];
    outcomes?: Outcome | Outcome[];
    /**
     * Those that failed, timed out, gave up or were interrupted.
     */
    failed?: boolean;
    /**
     * Those that changed it: an absolute path, or the last parts of one.
     */
    file?: string;
    model?: string;
    repo?: string;
    /**
     * The `id` of a group of failures.
     */
    failure?: string;
    /**
     * Of a page.
     */
    limit?: number;
    /**
     * From the page before, of the same question.
     */
    cursor?: string;
    signal?: AbortSignal;
};
export type SearchQuery = RunsQuery & {
    regex?: boolean;
};
export type UsageKey = "hour" | "day" | "week" | "model" | "agent" | "repo" | `label:${string}`;
export type UsageQuery = RunsQuery & {
    by?: UsageKey | UsageKey[];
    tz?: string;
};
export type Spent = {
    input_tokens?: number;
    output_tokens?: number;
    cache_read_tokens?: number;
    cache_write_tokens?: number;
    cost_usd?: number;
    /**
     * Some of the cost is from a list of prices, and not from the agent.
     */
    cost_estimated?: boolean;
    /**
     * The cost leaves them out.
     */
    unpriced_models?: string[];
};
export type RunFacts = {
    stream: string;
    first_seq: number;
    last_seq: number;
    started?: string;
    duration_ms?: number;
    outcome?: Outcome;
    exit_code?: number;
    attempts?: number;
    agent?: string;
    command?: string;
    /**
     * What the agent was asked first.
     */
    prompt?: {
        text: string;
        seq: number;
    };
    tool_calls?: number;
    failed_tool_calls?: number;
    /**
     * The figures may be too low.
     */
    partial: boolean;
    partial_reasons?: string[];
};
export type Run = RunFacts & Spent & {
    labels: Record<string, string>;
    cause?: string;
    repo?: string;
    branch?: string;
};
export type Summary = RunFacts & Spent & Record<string, any>;
export type Coverage = {
    /**
     * How many were looked at.
     */
    runs: number;
    runs_with_gaps: number;
    removed_streams: number;
    withheld_records: number;
    unreadable_streams: number;
    /**
     * There was no time to read them. Asking again goes on with them.
     */
    unread_streams: number;
};
export type Found = {
    stream: string;
    /**
     * As people see the text.
     */
    excerpt: {
        before: string;
        match: string;
        after: string;
    };
    /**
     * Of a match in a kept tool result, the run that made it.
     */
    run?: {
        stream: string;
        first_seq: number;
    };
};
export type Match = LogRecord & Found;
export type UsageRow = Spent & {
    runs: number;
} & {
    [key in UsageKey]?: string | null;
};
export type FailureGroup = {
    /**
     * Give it as `failure` to list the group's runs.
     */
    id: string;
    kind: "cause" | "error" | "tool";
    text: string;
    tool?: string;
    runs: number;
    count: number;
    first_seen: string;
    last_seen: string;
    /**
     * With `seq`, the record to open.
     */
    stream: string;
    seq: number;
};
export type Answer = {
    cursor?: string;
    coverage: Coverage;
};
export type RunsPage = Answer & {
    runs: Run[];
};
export type SearchPage = Answer & {
    matches: Match[];
    runs: Run[];
};
export type UsagePage = Answer & {
    rows: UsageRow[];
    total: UsageRow;
};
export type FailuresPage = Answer & {
    failures: FailureGroup[];
};
/** @import { LogRecord } from "./values.js" */
/** @typedef {"succeeded" | "failed" | "timed_out" | "stopped" | "gave_up" | "running" | "interrupted"} Outcome */
/**
 * @typedef {object} RunsQuery Which runs. A run must pass every test, and any one value of a list.
 * @property {string | string[]} [streams] Globs with `*` and `?`.
 * @property {Record<string, string>} [labels] All of them.
 * @property {Date | string} [since] A time, or a duration ago such as `"7d"`.
 * @property {Date | string} [until]
 * @property {string | string[]} [agents]
 * @property {Outcome | Outcome[]} [outcomes]
 * @property {boolean} [failed] Those that failed, timed out, gave up or were interrupted.
 * @property {string} [file] Those that changed it: an absolute path, or the last parts of one.
 * @property {string} [model]
 * @property {string} [repo]
 * @property {string} [failure] The `id` of a group of failures.
 * @property {number} [limit] Of a page.
 * @property {string} [cursor] From the page before, of the same question.
 * @property {AbortSignal} [signal]
 */
/** @typedef {RunsQuery & {regex?: boolean}} SearchQuery */
/** @typedef {"hour" | "day" | "week" | "model" | "agent" | "repo" | `label:${string}`} UsageKey */
/** @typedef {RunsQuery & {by?: UsageKey | UsageKey[], tz?: string}} UsageQuery By day, in the server's zone, unless told. */
/**
 * @typedef {object} Spent
 * @property {number} [input_tokens]
 * @property {number} [output_tokens]
 * @property {number} [cache_read_tokens]
 * @property {number} [cache_write_tokens]
 * @property {number} [cost_usd]
 * @property {boolean} [cost_estimated] Some of the cost is from a list of prices, and not from the agent.
 * @property {string[]} [unpriced_models] The cost leaves them out.
 */
/**
 * @typedef {object} RunFacts
 * @property {string} stream
 * @property {number} first_seq
 * @property {number} last_seq
 * @property {string} [started]
 * @property {number} [duration_ms]
 * @property {Outcome} [outcome]
 * @property {number} [exit_code]
 * @property {number} [attempts]
 * @property {string} [agent]
 * @property {string} [command]
 * @property {{text: string, seq: number}} [prompt] What the agent was asked first.
 * @property {number} [tool_calls]
 * @property {number} [failed_tool_calls]
 * @property {boolean} partial The figures may be too low.
 * @property {string[]} [partial_reasons]
 */
/**
 * @typedef {RunFacts & Spent & {labels: Record<string, string>, cause?: string, repo?: string, branch?: string}} Run
 *   One `tailspool run`, one collected session or one container's life.
 */
/** @typedef {RunFacts & Spent & Record<string, any>} Summary As `tailspool summary --json` prints it. */
/**
 * @typedef {object} Coverage What an answer could not look at.
 * @property {number} runs How many were looked at.
 * @property {number} runs_with_gaps
 * @property {number} removed_streams
 * @property {number} withheld_records
 * @property {number} unreadable_streams
 * @property {number} unread_streams There was no time to read them. Asking again goes on with them.
 */
/**
 * @typedef {object} Found
 * @property {string} stream
 * @property {{before: string, match: string, after: string}} excerpt As people see the text.
 * @property {{stream: string, first_seq: number}} [run] Of a match in a kept tool result, the run that made it.
 */
/** @typedef {LogRecord & Found} Match */
/** @typedef {Spent & {runs: number} & {[key in UsageKey]?: string | null}} UsageRow */
/**
 * @typedef {object} FailureGroup Failures that are alike.
 * @property {string} id Give it as `failure` to list the group's runs.
 * @property {"cause" | "error" | "tool"} kind
 * @property {string} text
 * @property {string} [tool]
 * @property {number} runs
 * @property {number} count
 * @property {string} first_seen
 * @property {string} last_seen
 * @property {string} stream With `seq`, the record to open.
 * @property {number} seq
 */
/** @typedef {{cursor?: string, coverage: Coverage}} Answer The last page has no cursor. */
/** @typedef {Answer & {runs: Run[]}} RunsPage */
/** @typedef {Answer & {matches: Match[], runs: Run[]}} SearchPage */
/** @typedef {Answer & {rows: UsageRow[], total: UsageRow}} UsagePage */
/** @typedef {Answer & {failures: FailureGroup[]}} FailuresPage */
export {};
