package tailspool_test

// What the shared scenarios cannot show. It needs a server: scripts/test --test ecosystem go

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tailspool"
)

var background = context.Background()

func connect(t *testing.T, config tailspool.Config) *tailspool.Client {
	t.Helper()
	config.URL, config.Token = os.Getenv("TAILSPOOL_SERVER"), os.Getenv("TAILSPOOL_TOKEN")
	if config.URL == "" {
		t.Skip("it needs TAILSPOOL_SERVER and TAILSPOOL_TOKEN")
	}
	return must(tailspool.NewClient(config))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func lines(texts ...string) (records []tailspool.NewRecord) {
	for _, text := range texts {
		records = append(records, tailspool.NewRecord{Text: text})
	}
	return records
}

func TestAWatchGoesOnAfterABreakAndAfterACancel(t *testing.T) {
	client := connect(t, tailspool.Config{})
	must(client.Append(background, t.Name(), lines("a", "b", "c", "d")...))
	watch := client.Watch(t.Name(), tailspool.Query{Limit: 3})
	var texts []string
	for item, err := range watch.Items(background) {
		texts = append(texts, must(item, err).Text)
		break
	}
	for _, last := range []string{"b", "d"} {
		ctx, cancel := context.WithCancel(background)
		for item, err := range watch.Items(ctx) {
			if err != nil {
				texts = append(texts, fmt.Sprint(errors.Is(err, context.Canceled)))
			} else if texts = append(texts, item.Text); item.Text == last {
				cancel()
			}
		}
		cancel()
	}
	if want := []string{"a", "b", "true", "c", "d", "true"}; !slices.Equal(texts, want) {
		t.Fatalf("got %q, want %q", texts, want)
	}
	rest := must(client.Page(background, t.Name(), tailspool.Query{Start: tailspool.After(watch.Cursor())}))
	if len(rest.Items) > 0 {
		t.Fatalf("the cursor gives %v again", rest.Items)
	}
}

func TestADeadlineEndsAQuietWatchAndTheWaitForAStream(t *testing.T) {
	client := connect(t, tailspool.Config{})
	must(client.Append(background, t.Name(), lines("old")...))
	for _, stream := range []string{t.Name(), "missing"} {
		ctx, cancel := context.WithTimeout(background, 100*time.Millisecond)
		var ends []error
		for _, err := range client.Watch(stream, tailspool.Query{Start: tailspool.Tail(0)}).Items(ctx) {
			ends = append(ends, err)
		}
		cancel()
		if !slices.Equal(ends, []error{context.DeadlineExceeded}) {
			t.Errorf("%s gave %v", stream, ends)
		}
	}
}

func TestAppendsThatOverlapAreEachStoredOnce(t *testing.T) {
	client := connect(t, tailspool.Config{})
	var group sync.WaitGroup
	for writer := range 6 {
		group.Add(1)
		go func() {
			defer group.Done()
			for number := range 5 {
				must(client.Append(background, t.Name(), lines(fmt.Sprint(writer, number))...))
			}
		}()
	}
	group.Wait()
	items, distinct := must(client.Page(background, t.Name(), tailspool.Query{})).Items, map[string]bool{}
	for _, item := range items {
		distinct[item.Text] = true
	}
	if len(items) != 30 || len(distinct) != 30 {
		t.Fatalf("%d records, %d of them distinct", len(items), len(distinct))
	}
}

func TestBeforeGoesBackAndAnEmptyLineIsALine(t *testing.T) {
	client := connect(t, tailspool.Config{})
	must(client.Append(background, t.Name(), lines("", "last")...))
	last := must(client.Page(background, t.Name(), tailspool.Query{Start: tailspool.Tail(1)}))
	older := must(client.Page(background, t.Name(), tailspool.Query{Start: tailspool.Before(last.Older)})).Items
	if len(older) != 1 || older[0].Seq != 1 || older[0].Text != "" {
		t.Fatalf("got %v", older)
	}
}

func TestTheCallersFunctionsAreAskedAndCanGiveUp(t *testing.T) {
	asked := 0
	client := connect(t, tailspool.Config{
		TokenSource: func(context.Context) (string, error) {
			asked++
			return os.Getenv("TAILSPOOL_TOKEN") + "\r\n", nil
		},
		OnRetry: func(err error, _ time.Duration) error {
			if asked < 2 {
				return nil
			}
			return err
		},
	})
	var ours *tailspool.Error
	for _, err := range client.Watch("missing", tailspool.Query{}).Items(background) {
		errors.As(err, &ours)
	}
	if !errors.Is(ours, tailspool.ErrNotFound) || ours.Status != 404 || ours.Code != "not_found" || asked != 2 {
		t.Fatalf("after %d requests: %#v", asked, ours)
	}
}

// A stand-in, since a real server indexes a test's streams at once.
func TestAServerThatIsIndexingIsAskedWhileItGetsFurther(t *testing.T) {
	for _, floor := range []int{0, 3} {
		unread := 20
		server := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) {
			unread = max(unread-1, floor)
			answer.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(answer, `{"coverage":{"unread_streams":%d}}`, unread)
		}))
		client := must(tailspool.NewClient(tailspool.Config{URL: server.URL, Token: "fake"}))
		if got := must(client.Runs(background, tailspool.RunsQuery{})).Coverage.UnreadStreams; got != floor {
			t.Errorf("%d streams are unread, not %d", got, floor)
		}
		server.Close()
	}
}

func TestAMatchInAKeptResultNamesItsRun(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) {
		answer.Header().Set("Content-Type", "application/json")
		fmt.Fprint(answer, `{"matches":[{"run":{"stream":"job","first_seq":7}},{}],"coverage":{}}`)
	}))
	defer server.Close()
	client := must(tailspool.NewClient(tailspool.Config{URL: server.URL, Token: "fake"}))
	matches := must(client.Search(background, tailspool.SearchQuery{Text: "a"})).Matches
	if run := matches[0].Run; run.Stream != "job" || run.FirstSeq != 7 || matches[1].Run != nil {
		t.Errorf("the matches are %+v", matches)
	}
}

func TestABatchThatIsTooLargeForAProxyIsWrongInput(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) {
		answer.WriteHeader(http.StatusRequestEntityTooLarge)
	}))
	defer proxy.Close()
	client := must(tailspool.NewClient(tailspool.Config{URL: proxy.URL, Token: "fake"}))
	if _, err := client.Append(background, "s", lines("a")...); !errors.Is(err, tailspool.ErrInvalidInput) {
		t.Errorf("it gave %v", err)
	}
}

func TestWrongInputIsRefusedAndNoSecretIsQuoted(t *testing.T) {
	var refusals []error
	for _, url := range []string{"", "h:1", "ftp://h", "http://me:fake@h", "http://h:43l8", "http://h:0", "http://h:", "http://h?fake"} {
		_, err := tailspool.NewClient(tailspool.Config{URL: url, Token: "fake"})
		refusals = append(refusals, err)
	}
	_, err := tailspool.NewClient(tailspool.Config{URL: "http://h", Token: "fake words"})
	refusals = append(refusals, err)
	client := connect(t, tailspool.Config{})
	for _, record := range []tailspool.NewRecord{{Text: strings.Repeat("x", 16<<20)}, {Fields: map[string]any{"n": math.NaN()}}} {
		_, err := client.Append(background, t.Name(), record)
		refusals = append(refusals, err)
	}
	for index, err := range refusals {
		if !errors.Is(err, tailspool.ErrInvalidInput) || strings.Contains(err.Error(), "fake") {
			t.Errorf("case %d gave %v", index, err)
		}
	}
	if strings.Contains(fmt.Sprintf("%+v", client), os.Getenv("TAILSPOOL_TOKEN")) {
		t.Error("a printed client shows its token")
	}
}
