//go:build bench

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// outside uses no proxy, and keeps no connection that would outlast a service.
var outside = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// check is what healthy means for both tools: each web node serves what it got from etcd, and each member of etcd takes a write.
// The web nodes come first, so that polling puts no load on an etcd that is still starting.
func (c *cluster) check(ctx context.Context) error {
	for _, address := range c.addresses["web"] {
		if err := ask(ctx, http.MethodGet, "http://"+address+":8080/", "", `"health":"true"`); err != nil {
			return err
		}
	}
	for _, address := range c.addresses["etcd"] {
		if err := ask(ctx, http.MethodPost, "http://"+address+":2379/v3/kv/put", `{"key": "a2V5", "value": "b2s="}`, `"revision"`); err != nil {
			return err
		}
	}
	return nil
}

// ask demands a 200 whose body has the wanted text.
func ask(ctx context.Context, method, url, body, wanted string) error {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := outside.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !strings.Contains(string(answer), wanted)) {
		return fmt.Errorf("%s answered %s: %s", url, response.Status, answer)
	}
	return err
}
