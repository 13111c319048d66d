package etcd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/muster/muster/internal/retry"
)

const (
	// musterPrefix has the keys of every cluster, each below its name.
	musterPrefix = "/muster/"
	// electionKey has a key below it for each daemon. The oldest is the leader's.
	electionKey = "daemons"
	// patience is for an answer that no lease bounds, and attemptTimeout for one member's.
	patience       = 10 * time.Second
	attemptTimeout = 3 * time.Second
)

// Client is safe for concurrent use.
type Client struct {
	place
	etcd   *clientv3.Client
	prefix string
}

// Connect returns once etcd has answered.
func Connect(ctx context.Context, config Config) (*Client, error) {
	p, err := config.check()
	if err != nil {
		return nil, err
	}
	// gRPC would wait up to two minutes to try a member again.
	pace := backoff.DefaultConfig
	pace.BaseDelay, pace.MaxDelay = 100*time.Millisecond, 2*time.Second
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints:            p.endpoints,
		TLS:                  p.tls,
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: attemptTimeout,
		DialOptions:          []grpc.DialOption{grpc.WithNoProxy(), grpc.WithConnectParams(grpc.ConnectParams{Backoff: pace, MinConnectTimeout: patience})},
		Logger:               zap.NewNop(),
	})
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", p, err)
	}
	c := &Client{place: p, etcd: etcd, prefix: musterPrefix + p.name + "/"}
	if _, err := c.Daemons(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close ends the connections.
func (c *Client) Close() error {
	if err := c.etcd.Close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Daemon is what one that stands for election says of itself.
type Daemon struct {
	// Name is its host and its state directory.
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	// API is where remote users reach it, if they can.
	API string `json:"api,omitempty"`
	// Addresses are those of its machine.
	Addresses []string `json:"addresses,omitempty"`
}

// Daemons returns the leader, if there is one, and then the standbys.
func (c *Client) Daemons(ctx context.Context) ([]Daemon, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var found *clientv3.GetResponse
	err := persist(ctx, func(ctx context.Context) (err error) {
		found, err = c.etcd.Get(ctx, c.prefix+electionKey+"/", clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
		return err
	})
	if err != nil {
		return nil, c.explain(err)
	}
	daemons := make([]Daemon, len(found.Kvs))
	for i, kv := range found.Kvs {
		_ = json.Unmarshal(kv.Value, &daemons[i]) // one that says nothing of itself still counts
	}
	return daemons, nil
}

// persist tries a call again, most likely on another member, until it has an answer or ctx ends.
func persist(ctx context.Context, call func(context.Context) error) error {
	pause := retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}
	for {
		attempt, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), attemptTimeout)
		err := call(attempt)
		cancel()
		if err == nil || Refused(err) || pause.Wait(ctx) != nil {
			return err
		}
	}
}

// refusals are the failures that no second try mends, with what to say of each.
var refusals = map[error]string{
	rpctypes.ErrNoSpace:          "etcd is over its quota: run etcdctl compact, defrag and alarm disarm, and raise --quota-backend-bytes if that frees too little",
	rpctypes.ErrPermissionDenied: needsRole,
	rpctypes.ErrUserEmpty:        needsRole,
	rpctypes.ErrUserNotFound:     needsRole,
	rpctypes.ErrRequestTooLarge:  "raise etcd's --max-request-bytes to its default",
	rpctypes.ErrLeaseNotFound:    "its lease has run out",
	rpctypes.ErrCompacted:        "that revision is compacted already",
}

const needsRole = "give the user that --store-cert names a role that may read and write the prefix " + musterPrefix

// Refused reports whether an error is etcd's refusal, which its operator can mend.
func Refused(err error) bool { return refusalAdvice(err) != "" }

// refusalAdvice returns nothing for a failure that may pass.
func refusalAdvice(err error) string {
	refusal, _ := errors.AsType[rpctypes.EtcdError](err)
	return refusals[refusal]
}

// explain asks each member itself, because gRPC tells only that a deadline has passed.
func (c *Client) explain(err error) error {
	if advice := refusalAdvice(err); advice != "" {
		return fmt.Errorf("%s refused (%w): %s", c, err, advice)
	}
	troubles := make([]string, len(c.endpoints))
	var asking sync.WaitGroup
	for i, endpoint := range c.endpoints {
		asking.Go(func() { troubles[i] = endpoint + ": " + cmp.Or(c.trouble(endpoint), "it answers") })
	}
	asking.Wait()
	return fmt.Errorf("cannot reach a quorum of %s (%s): check that most of its members run, and --store with its --store-ca, --store-cert and --store-key",
		c, strings.Join(troubles, "; "))
}

func (c *Client) trouble(endpoint string) string {
	address := "http://" + endpoint + "/version"
	if c.tls != nil {
		address = "https://" + endpoint + "/version"
	}
	client := http.Client{Timeout: attemptTimeout, Transport: &http.Transport{TLSClientConfig: c.tls.Clone(), DisableKeepAlives: true}}
	response, err := client.Get(address)
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	} else if errors.Is(err, io.EOF) && c.tls == nil {
		return "it hangs up, as one that wants TLS does"
	} else if err != nil {
		return errors.Unwrap(err).Error()
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "it answers " + response.Status
	}
	return ""
}

// defaultQuota is etcd's. Before 3.6 it does not tell its own.
const defaultQuota = 2 << 30

// Health is how etcd's members are.
type Health struct {
	// Silent has the endpoints that do not answer.
	Silent []string
	// Used is the size of the largest database, and Quota the most that it may have.
	Used, Quota int64
}

// Health asks each member.
func (c *Client) Health(ctx context.Context) Health {
	h := Health{Quota: defaultQuota}
	for _, endpoint := range c.endpoints {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		status, err := c.etcd.Status(ctx, endpoint)
		cancel()
		if err != nil {
			h.Silent = append(h.Silent, endpoint)
			continue
		}
		h.Used = max(h.Used, status.DbSize)
		h.Quota = cmp.Or(max(0, status.DbSizeQuota), h.Quota)
	}
	return h
}
