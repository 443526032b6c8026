package tailspool

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// ErrorKind says what a program can do about an [Error]. Test for one with [errors.Is].
type ErrorKind string

const (
	// ErrInvalidInput means that a name, setting, pattern or record is wrong.
	ErrInvalidInput ErrorKind = "invalid_input"
	// ErrInvalidCursor means that the cursor is of another stream, subject or filter.
	ErrInvalidCursor ErrorKind = "invalid_cursor"
	// ErrDenied means that the token is unknown, expired or revoked, or lacks the scope.
	ErrDenied ErrorKind = "denied"
	// ErrNotFound means that there is no such stream within the token's reach.
	ErrNotFound ErrorKind = "not_found"
	// ErrBatchConflict means that the batch's number was used for other records.
	ErrBatchConflict ErrorKind = "batch_conflict"
	// ErrUnavailable means that retries did not help. The same call may work later.
	ErrUnavailable ErrorKind = "unavailable"
	// ErrUnsupported means that the answer was not a Tailspool server's.
	ErrUnsupported ErrorKind = "unsupported"
)

func (k ErrorKind) Error() string { return string(k) }

// Error is what a call returns, unless its context has ended or a function in [Config] has failed.
// No message holds the token.
type Error struct {
	Kind    ErrorKind
	Message string
	// Status is the HTTP status, or 0 if no answer came.
	Status int
	// Code is the server's own, such as "scope_missing".
	Code       string
	RetryAfter time.Duration

	cause error
}

func (e *Error) Error() string { return "tailspool: " + e.Message }

// Is reports whether the target is this error's kind.
func (e *Error) Is(target error) bool { return target == e.Kind }

// Unwrap gives the network's error, if there was one.
func (e *Error) Unwrap() error { return e.cause }

const foreignAnswer = "the response is not from a Tailspool server; check the URL"

func invalid(message string) *Error {
	return &Error{Kind: ErrInvalidInput, Message: message}
}

func foreign() *Error {
	return &Error{Kind: ErrUnsupported, Message: foreignAnswer}
}

// refusal reads a problem. The status is 0 for the one in a watch's last event.
func refusal(status int, body []byte) *Error {
	var problem struct {
		Status       int
		Code, Detail string
	}
	if json.Unmarshal(body, &problem) != nil || problem.Code == "" || problem.Detail == "" {
		switch status {
		case http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusRequestHeaderFieldsTooLarge:
			message := fmt.Sprintf("status %d: the request is too large for the server, or for a proxy before it", status)
			return &Error{Kind: ErrInvalidInput, Message: message, Status: status}
		}
		message := fmt.Sprintf("status %d: %s", status, foreignAnswer)
		return &Error{Kind: kindOf(status, ""), Message: message, Status: status}
	}
	if status == 0 {
		status = problem.Status
	}
	return &Error{Kind: kindOf(status, problem.Code), Message: problem.Detail, Status: status, Code: problem.Code}
}

func kindOf(status int, code string) ErrorKind {
	switch {
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500:
		return ErrUnavailable
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return ErrDenied
	case code == "not_found":
		return ErrNotFound
	case code == "cursor_invalid":
		return ErrInvalidCursor
	case code == "batch_conflict":
		return ErrBatchConflict
	case code == "":
		return ErrUnsupported
	}
	return ErrInvalidInput
}

// retryAfter reads seconds or a date.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
