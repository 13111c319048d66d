// Package health probes a role's service, and says when the answers add up to a change of the node's state.
package health

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/muster/muster/agent/internal/hook"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/secrecy"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// Only the start of an HTTP answer is read, and only a few of its lines are reported.
const (
	keptBody  = 1 << 10
	keptLines = 5
)

// answer is the result of one probe.
type answer struct {
	passed  bool
	summary string
	// output is what a service that failed has said.
	output []string
}

// probe asks once.
func probe(ctx context.Context, in step.Input, h setting.Health) answer {
	timeout := time.Duration(h.Timeout)
	if h.Command != "" {
		return run(ctx, in, h.Command, timeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ask := connect
	if h.HTTP != "" {
		ask = get
	}
	result, err := ask(ctx, h)
	if err == nil {
		return result
	}
	if ctx.Err() != nil {
		return answer{summary: fmt.Sprintf("%s gave no answer within %s", targetOf(h), timeout)}
	}
	// The outer errors repeat the URL, which may hold a token, and name a source port that differs each time.
	if outer, is := errors.AsType[*url.Error](err); is {
		err = outer.Err
	}
	if outer, is := errors.AsType[*net.OpError](err); is {
		err = outer.Err
	}
	return answer{summary: fmt.Sprintf("%s gave no answer: %v", targetOf(h), err)}
}

// targetOf names what is probed, with no more of a URL than its host.
func targetOf(h setting.Health) string {
	if h.HTTP == "" {
		return h.TCP
	}
	if u, err := url.Parse(h.HTTP); err == nil {
		return u.Scheme + "://" + u.Host
	}
	return secrecy.Hidden
}

func connect(ctx context.Context, h setting.Health) (answer, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", h.TCP)
	if err != nil {
		return answer{}, err
	}
	conn.Close()
	return answer{passed: true, summary: h.TCP + " accepted a connection"}, nil
}

// get uses no proxy and no earlier connection, and follows no redirect: the probe is of this node's service as it is now.
func get(ctx context.Context, h setting.Health) (answer, error) {
	client := http.Client{
		Transport: &http.Transport{
			DisableKeepAlives: true,
			TLSClientConfig:   &tls.Config{InsecureSkipVerify: h.InsecureSkipVerify}, //nolint:gosec // The role asks for it.
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.HTTP, nil)
	if err != nil {
		return answer{}, err
	}
	response, err := client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	status := response.StatusCode
	result := answer{
		passed:  status >= http.StatusOK && status < http.StatusBadRequest,
		summary: fmt.Sprintf("%s answered %d %s", targetOf(h), status, http.StatusText(status)),
	}
	if !result.passed {
		body, _ := io.ReadAll(io.LimitReader(response.Body, keptBody)) // the status is the answer
		if len(body) == keptBody {
			body = append(body, "..."...) // by this the coordinator knows that a secret may be cut in two
		}
		for _, line := range text.Tail(string(body), keptLines) {
			result.output = append(result.output, "body: "+line)
		}
	}
	return result, nil
}

func run(ctx context.Context, in step.Input, command string, timeout time.Duration) answer {
	result, err := hook.Run(ctx, in.Host, hook.Script{
		Text:    []byte(command),
		Env:     in.Assignment.Variables(in.Identity.Node, in.Directory),
		Members: in.Hosts.Table(),
		Timeout: timeout,
	})
	switch {
	case errors.Is(err, hook.ErrNotRun):
		return answer{passed: true, summary: "skipped: " + err.Error()}
	case err != nil:
		return answer{summary: "its command failed: " + err.Error(), output: result.Output}
	}
	return answer{passed: true, summary: "its command succeeded"}
}
