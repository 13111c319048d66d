// Package api declares the routes between the commands and the daemon, which docs/api.md describes, and those of their
// types that pkg/client lacks. It imports nothing of the daemon. Package handlers serves the routes.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/pkg/client"
)

// Route is one call of the API. A field of In with the tag url:"NAME" travels in the path if that has {NAME}, and
// otherwise in the query. The rest of In is the body of a POST. Out is sent as JSON, unless it is []byte.
type Route[In, Out any] struct {
	// Pattern is the method and the path, as http.ServeMux takes them.
	Pattern string
	// Timeout is how long a caller waits for the answer.
	Timeout time.Duration
	// Role is the least that a caller must have.
	Role Role
}

// None stands for a request or an answer that holds nothing.
type None struct{}

// Call sends a request to the daemon.
func (r Route[In, Out]) Call(ctx context.Context, c *client.Client, in In) (out Out, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	method, path, body := r.request(in)
	answer, err := c.Call(ctx, method, path, body)
	if err != nil {
		return out, err
	}
	if raw, isRaw := any(answer).(Out); isRaw {
		return raw, nil
	}
	err = json.Unmarshal(answer, &out)
	return out, err
}

func (r Route[In, Out]) request(in In) (method, path string, body any) {
	method, path, _ = strings.Cut(r.Pattern, " ")
	query := url.Values{}
	for name, field := range urlFields(&in) {
		if wildcard := "{" + name + "}"; strings.Contains(path, wildcard) {
			path = strings.Replace(path, wildcard, url.PathEscape(field.String()), 1)
		} else {
			query.Set(name, fmt.Sprint(field))
		}
	}
	if method == http.MethodPost {
		body = in
	}
	return method, path + "?" + query.Encode(), body
}

// Stream is a route whose answer is a line of JSON for each Out, sent as they come. Its work ends when the caller leaves.
type Stream[In, Out any] Route[In, Out]

// Call sends a request to the daemon, and calls take with each part of the answer until that fails.
func (s Stream[In, Out]) Call(ctx context.Context, c *client.Client, in In, take func(Out) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	method, path, body := Route[In, Out](s).request(in)
	return c.Stream(ctx, method, path, body, func(answer io.Reader) error {
		for decoder := json.NewDecoder(answer); ; {
			var part Out
			err := decoder.Decode(&part)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return fmt.Errorf("the daemon's answer broke off: %w", err)
			}
			if err := take(part); err != nil {
				return err
			}
		}
	})
}

// ReadURL sets the fields of in that travel in a request's path and query.
func (r Route[In, Out]) ReadURL(request *http.Request, in *In) error {
	for name, field := range urlFields(in) {
		value := cmp.Or(request.PathValue(name), request.URL.Query().Get(name))
		switch {
		case field.Kind() == reflect.String:
			field.SetString(value)
		case field.Kind() == reflect.Bool:
			field.SetBool(value == "true")
		case value != "":
			number, err := strconv.ParseUint(value, 10, strconv.IntSize-1)
			if err != nil {
				return WithKind(client.ErrInvalid, fmt.Errorf("%s must be a whole number of 0 or more, not %q", name, value))
			}
			field.Set(reflect.ValueOf(number).Convert(field.Type()))
		}
	}
	return nil
}

// urlFields returns a request's fields by their url tags.
func urlFields[In any](in *In) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	if request := reflect.ValueOf(in).Elem(); request.Kind() == reflect.Struct {
		for i := range request.NumField() {
			if name := request.Type().Field(i).Tag.Get("url"); name != "" {
				fields[name] = request.Field(i)
			}
		}
	}
	return fields
}

// WithKind gives an error a kind, which the caller of the API can test, and keeps its message. It returns nil for nil.
// Of several kinds, the caller gets the one that was given last.
func WithKind(kind client.Kind, err error) error {
	if err == nil {
		return nil
	}
	return &kindError{err, kind}
}

type kindError struct {
	error
	kind client.Kind
}

func (e *kindError) Unwrap() []error { return []error{e.kind, e.error} }
