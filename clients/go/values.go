package tailspool

import "time"

// Level is "trace", "debug", "info", "warn" or "error". It is empty where a line states none.
type Level string

// The levels, from the least to the most severe.
const (
	LevelTrace Level = "trace"
	LevelDebug Level = "debug"
	LevelInfo  Level = "info"
	LevelWarn  Level = "warn"
	LevelError Level = "error"
)

// Kind tells items apart.
type Kind string

const (
	// KindLine is a line of text, or a part of one.
	KindLine Kind = "line"
	// KindEvent is something that happened, which Reason names.
	KindEvent Kind = "event"
	// KindGap says that records are missing here. No filter hides it.
	KindGap Kind = "gap"
	// KindWithheld stands for Count records that the token may not see. No filter hides it.
	KindWithheld Kind = "withheld"
)

// Item is a record, a gap, or a count of withheld records. What its kind lacks is zero.
type Item struct {
	Kind Kind `json:"kind"`
	// Seq is the place in the stream. A gap has one only if a writer stored it.
	Seq    uint64    `json:"seq,omitempty"`
	Time   time.Time `json:"time"`
	Source string    `json:"source,omitempty"`
	Level  Level     `json:"level,omitempty"`
	// Text has no final newline. What is not UTF-8 has become U+FFFD, and Bytes is then exact.
	Text  string `json:"text"`
	Bytes []byte `json:"bytes,omitempty"`
	// Reason is what happened in an event, or why there is a gap.
	Reason string            `json:"reason,omitempty"`
	Fields map[string]string `json:"fields,omitempty"`
	// Partial says that no newline followed the text.
	Partial bool `json:"partial,omitempty"`
	// Continues is the Seq of the part before, in a later part of a long line.
	Continues uint64 `json:"continues,omitempty"`
	// Offset is where this piece starts, if a page had room for only a piece of the record.
	Offset int `json:"offset,omitempty"`
	// Content says that it may be conversation or tool output.
	Content bool `json:"content,omitempty"`
	// Via names the token that appended it.
	Via string `json:"via,omitempty"`
	// Lost is how many records a gap stands for, or nil if that is not known.
	Lost  *uint64 `json:"lost,omitempty"`
	Count uint64  `json:"count,omitempty"`
}

// Page is a bounded stretch of a stream.
type Page struct {
	// Items are oldest first.
	Items []Item `json:"records"`
	// Cursor goes on exactly after this page, also in another process. Give it to [After].
	Cursor string `json:"cursor"`
	// More says that more can be read at once.
	More bool `json:"more"`
	// Older is for [Before], if something lies before this page.
	Older string `json:"older,omitempty"`
	State string `json:"state"`
}

// Stream is what `tailspool ls` shows of one.
type Stream struct {
	Name string `json:"name"`
	// State is "running", "exited", "interrupted" or "idle".
	State     string            `json:"state"`
	ExitCode  *int              `json:"exit_code,omitempty"`
	Outcome   Outcome           `json:"outcome,omitempty"`
	Restarts  int               `json:"restarts"`
	FirstSeq  uint64            `json:"first_seq"`
	LastSeq   uint64            `json:"last_seq"`
	DiskBytes uint64            `json:"disk_bytes"`
	Updated   time.Time         `json:"updated"`
	Labels    map[string]string `json:"labels"`
}

// StreamsPage is a stretch of the list of streams.
type StreamsPage struct {
	Streams []Stream `json:"streams"`
	// Unreadable has the streams that the server cannot read, and why.
	Unreadable []struct {
		Name   string `json:"name"`
		Detail string `json:"detail"`
	} `json:"unreadable,omitempty"`
	Cursor string `json:"cursor,omitempty"`
}
