// Package tailspool reads, watches and appends to the streams of a Tailspool server, and asks
// questions across its runs.
//
// Every request is safe to repeat, and is repeated while that may help. A broken connection
// neither loses nor repeats a record. An iterator ends after it has yielded an error.
package tailspool

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Config says where a server is. Only URL and one of Token and TokenSource are required.
type Config struct {
	// URL is like http://HOST:PORT or https://HOST, and may have a path.
	URL   string
	Token string
	// TokenSource is asked before each request, in place of Token. Its error ends the call.
	TokenSource func(context.Context) (string, error)
	// Silence is how long a connection may be quiet before it counts as broken. The default is 30 s.
	Silence time.Duration
	// RetryFor is how long a call other than a watch is tried again. The default is a minute, and
	// with a negative value there is one try.
	RetryFor time.Duration
	// OnRetry is told the error and the pause before each new try. Its error ends the call.
	OnRetry func(err error, pause time.Duration) error
	// Transport is http.DefaultTransport by default, which obeys the proxy variables.
	Transport http.RoundTripper
}

// Client is a client of one server. It is safe for concurrent use.
type Client struct {
	config      Config
	http        http.Client
	hasAnswered atomic.Bool

	mutex sync.Mutex
	// A producer's batches must arrive in order, so appends that overlap take one each.
	idleProducers []Batch
}

// NewClient checks the configuration. It connects to nothing yet.
func NewClient(config Config) (*Client, error) {
	// The URL is never quoted, since it may hold a password.
	if !isServerURL(config.URL) {
		return nil, invalid("a server's URL must be like http://HOST:PORT or https://HOST, with no user and no query")
	}
	if config.TokenSource == nil {
		if _, err := authorization(config.Token); err != nil {
			return nil, err
		}
	}
	if config.Silence < 0 {
		return nil, invalid("Silence must be more than zero")
	}
	config.URL = strings.TrimRight(config.URL, "/")
	config.Silence = cmp.Or(config.Silence, 30*time.Second)
	config.RetryFor = cmp.Or(config.RetryFor, time.Minute)
	// A redirect could take the token elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{config: config, http: http.Client{Transport: config.Transport, CheckRedirect: stay}}, nil
}

// String leaves out the token, so that a client can be logged.
func (c *Client) String() string {
	return "tailspool client of " + c.config.URL
}

func isServerURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || parsed.User != nil || parsed.Hostname() == "" || strings.ContainsAny(text, "?#") {
		return false
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), "80"), 10, 16)
	hasSoundPort := err == nil && port > 0 && !strings.HasSuffix(parsed.Host, ":")
	return hasSoundPort && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

func authorization(token string) (string, error) {
	token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff"))
	if !isWord(token) {
		return "", invalid("the token must be one word, as `tailspool token create` printed it")
	}
	return "Bearer " + token, nil
}

// isWord reports whether the text is visible ASCII, and not empty.
func isWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '!' || r > '~' })
}
