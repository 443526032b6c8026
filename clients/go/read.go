package tailspool

import (
	"context"
	"iter"
	"net/url"
)

// List returns all streams that have these labels, in order of name.
func (c *Client) List(ctx context.Context, labels map[string]string) ([]Stream, error) {
	streams := []Stream{}
	for page, err := range c.ListPages(ctx, labels) {
		if err != nil {
			return nil, err
		}
		streams = append(streams, page.Streams...)
	}
	return streams, nil
}

// ListPages yields the list as it comes, with the streams that the server cannot read.
func (c *Client) ListPages(ctx context.Context, labels map[string]string) iter.Seq2[*StreamsPage, error] {
	ask := func(cursor string) (*StreamsPage, error) {
		query := url.Values{"label": pairs(labels)}
		set(query, "cursor", cursor)
		return fetch[StreamsPage](ctx, c, request{path: "/v1/streams", query: query}, "streams")
	}
	return everyPage("", ask, func(page *StreamsPage) string { return page.Cursor })
}

// Stream returns one stream.
func (c *Client) Stream(ctx context.Context, name string) (*Stream, error) {
	path, err := streamPath(name, "")
	if err != nil {
		return nil, err
	}
	return fetch[Stream](ctx, c, request{path: path}, "last_seq")
}

// Page returns one page of a stream.
func (c *Client) Page(ctx context.Context, stream string, query Query) (*Page, error) {
	path, err := streamPath(stream, "/records")
	if err != nil {
		return nil, err
	}
	return fetch[Page](ctx, c, request{path: path, query: query.values()}, "records")
}

// Pages yields the pages up to the stream's end. Only the last may be empty.
func (c *Client) Pages(ctx context.Context, stream string, query Query) iter.Seq2[*Page, error] {
	return func(yield func(*Page, error) bool) {
		for next := query; ; {
			page, err := c.Page(ctx, stream, next)
			if err != nil || !page.More {
				yield(page, err)
				return
			}
			next.Start = After(page.Cursor)
			if len(page.Items) > 0 && !yield(page, nil) {
				return
			}
		}
	}
}

// everyPage asks until a page has no cursor.
func everyPage[P any](first string, ask func(string) (*P, error), cursorOf func(*P) string) iter.Seq2[*P, error] {
	return func(yield func(*P, error) bool) {
		for cursor := first; ; {
			page, err := ask(cursor)
			if err != nil {
				yield(nil, err)
				return
			}
			cursor = cursorOf(page)
			if !yield(page, nil) || cursor == "" {
				return
			}
		}
	}
}
