package tailspool

import (
	"context"
	"iter"
	"math"
	"net/url"
	"time"
)

// RunsQuery chooses runs. A run must pass every test, and match any one value of a list.
type RunsQuery struct {
	// Streams are globs with * and ?.
	Streams []string
	// Labels must all be there.
	Labels       map[string]string
	Since, Until time.Time
	Agents       []string
	Outcomes     []Outcome
	// Failed chooses those that failed, timed out, gave up or were interrupted.
	Failed bool
	// File chooses those that changed it. It is an absolute path, or the last parts of one.
	File  string
	Model string
	Repo  string
	// Failure is the ID of a [FailureGroup].
	Failure string
	// Limit bounds a page.
	Limit int
	// Cursor is from the page before, of the same question.
	Cursor string
}

// SearchQuery asks where some words were said.
type SearchQuery struct {
	RunsQuery
	Text string
	// Regex takes Text in the syntax of Rust's regex crate.
	Regex bool
}

// UsageQuery asks for tokens and cost.
type UsageQuery struct {
	RunsQuery
	// By has any of "hour", "day", "week", "model", "agent", "repo" and "label:KEY". The default is "day".
	By []string
	// TimeZone is like "Europe/Berlin". The default is the server's.
	TimeZone string
}

// Runs returns one page of the runs of all streams, newest first.
func (c *Client) Runs(ctx context.Context, query RunsQuery) (*RunsPage, error) {
	return ask[RunsPage](ctx, c, "runs", query.values())
}

// Search returns one page of matches, newest first. It may be empty and still have a cursor.
func (c *Client) Search(ctx context.Context, query SearchQuery) (*SearchPage, error) {
	values := query.values()
	values.Set("q", query.Text)
	set(values, "regex", query.Regex)
	return ask[SearchPage](ctx, c, "search", values)
}

// Usage returns one page of tokens and cost, with the total of all pages.
func (c *Client) Usage(ctx context.Context, query UsageQuery) (*UsagePage, error) {
	values := query.values()
	values["by"] = query.By
	set(values, "tz", query.TimeZone)
	return ask[UsagePage](ctx, c, "usage", values)
}

// Failures returns one page of what goes wrong, the most widespread first.
func (c *Client) Failures(ctx context.Context, query RunsQuery) (*FailuresPage, error) {
	return ask[FailuresPage](ctx, c, "failures", query.values())
}

// RunsPages yields every page of [Client.Runs].
func (c *Client) RunsPages(ctx context.Context, query RunsQuery) iter.Seq2[*RunsPage, error] {
	return everyPage(query.Cursor, func(cursor string) (*RunsPage, error) {
		return c.Runs(ctx, query.after(cursor))
	}, func(page *RunsPage) string { return page.Cursor })
}

// SearchPages yields every page of [Client.Search].
func (c *Client) SearchPages(ctx context.Context, query SearchQuery) iter.Seq2[*SearchPage, error] {
	return everyPage(query.Cursor, func(cursor string) (*SearchPage, error) {
		return c.Search(ctx, SearchQuery{query.after(cursor), query.Text, query.Regex})
	}, func(page *SearchPage) string { return page.Cursor })
}

// UsagePages yields every page of [Client.Usage].
func (c *Client) UsagePages(ctx context.Context, query UsageQuery) iter.Seq2[*UsagePage, error] {
	return everyPage(query.Cursor, func(cursor string) (*UsagePage, error) {
		return c.Usage(ctx, UsageQuery{query.after(cursor), query.By, query.TimeZone})
	}, func(page *UsagePage) string { return page.Cursor })
}

// FailuresPages yields every page of [Client.Failures].
func (c *Client) FailuresPages(ctx context.Context, query RunsQuery) iter.Seq2[*FailuresPage, error] {
	return everyPage(query.Cursor, func(cursor string) (*FailuresPage, error) {
		return c.Failures(ctx, query.after(cursor))
	}, func(page *FailuresPage) string { return page.Cursor })
}

// maxIdleRounds is how often a server that is still indexing is asked again while it finishes no stream.
const maxIdleRounds = 15

func (a Answer) unread() int { return a.Coverage.UnreadStreams }

// A server answers within seconds, with what it has read by then. So it is asked until it has read all.
func ask[P interface{ unread() int }](ctx context.Context, c *Client, route string, values url.Values) (*P, error) {
	for leastUnread, idleRounds := math.MaxInt, 0; ; idleRounds++ {
		page, err := fetch[P](ctx, c, request{path: "/v1/" + route, query: values}, "coverage")
		if err != nil {
			return nil, err
		}
		unread := (*page).unread()
		if unread < leastUnread {
			leastUnread, idleRounds = unread, 0
		}
		if unread == 0 || idleRounds == maxIdleRounds {
			return page, nil
		}
	}
}

func (q RunsQuery) after(cursor string) RunsQuery {
	q.Cursor = cursor
	return q
}

func (q RunsQuery) values() url.Values {
	values := url.Values{"stream": q.Streams, "label": pairs(q.Labels), "agent": q.Agents}
	for _, outcome := range q.Outcomes {
		values.Add("outcome", string(outcome))
	}
	set(values, "since", timestamp(q.Since))
	set(values, "until", timestamp(q.Until))
	set(values, "failed", q.Failed)
	set(values, "file", q.File)
	set(values, "model", q.Model)
	set(values, "repo", q.Repo)
	set(values, "failure", q.Failure)
	set(values, "limit", q.Limit)
	set(values, "cursor", q.Cursor)
	return values
}
