package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/gophercloud/gophercloud/v2"
)

// maxPages stops a list whose links go round in a circle.
const maxPages = 10000

// Collection reads and deletes one kind of resource. Its methods make one attempt.
//
// It follows the links itself because gophercloud's pager for trunks stops after the first page.
type Collection[T any] struct {
	Client *gophercloud.ServiceClient
	// Path is the collection's, under the service's root. ListPath is set where the full records are elsewhere.
	Path, ListPath string
	// One and Many are the keys that wrap a resource and a list in an answer.
	One, Many string
}

// List reads every page, and fails rather than give only some. A query with a limit gets the first page alone.
func (c Collection[T]) List(ctx context.Context, query url.Values) ([]T, error) {
	var all []T
	limited := query.Has("limit")
	for range maxPages {
		address := c.Client.ServiceURL(cmp.Or(c.ListPath, c.Path))
		if len(query) > 0 {
			address += "?" + query.Encode()
		}
		body, err := c.get(ctx, address)
		if err != nil {
			return nil, err
		}
		var page []T
		if err := json.Unmarshal(body[c.Many], &page); err != nil {
			return nil, fmt.Errorf("cannot read the list of %s: %w", c.Many, err)
		}
		all = append(all, page...)
		next, err := c.nextPage(body)
		if err != nil || next == nil || len(page) == 0 || limited {
			return all, err
		}
		// Behind a proxy, a link often names an inner host. Its query is all that differs from the first page.
		query = next.Query()
	}
	return nil, fmt.Errorf("cannot read the list of %s: it has more than %d pages", c.Many, maxPages)
}

func (c Collection[T]) nextPage(body map[string]json.RawMessage) (_ *url.URL, err error) {
	var next string
	if raw, ok := body[c.Many+"_links"]; ok {
		var links []gophercloud.Link
		err = json.Unmarshal(raw, &links)
		if err == nil {
			next, err = gophercloud.ExtractNextURL(links)
		}
	} else if raw, ok := body["next"]; ok { // Glance
		err = json.Unmarshal(raw, &next)
	}
	if err != nil || next == "" {
		return nil, err
	}
	return url.Parse(next)
}

// Get returns nil, and no error, when the service answers 404.
func (c Collection[T]) Get(ctx context.Context, id string) (*T, error) {
	body, err := c.get(ctx, c.Client.ServiceURL(c.Path, id))
	if err != nil {
		return nil, IgnoreGone(err)
	}
	found := new(T)
	if err := json.Unmarshal(body[c.One], found); err != nil {
		return nil, fmt.Errorf("cannot read %s %s: %w", c.One, id, err)
	}
	return found, nil
}

// Delete succeeds, too, when the resource is gone already.
func (c Collection[T]) Delete(ctx context.Context, id string) error {
	_, err := c.Client.Delete(ctx, c.Client.ServiceURL(c.Path, id), nil) //nolint:bodyclose // gophercloud closes it
	return IgnoreGone(err)
}

func (c Collection[T]) get(ctx context.Context, address string) (body map[string]json.RawMessage, err error) {
	_, err = c.Client.Get(ctx, address, &body, nil) //nolint:bodyclose // gophercloud closes it
	return body, err
}

// IgnoreGone turns a 404 into success.
func IgnoreGone(err error) error {
	if Is(err, http.StatusNotFound) {
		return nil
	}
	return err
}
