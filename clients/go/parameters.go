package tailspool

import (
	"fmt"
	"net/url"
	"strconv"
	"time"
)

// Start is where reading begins. The zero value is the oldest record.
type Start struct{ key, value string }

// After starts exactly after the page or the watch that gave the cursor. With an empty cursor it
// starts at the oldest record.
func After(cursor string) Start { return Start{"cursor", cursor} }

// From starts at the record with that sequence number.
func From(seq uint64) Start { return Start{"from", strconv.FormatUint(seq, 10)} }

// Since starts at a time.
func Since(t time.Time) Start { return Start{"since", timestamp(t)} }

// Tail starts at the nth matching line from the end. Tail(0) gives only what is new.
func Tail(n int) Start { return Start{"tail", strconv.Itoa(n)} }

// PreviousAttempt reads only the attempt before the latest.
func PreviousAttempt() Start { return Start{"previous", "true"} }

// Before takes a page's Older, and goes back. It is for [Client.Page].
func Before(older string) Start { return Start{"before", older} }

// Query chooses records of a stream. The zero value is all of them.
type Query struct {
	Start Start
	Until time.Time
	// Level is the least.
	Level   Level
	Sources []string
	// Grep is in the syntax of Rust's regex crate.
	Grep string
	// Context is how many lines come on each side of a match.
	Context int
	// Limit and MaxBytes bound a page.
	Limit    int
	MaxBytes int
}

func (q Query) values() url.Values {
	values := url.Values{"source": q.Sources}
	set(values, q.Start.key, q.Start.value)
	set(values, "until", timestamp(q.Until))
	set(values, "level", q.Level)
	set(values, "grep", q.Grep)
	set(values, "context", q.Context)
	set(values, "limit", q.Limit)
	set(values, "max_bytes", q.MaxBytes)
	return values
}

// set leaves a zero value out.
func set[T comparable](values url.Values, key string, value T) {
	var zero T
	if value != zero {
		values.Set(key, fmt.Sprint(value))
	}
}

// timestamp is empty for the zero time.
func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func pairs(labels map[string]string) []string {
	var pairs []string
	for key, value := range labels {
		pairs = append(pairs, key+"="+value)
	}
	return pairs
}

func streamPath(name, rest string) (string, error) {
	// In a URL, dots alone would name another route.
	if name == "" || name == "." || name == ".." {
		return "", invalid(fmt.Sprintf("%q is not a valid stream name", name))
	}
	return "/v1/streams/" + url.PathEscape(name) + rest, nil
}
