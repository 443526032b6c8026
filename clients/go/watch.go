package tailspool

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"iter"
)

// Watch is a place in a stream, from which its items come as they are added, each once.
//
// It reconnects for as long as it takes, and waits for a stream that does not exist. Leaving a loop
// over it closes the connection, and another loop goes on from there. It is for one goroutine at a
// time; another ends a loop by cancelling its context.
type Watch struct {
	client *Client
	stream string
	query  Query
	// What is left of the last page.
	rest Page
}

// Watch returns a watch of what the stream holds, and then of what is added. It connects when it is
// iterated.
func (c *Client) Watch(stream string, query Query) *Watch {
	return &Watch{client: c, stream: stream, query: query}
}

// Cursor goes on exactly after the last item that was yielded. There is one whenever a page has been
// used up; otherwise it is empty.
func (w *Watch) Cursor() string {
	if len(w.rest.Items) > 0 || w.query.Start.key != "cursor" {
		return ""
	}
	return w.query.Start.value
}

// Items yields items until the context ends or the server refuses.
func (w *Watch) Items(ctx context.Context) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for page, err := range w.Pages(ctx) {
			if err != nil {
				yield(Item{}, err)
				return
			}
			for w.rest = *page; len(w.rest.Items) > 0; {
				if err := ctx.Err(); err != nil {
					yield(Item{}, err)
					return
				}
				item := w.rest.Items[0]
				w.rest.Items = w.rest.Items[1:]
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// Pages yields whole pages in place of items: also one on each connection, and one when the
// stream's state changes.
func (w *Watch) Pages(ctx context.Context) iter.Seq2[*Page, error] {
	return func(yield func(*Page, error) bool) {
		if rest := w.rest; len(rest.Items) > 0 {
			w.rest, rest.Older = Page{}, ""
			if !yield(&rest, nil) {
				return
			}
		}
		for failures := 0; ; failures++ {
			err := w.follow(ctx, func(page *Page) bool {
				w.query.Start = After(page.Cursor)
				failures = 0
				return yield(page, nil)
			})
			if err == nil {
				return
			}
			isMissing := errors.Is(err, ErrNotFound)
			if isMissing && w.query.Start.key == "tail" {
				// All that it will hold is new.
				w.query.Start = Start{}
			}
			if isMissing || errors.Is(err, ErrUnavailable) {
				err = w.client.pause(ctx, err, failures)
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

// follow reads one connection's server-sent events. It returns nil only if take wants no more.
func (w *Watch) follow(ctx context.Context, take func(*Page) bool) error {
	path, err := streamPath(w.stream, "/watch")
	if err != nil {
		return err
	}
	answer, err := w.client.open(ctx, request{path: path, query: w.query.values()}, "text/event-stream")
	if err != nil {
		return err
	}
	defer answer.close()
	lines := bufio.NewScanner(answer)
	lines.Buffer(nil, maxAnswerBytes)
	// A line that the end of the connection has cut is no line.
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) })
	for event := ""; lines.Scan(); {
		if err := ctx.Err(); err != nil {
			return err
		}
		// A server sends each page on one line.
		switch field, value, _ := bytes.Cut(lines.Bytes(), []byte(":")); {
		case string(field) == "event":
			event = string(bytes.TrimSpace(value))
		case string(field) == "data" && event == "problem":
			return refusal(0, value)
		case string(field) == "data" && event == "page":
			page, err := decode[Page](value, "records")
			if err != nil || !take(page) {
				return err
			}
		}
	}
	switch err := lines.Err(); err {
	case nil:
		return &Error{Kind: ErrUnavailable, Message: "the server ended the watch"}
	case bufio.ErrTooLong:
		return foreign()
	default:
		return err
	}
}
