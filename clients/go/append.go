package tailspool

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"
)

const (
	// A server hangs up on more, which would look like an outage.
	maxBodyBytes     = 16 << 20
	maxProducerBytes = 200
)

// NewRecord is a line to append or, with a Reason, an event.
type NewRecord struct {
	// Text is kept exactly, also where it is not UTF-8.
	Text   string
	Reason string
	// Time is that of its arrival by default.
	Time   time.Time
	Source string
	Level  Level
	// Fields keeps a value that is no string as its JSON.
	Fields map[string]any
	// Content marks it as conversation or tool output.
	Content bool
}

// Batch identifies records, so that a server stores them once. A producer's numbers must rise.
type Batch struct {
	// Producer has 1 to 200 visible ASCII characters.
	Producer string
	Number   uint64
}

// Appended says where a batch was stored.
type Appended struct {
	FirstSeq uint64 `json:"first_seq"`
	LastSeq  uint64 `json:"last_seq"`
}

// Append stores the records once, however often they have to be sent. They are on disk when it
// returns. After an error they may or may not be.
func (c *Client) Append(ctx context.Context, stream string, records ...NewRecord) (*Appended, error) {
	batch, err := c.takeProducer()
	if err != nil {
		return nil, err
	}
	batch.Number++
	defer func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.idleProducers = append(c.idleProducers, batch)
	}()
	return c.AppendBatch(ctx, stream, batch, records...)
}

// AppendBatch is like Append, but the call itself may be repeated with the same batch and records,
// also by another process.
func (c *Client) AppendBatch(ctx context.Context, stream string, batch Batch, records ...NewRecord) (*Appended, error) {
	path, err := streamPath(stream, "/records")
	if err != nil {
		return nil, err
	}
	if !isWord(batch.Producer) || len(batch.Producer) > maxProducerBytes {
		return nil, invalid("a producer must have 1 to 200 visible ASCII characters")
	}
	body, err := encodeRecords(records)
	if err != nil {
		return nil, err
	}
	header := http.Header{
		"Content-Type":       {"application/x-ndjson"},
		"Tailspool-Producer": {batch.Producer},
		"Tailspool-Batch":    {strconv.FormatUint(batch.Number, 10)},
	}
	return fetch[Appended](ctx, c, request{path: path, header: header, body: body}, "last_seq")
}

// takeProducer returns the last batch of a producer of our own that is not in use.
func (c *Client) takeProducer() (Batch, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if last := len(c.idleProducers) - 1; last >= 0 {
		batch := c.idleProducers[last]
		c.idleProducers = c.idleProducers[:last]
		return batch, nil
	}
	var name [16]byte
	_, err := rand.Read(name[:])
	return Batch{Producer: hex.EncodeToString(name[:])}, err
}

func encodeRecords(records []NewRecord) ([]byte, error) {
	if len(records) == 0 {
		return nil, invalid("there are no records to append")
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	for index, record := range records {
		if err := encoder.Encode(record.wire()); err != nil {
			return nil, invalid(fmt.Sprintf("record %d has a field that is not valid JSON: %v", index+1, err))
		}
		if body.Len() > maxBodyBytes {
			return nil, invalid("the batch is over 16 MiB as JSON; append fewer records at a time")
		}
	}
	return body.Bytes(), nil
}

func (r NewRecord) wire() any {
	line := struct {
		Kind    Kind           `json:"kind,omitempty"`
		Text    *string        `json:"text,omitempty"`
		Bytes   []byte         `json:"bytes,omitempty"`
		Reason  string         `json:"reason,omitempty"`
		Time    string         `json:"time,omitempty"`
		Source  string         `json:"source,omitempty"`
		Level   Level          `json:"level,omitempty"`
		Fields  map[string]any `json:"fields,omitempty"`
		Content bool           `json:"content,omitempty"`
	}{Reason: r.Reason, Time: timestamp(r.Time), Source: r.Source, Level: r.Level, Fields: r.Fields, Content: r.Content}
	if r.Reason != "" {
		line.Kind = KindEvent
	}
	if utf8.ValidString(r.Text) {
		line.Text = &r.Text
	} else {
		line.Bytes = []byte(r.Text)
	}
	return line
}
