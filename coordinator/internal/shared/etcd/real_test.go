//go:build real

package etcd

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/shared"
	"github.com/muster/muster/coordinator/internal/shared/sharedtest"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/coordinator/internal/store/storetest"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/test/etcdtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, cluster *etcdtest.Cluster, name string) *Client {
	c, err := Connect(t.Context(), Config{URL: cluster.URL(name), CA: cluster.CA, Certificate: cluster.Certificate, Key: cluster.Key})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

// elections deletes the last term's key behind its back, so that nothing but etcd's own fence stops its writes.
func elections(t *testing.T, c *Client) sharedtest.Elect {
	var last *Term
	return func() shared.Keys {
		if last != nil {
			_, err := c.etcd.Delete(t.Context(), last.election.Key())
			must(t, err)
		}
		term, err := c.Campaign(t.Context(), Daemon{Name: t.Name()})
		must(t, err)
		t.Cleanup(term.Resign)
		last = term
		return term
	}
}

func TestRealEtcdKeepsTheContracts(t *testing.T) {
	t.Parallel()
	cluster := etcdtest.ForTest(t, 3)
	sharedtest.Contract(t, elections(t, connect(t, cluster, "keys")))
	storetest.Contract(t, sharedtest.Opener(elections(t, connect(t, cluster, "store"))))
}

func revision(number int) store.Contents {
	file := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{byte(number)}).Read(file)
	return store.Contents{Desired: &desired.State{Revision: number, Served: map[setting.Kind][]byte{"a": file}}}
}

func TestRealTheQuota(t *testing.T) {
	t.Parallel()
	const quota = 48
	c := connect(t, etcdtest.ForTest(t, 1, fmt.Sprint("--quota-backend-bytes=", quota<<20)), "default")
	elect := elections(t, c)
	term := elect()
	db, _, err := sharedtest.Opener(func() shared.Keys { return term })()
	must(t, err)
	defer db.Close()
	number := 0
	for ; number < 2*quota; number++ {
		must(t, db.Write(revision(number)))
	}

	t.Log("another program's history is not muster's to compact, and so the quota is reached")
	other, err := c.etcd.Put(t.Context(), "/registry/key", "value")
	must(t, err)
	for ; err == nil && number < 4*quota; number++ {
		err = db.Write(revision(number))
	}
	if err == nil || !strings.Contains(err.Error(), "over its quota") || errors.Is(err, shared.ErrDeposed) {
		t.Fatalf("got %v", err)
	}
	if _, err := c.etcd.Get(t.Context(), "/registry/key", clientv3.WithRev(other.Header.Revision)); err != nil {
		t.Errorf("its history has gone: %v", err)
	}
	again, got, err := sharedtest.Opener(func() shared.Keys { return term })()
	must(t, errors.Join(err, again.Close()))
	if confirmed := number - 2; got.Desired.Revision != confirmed {
		t.Errorf("etcd has revision %d, and the last to be confirmed was %d", got.Desired.Revision, confirmed)
	}
}
