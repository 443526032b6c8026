package tailspool

import (
	"context"
	"encoding/json"
	"net/url"
)

// SummaryQuery chooses a run of a stream. The zero value is the last.
type SummaryQuery struct {
	// At is the Seq of any record of the run.
	At uint64
	// Budget bounds the answer, in bytes of JSON.
	Budget int
}

// Summary is what happened in one run.
type Summary struct {
	RunFacts
	// Diagnosis says why it did not succeed.
	Diagnosis *struct {
		Cause string `json:"cause"`
		Quote
	} `json:"diagnosis,omitempty"`
	Errors   []Repeated `json:"errors,omitempty"`
	Warnings []Repeated `json:"warnings,omitempty"`
	Tools    []struct {
		Name   string `json:"name"`
		Calls  int    `json:"calls"`
		Failed int    `json:"failed"`
	} `json:"tools,omitempty"`
	Files []struct {
		Path  string `json:"path"`
		Edits int    `json:"edits"`
	} `json:"files,omitempty"`
	LastMessage *Quote `json:"last_message,omitempty"`
	// Omitted says of each list how many items the budget left out.
	Omitted map[string]int `json:"omitted,omitempty"`
	// JSON is all of it, as `tailspool summary --json` prints it.
	JSON json.RawMessage `json:"-"`
}

// Repeated is a message that came Count times, first at Seq.
type Repeated struct {
	Quote
	Count   int    `json:"count"`
	LastSeq uint64 `json:"last_seq"`
}

// Summary returns what happened in one run of the stream.
func (c *Client) Summary(ctx context.Context, stream string, query SummaryQuery) (*Summary, error) {
	path, err := streamPath(stream, "/summary")
	if err != nil {
		return nil, err
	}
	values := url.Values{}
	set(values, "at", query.At)
	set(values, "budget", query.Budget)
	whole, err := fetch[json.RawMessage](ctx, c, request{path: path, query: values}, "last_seq")
	if err != nil {
		return nil, err
	}
	summary := &Summary{JSON: *whole}
	if json.Unmarshal(*whole, summary) != nil {
		return nil, foreign()
	}
	return summary, nil
}
