package tailspool

import (
	"encoding/json"
	"slices"
	"time"
)

// Outcome is how a run has ended, or that it has not. It is empty where that is not known.
type Outcome string

// The outcomes of a run.
const (
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	TimedOut    Outcome = "timed_out"
	Stopped     Outcome = "stopped"
	GaveUp      Outcome = "gave_up"
	Running     Outcome = "running"
	Interrupted Outcome = "interrupted"
)

// Spent is tokens and cost.
type Spent struct {
	InputTokens      uint64 `json:"input_tokens"`
	OutputTokens     uint64 `json:"output_tokens"`
	CacheReadTokens  uint64 `json:"cache_read_tokens"`
	CacheWriteTokens uint64 `json:"cache_write_tokens"`
	// CostUSD is nil where it is not known.
	CostUSD *float64 `json:"cost_usd,omitempty"`
	// CostEstimated says that some of the cost is from a list of prices, and not from the agent.
	CostEstimated bool `json:"cost_estimated,omitempty"`
	// UnpricedModels are left out of the cost.
	UnpricedModels []string `json:"unpriced_models,omitempty"`
}

// Quote is some text, and the record that holds it.
type Quote struct {
	Text string `json:"text"`
	Seq  uint64 `json:"seq"`
}

// RunFacts is what a [Run] and a [Summary] share. What is not known, or is withheld, is zero.
type RunFacts struct {
	Stream     string    `json:"stream"`
	FirstSeq   uint64    `json:"first_seq"`
	LastSeq    uint64    `json:"last_seq"`
	Started    time.Time `json:"started"`
	DurationMS uint64    `json:"duration_ms"`
	Outcome    Outcome   `json:"outcome,omitempty"`
	ExitCode   *int      `json:"exit_code,omitempty"`
	Attempts   int       `json:"attempts,omitempty"`
	Agent      string    `json:"agent,omitempty"`
	Command    string    `json:"command,omitempty"`
	// Prompt is what the agent was asked first.
	Prompt          *Quote `json:"prompt,omitempty"`
	ToolCalls       int    `json:"tool_calls"`
	FailedToolCalls int    `json:"failed_tool_calls"`
	Spent
	// Partial says that the figures may be too low.
	Partial        bool     `json:"partial"`
	PartialReasons []string `json:"partial_reasons,omitempty"`
}

// Run is one `tailspool run`, one collected session or one container's life.
type Run struct {
	RunFacts
	Labels map[string]string `json:"labels"`
	// Cause is why it did not succeed.
	Cause  string `json:"cause,omitempty"`
	Repo   string `json:"repo,omitempty"`
	Branch string `json:"branch,omitempty"`
}

// Coverage says what an answer could not look at.
type Coverage struct {
	// Runs is how many were looked at.
	Runs              int `json:"runs"`
	RunsWithGaps      int `json:"runs_with_gaps"`
	RemovedStreams    int `json:"removed_streams"`
	WithheldRecords   int `json:"withheld_records"`
	UnreadableStreams int `json:"unreadable_streams"`
	// UnreadStreams is 0 unless a server that is indexing has stopped getting further.
	UnreadStreams int `json:"unread_streams"`
}

// Answer is what the pages of all questions share. The last page has no Cursor.
type Answer struct {
	Cursor   string   `json:"cursor,omitempty"`
	Coverage Coverage `json:"coverage"`
}

// RunsPage is a page of runs.
type RunsPage struct {
	Runs []Run `json:"runs"`
	Answer
}

// Match is a record in which the words were found.
type Match struct {
	Item
	Stream string `json:"stream"`
	// Excerpt is the text around the match, as people see it.
	Excerpt struct {
		Before string `json:"before"`
		Match  string `json:"match"`
		After  string `json:"after"`
	} `json:"excerpt"`
	// Run is the run that made a kept tool result, for a match in one.
	Run *struct {
		Stream   string `json:"stream"`
		FirstSeq uint64 `json:"first_seq"`
	} `json:"run,omitempty"`
}

// SearchPage is a page of matches, with the runs that hold them.
type SearchPage struct {
	Matches []Match `json:"matches"`
	Runs    []Run   `json:"runs"`
	Answer
}

// UsageRow is what some runs have spent.
type UsageRow struct {
	// Keys has the row's value for each of the query's By, unless its runs have none.
	Keys map[string]string `json:"-"`
	Runs int               `json:"runs"`
	Spent
}

// UnmarshalJSON gathers the keys, which a server puts beside the figures.
func (r *UsageRow) UnmarshalJSON(data []byte) error {
	type figures UsageRow
	*r = UsageRow{Keys: map[string]string{}}
	var members map[string]any
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	for key, value := range members {
		if text, isText := value.(string); isText {
			r.Keys[key] = text
		}
	}
	return json.Unmarshal(data, (*figures)(r))
}

// MarshalJSON writes the row as a server does.
func (r UsageRow) MarshalJSON() ([]byte, error) {
	type figures UsageRow
	encoded, err := json.Marshal(figures(r))
	if err != nil || len(r.Keys) == 0 {
		return encoded, err
	}
	keys, err := json.Marshal(r.Keys)
	// Two objects become one.
	return slices.Concat(keys[:len(keys)-1], []byte(","), encoded[1:]), err
}

// UsagePage is a page of rows, and the total of all pages.
type UsagePage struct {
	Rows  []UsageRow `json:"rows"`
	Total UsageRow   `json:"total"`
	Answer
}

// FailureGroup is failures that are alike, by the latest of them.
type FailureGroup struct {
	// ID lists the group's runs, as a query's Failure.
	ID string `json:"id"`
	// Kind is "cause", "error" or "tool".
	Kind      string    `json:"kind"`
	Text      string    `json:"text"`
	Tool      string    `json:"tool,omitempty"`
	Runs      int       `json:"runs"`
	Count     int       `json:"count"`
	FirstSeen time.Time `json:"first_seen"`
	LastSeen  time.Time `json:"last_seen"`
	// Stream and Seq are the record to open.
	Stream string `json:"stream"`
	Seq    uint64 `json:"seq"`
}

// FailuresPage is a page of groups of failures.
type FailuresPage struct {
	Failures []FailureGroup `json:"failures"`
	Answer
}
