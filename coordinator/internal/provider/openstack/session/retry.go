package session

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
)

const (
	// An operator is waiting for a read, so it gives up sooner than a change does.
	readAttempts  = 5
	writeAttempts = 9
	// maxRetryAfter is the longest Retry-After that is waited for. A longer one is reported.
	maxRetryAfter = 5 * time.Minute
	maxMessage    = 400
)

type onceKey struct{}

// Once returns a context in which no call is tried again.
func Once(ctx context.Context) context.Context { return context.WithValue(ctx, onceKey{}, true) }

// Read runs op until it succeeds, or fails in a way that will not pass.
func (c *Conn) Read(ctx context.Context, op func() error) error {
	return c.retry(ctx, readAttempts, Transient, op)
}

// Fetch is Read for a call with a result.
func Fetch[T any](ctx context.Context, c *Conn, op func() (T, error)) (result T, err error) {
	err = c.Read(ctx, func() error {
		result, err = op()
		return err
	})
	return result, err
}

// Write is Read with more patience. op must be safe to repeat after it has taken effect.
func (c *Conn) Write(ctx context.Context, op func() error) error {
	return c.retry(ctx, writeAttempts, Transient, op)
}

// RetryOnConflict is Write for a resource that may be busy for a while, and answer 409 meanwhile,
// or 412 if it has changed since op read it.
func (c *Conn) RetryOnConflict(ctx context.Context, op func() error) error {
	passes := func(err error) bool {
		return Transient(err) || Is(err, http.StatusConflict, http.StatusPreconditionFailed)
	}
	return c.retry(ctx, writeAttempts, passes, op)
}

func (c *Conn) retry(ctx context.Context, attempts int, passes func(error) bool, op func() error) error {
	backoff := retry.Backoff{First: c.pause, Max: 32 * c.pause}
	for attempt := 1; ; attempt++ {
		err := op()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		asked := retryAfter(err)
		switch {
		case !passes(err), ctx.Value(onceKey{}) != nil:
			return explain(err)
		case asked > maxRetryAfter:
			return fmt.Errorf("%w (try again in %s)", explain(err), asked.Round(time.Second))
		case attempt == attempts:
			return fmt.Errorf("%w (tried %d times)", explain(err), attempts)
		}
		if err := retry.Sleep(ctx, asked+backoff.Next(), nil); err != nil {
			return err
		}
	}
}

func response(err error) (gophercloud.ErrUnexpectedResponseCode, bool) {
	return errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
}

// Is reports whether err is an answer with one of the HTTP statuses.
func Is(err error, statuses ...int) bool {
	answer, ok := response(err)
	return ok && slices.Contains(statuses, answer.Actual)
}

// Transient reports whether a call may succeed if it is repeated. It may also have taken effect already.
func Transient(err error) bool {
	if answer, ok := response(err); ok {
		return answer.Actual >= 500 && answer.Actual != http.StatusNotImplemented ||
			Is(err, http.StatusRequestTimeout, http.StatusTooManyRequests) ||
			answer.Actual == http.StatusRequestEntityTooLarge && retryAfter(err) > 0 // an old form of rate limit
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func retryAfter(err error) time.Duration {
	answer, _ := response(err)
	header := answer.ResponseHeader.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// refusal is a service's answer in the service's own words.
type refusal struct {
	message string
	cause   error
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.cause }

func explain(err error) error {
	if _, done := errors.AsType[*refusal](err); done {
		return err
	}
	if failed, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		return failed.ErrReauth
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w: if the cloud has a CA of its own, set cacert in clouds.yaml, or OS_CACERT", err)
	}
	answer, ok := response(err)
	if !ok {
		return err
	}
	host := "the cloud"
	if address, err := url.Parse(answer.URL); err == nil {
		host = address.Host
	}
	message := cmp.Or(messageIn(answer.Body), http.StatusText(answer.Actual))
	return &refusal{fmt.Sprintf("%s answered %d: %s", host, answer.Actual, text.Line(message, maxMessage)), err}
}

// messageIn finds the text in Octavia's {"faultstring": ...}, or the other services' {KIND: {"message": ...}}.
func messageIn(body []byte) string {
	var octavia struct {
		Fault string `json:"faultstring"`
	}
	if json.Unmarshal(body, &octavia) == nil && octavia.Fault != "" {
		return octavia.Fault
	}
	var others map[string]struct {
		Message string `json:"message"`
	}
	if json.Unmarshal(body, &others) == nil {
		for _, fault := range others {
			return fault.Message
		}
	}
	return ""
}
