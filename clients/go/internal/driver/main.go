// Makes the calls of ../../../scenarios.json, one from each line.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"log"
	"os"
	"regexp"
	"time"

	"tailspool"
)

type object = map[string]any

type call struct {
	Call, URL, Token, Stream, Producer string
	Question, Text                     string
	At                                 uint64
	Silence                            time.Duration
	RetryFor                           time.Duration `json:"retry_for"`
	Batch                              uint64
	Count                              int
	Query                              json.RawMessage
	Records                            []struct {
		tailspool.NewRecord
		Bytes []byte
	}
}

type driver struct {
	client *tailspool.Client
	watch  *tailspool.Watch
	next   func() (tailspool.Item, error, bool)
	stop   func()
}

func main() {
	d := driver{stop: func() {}}
	calls, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for calls.More() {
		var c call
		must(calls.Decode(&c))
		answer, err := d.answer(context.Background(), c)
		var ours *tailspool.Error
		if errors.As(err, &ours) {
			answer, err = object{"error": ours.Kind, "message": ours.Message}, nil
		}
		must(err)
		must(answers.Encode(answer))
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func (d *driver) answer(ctx context.Context, c call) (answer any, err error) {
	switch c.Call {
	case "connect":
		silence, retryFor := c.Silence*time.Second, c.RetryFor*time.Second
		d.client, err = tailspool.NewClient(tailspool.Config{URL: c.URL, Token: c.Token, Silence: silence, RetryFor: retryFor})
		return object{}, err
	case "list":
		streams, err := d.client.List(ctx, nil)
		return object{"streams": streams}, err
	case "stream":
		return d.client.Stream(ctx, c.Stream)
	case "pages":
		items, pages, cursor := []tailspool.Item{}, 0, ""
		for page, err := range d.client.Pages(ctx, c.Stream, c.recordsQuery()) {
			if err != nil {
				return nil, err
			}
			items, pages, cursor = append(items, page.Items...), pages+1, page.Cursor
		}
		return object{"items": items, "pages": pages, "cursor": cursor}, nil
	case "append":
		var records []tailspool.NewRecord
		for _, record := range c.Records {
			record.Text += string(record.Bytes)
			records = append(records, record.NewRecord)
		}
		if c.Producer == "" {
			return d.client.Append(ctx, c.Stream, records...)
		}
		return d.client.AppendBatch(ctx, c.Stream, tailspool.Batch{Producer: c.Producer, Number: c.Batch}, records...)
	case "watch":
		d.stop()
		d.watch = d.client.Watch(c.Stream, c.recordsQuery())
		d.next, d.stop = iter.Pull2(d.watch.Items(ctx))
		return d.take(c.Count)
	case "take":
		return d.take(c.Count)
	case "summary":
		return d.client.Summary(ctx, c.Stream, tailspool.SummaryQuery{At: c.At})
	case "ask":
		return d.ask(ctx, c)
	case "close":
		d.stop()
		return object{}, nil
	}
	return nil, errors.New("an unknown call: " + c.Call)
}

func (d *driver) take(count int) (any, error) {
	var items []tailspool.Item
	for range count {
		item, err, _ := d.next()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if cursor := d.watch.Cursor(); cursor != "" {
		return object{"items": items, "cursor": cursor}, nil
	}
	return object{"items": items}, nil
}

func (d *driver) ask(ctx context.Context, c call) (any, error) {
	var given struct {
		tailspool.RunsQuery
		Regex bool
		By    []string
		TZ    string
	}
	c.readQuery(&given)
	switch query := given.RunsQuery; c.Question {
	case "runs":
		return gather(d.client.RunsPages(ctx, query))
	case "search":
		return gather(d.client.SearchPages(ctx, tailspool.SearchQuery{RunsQuery: query, Text: c.Text, Regex: given.Regex}))
	case "usage":
		return gather(d.client.UsagePages(ctx, tailspool.UsageQuery{RunsQuery: query, By: given.By, TimeZone: given.TZ}))
	default:
		return gather(d.client.FailuresPages(ctx, query))
	}
}

// gather gives all pages, and the cursor of the first.
func gather[P any](pages iter.Seq2[*P, error]) (any, error) {
	var all []object
	for page, err := range pages {
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(page)
		must(err)
		all = append(all, nil)
		must(json.Unmarshal(times.ReplaceAllFunc(encoded, toMicroseconds), &all[len(all)-1]))
	}
	return object{"pages": all, "cursor": all[0]["cursor"]}, nil
}

var times = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// toMicroseconds writes a time as a server does.
func toMicroseconds(text []byte) []byte {
	var parsed time.Time
	must(parsed.UnmarshalText(text))
	return parsed.AppendFormat(nil, "2006-01-02T15:04:05.000000Z")
}

func (c call) readQuery(into any) {
	if c.Query != nil {
		must(json.Unmarshal(c.Query, into))
	}
}

func (c call) recordsQuery() tailspool.Query {
	var given struct {
		tailspool.Query
		Source []string
		Cursor string
		From   uint64
		Since  time.Time
		Tail   *int
	}
	c.readQuery(&given)
	query := given.Query
	query.Sources = given.Source
	switch {
	case given.From > 0:
		query.Start = tailspool.From(given.From)
	case !given.Since.IsZero():
		query.Start = tailspool.Since(given.Since)
	case given.Tail != nil:
		query.Start = tailspool.Tail(*given.Tail)
	default:
		query.Start = tailspool.After(given.Cursor)
	}
	return query
}
