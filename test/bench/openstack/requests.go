//go:build bench

package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
)

// requestLine matches the access logs of eventlet and wsgiref, and that of uWSGI.
var requestLine = regexp.MustCompile(`"(GET|HEAD|POST|PUT|PATCH|DELETE) /\S* HTTP/1\.[01]"|\] (GET|HEAD|POST|PUT|PATCH|DELETE) /\S* => generated`)

// loggedRequests counts what the services ask of one another too. It leaves out Heat's own API, which only this program polls.
func loggedRequests(ctx context.Context) (int, error) {
	logs, err := exec.CommandContext(ctx, "docker", "exec", "--workdir", "/var/log/lab", container, "cat",
		"keystone.log", "nova-api.log", "placement.log", "neutron-server.log", "glance-api.log", "cinder-api.log", "octavia-api.log").Output()
	if err != nil {
		return 0, fmt.Errorf("cannot read the logs in %s: %w", container, err)
	}
	return len(requestLine.FindAllIndex(logs, -1)), nil
}
