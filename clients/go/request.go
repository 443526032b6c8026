package tailspool

// Requests to one server, and when to try them again. The token goes nowhere else.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	firstPause        = 50 * time.Millisecond
	longestPause      = 2 * time.Second
	longestAskedPause = time.Minute
	// An address that has never answered is more likely misspelt than down.
	firstRetries = 3
	// An upload gets as long as a server would give it.
	uploadBytesPerSecond = 16 << 10
	// Twice the most that a page takes.
	maxAnswerBytes = 1 << 20
)

var errSilent = errors.New("it stopped responding")

type request struct {
	path   string
	query  url.Values
	header http.Header
	// With one it is a POST.
	body []byte
}

// fetch decodes the answer, tried for as long as that may help. A server's answer has the key.
func fetch[T any](ctx context.Context, c *Client, r request, key string) (*T, error) {
	started := time.Now()
	for failures := 0; ; failures++ {
		body, err := c.readAll(ctx, r)
		if err == nil {
			return decode[T](body, key)
		}
		if !errors.Is(err, ErrUnavailable) || time.Since(started) >= c.config.RetryFor {
			return nil, err
		}
		if err := c.pause(ctx, err, failures); err != nil {
			return nil, err
		}
	}
}

func decode[T any](body []byte, key string) (*T, error) {
	var members map[string]json.RawMessage
	var value T
	if json.Unmarshal(body, &members) != nil || members[key] == nil || json.Unmarshal(body, &value) != nil {
		return nil, foreign()
	}
	return &value, nil
}

func (c *Client) readAll(ctx context.Context, r request) ([]byte, error) {
	answer, err := c.open(ctx, r, "application/json")
	if err != nil {
		return nil, err
	}
	defer answer.close()
	return io.ReadAll(io.LimitReader(answer, maxAnswerBytes))
}

// open is one try. It returns once the head of a success with that media type has come.
func (c *Client) open(ctx context.Context, r request, mediaType string) (*exchange, error) {
	e := &exchange{client: c, caller: ctx}
	e.ctx, e.cancel = context.WithCancelCause(ctx)
	outgoing, err := c.prepare(e.ctx, r)
	if err != nil {
		e.cancel(nil)
		return nil, err
	}
	upload := time.Duration(len(r.body)/uploadBytesPerSecond) * time.Second
	stop := e.limitSilence(upload)
	response, err := c.http.Do(outgoing)
	stop()
	if err != nil {
		defer e.cancel(nil)
		return nil, e.explain(err)
	}
	c.hasAnswered.Store(true)
	e.body = response.Body
	isSuccess := response.StatusCode/100 == 2
	if isSuccess && strings.HasPrefix(response.Header.Get("Content-Type"), mediaType) {
		return e, nil
	}
	defer e.close()
	if isSuccess {
		return nil, foreign()
	}
	body, err := io.ReadAll(io.LimitReader(e, maxAnswerBytes))
	if err != nil {
		return nil, err
	}
	refused := refusal(response.StatusCode, body)
	refused.RetryAfter = retryAfter(response.Header.Get("Retry-After"))
	return nil, refused
}

func (c *Client) prepare(ctx context.Context, r request) (*http.Request, error) {
	token, err := c.config.Token, error(nil)
	if c.config.TokenSource != nil {
		if token, err = c.config.TokenSource(ctx); err != nil {
			return nil, err
		}
	}
	bearer, err := authorization(token)
	if err != nil {
		return nil, err
	}
	method := http.MethodGet
	if r.body != nil {
		method = http.MethodPost
	}
	outgoing, err := http.NewRequestWithContext(ctx, method, c.config.URL+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, invalid("cannot make that request: " + err.Error())
	}
	outgoing.URL.RawQuery = r.query.Encode()
	maps.Copy(outgoing.Header, r.header)
	outgoing.Header.Set("Authorization", bearer)
	return outgoing, nil
}

// pause waits until the next try, or returns the error that ends the call.
func (c *Client) pause(ctx context.Context, failure error, earlierFailures int) error {
	if !c.hasAnswered.Load() && earlierFailures >= firstRetries {
		return failure
	}
	backoff := min(firstPause<<min(earlierFailures, 10), longestPause)
	pause := backoff/2 + rand.N(backoff/2)
	var ours *Error
	if errors.As(failure, &ours) {
		pause += min(ours.RetryAfter, longestAskedPause)
	}
	if c.config.OnRetry != nil {
		if err := c.config.OnRetry(failure, pause); err != nil {
			return err
		}
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}

// exchange is a request in flight, and reads its answer. Only waiting for the network counts as
// silence, so a slow caller breaks nothing.
type exchange struct {
	client *Client
	caller context.Context
	ctx    context.Context
	cancel context.CancelCauseFunc
	body   io.ReadCloser
}

func (e *exchange) Read(buffer []byte) (int, error) {
	defer e.limitSilence(0)()
	count, err := e.body.Read(buffer)
	if err != nil && err != io.EOF {
		err = e.explain(err)
	}
	return count, err
}

func (e *exchange) close() {
	e.body.Close()
	e.cancel(nil)
}

// limitSilence breaks the exchange off unless stop is called in time.
func (e *exchange) limitSilence(extra time.Duration) (stop func() bool) {
	// The sum may overflow.
	limit := max(e.client.config.Silence+extra, e.client.config.Silence)
	return time.AfterFunc(limit, func() { e.cancel(errSilent) }).Stop
}

// explain turns silence, and the network's errors, into ours.
func (e *exchange) explain(cause error) error {
	if err := e.caller.Err(); err != nil {
		return err
	}
	var withURL *url.Error
	if context.Cause(e.ctx) == errSilent {
		cause = errSilent
	} else if errors.As(cause, &withURL) {
		cause = withURL.Err
	}
	message := fmt.Sprintf("cannot reach %s: %v", e.client.config.URL, cause)
	return &Error{Kind: ErrUnavailable, Message: message, cause: cause}
}
