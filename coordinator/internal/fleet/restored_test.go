package fleet

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/wire"
)

const (
	lone  = "c-r-0"
	floor = 1000
)

// cloudWith has the one node's server, of this generation.
type cloudWith struct {
	emptyCloud
	generation uint64
}

func (c cloudWith) Resources() (_, _ []plan.Resource) {
	return nil, []plan.Resource{{Key: plan.Key{Kind: plan.Server, Name: lone}, ID: "id", Generation: c.generation}}
}

func (cloudWith) Server(string) provider.Server {
	return provider.Server{ServerID: "id", State: provider.Active}
}

// restoredWhileBooting returns a fleet from a backup in which the node's first token was unspent.
func restoredWhileBooting(t *testing.T) (Journal, func() Journal) {
	restart := restarter(t)
	j := restart()
	approveOneNode(t, j)
	_, err := j.Boot(lone)
	must(t, err)
	must(t, j.store.Write(store.Contents{Restore: &store.Restore{Unconfirmed: true, Floor: floor}, Work: &store.Work{},
		Nodes: []roster.Record{j.roster.Node(lone).Restored(time.Now().Add(-time.Second))}}))
	return restart(), restart
}

func life(generation uint64) wire.Identity { return wire.Identity{Node: lone, Generation: generation} }

// admit shows a certificate that has long expired.
func admit(t *testing.T, j Journal, ca *pki.Authority, id wire.Identity, key ed25519.PublicKey) error {
	chain, err := ca.NodeChain(id, key, false, pki.Period{Now: time.Now().Add(-time.Hour), Lifetime: time.Minute})
	must(t, err)
	certificates, err := x509.ParseCertificates(slices.Concat(chain...))
	must(t, err)
	_, err = j.Admit(certificates)
	return err
}

func TestOnlyTheLifeThatTheCloudHasIsLetIn(t *testing.T) {
	key, other := make(ed25519.PublicKey, 32), append(make(ed25519.PublicKey, 31), 1)
	for _, present := range []uint64{1, 3} {
		j, restart := restoredWhileBooting(t)
		if err := admit(t, j, j.CA, life(1), key); !errors.Is(err, errUnsurveyed) {
			t.Errorf("before the survey: %v", err)
		}
		must(t, j.Recognise(cloudWith{generation: present}))
		if _, err := j.Enrol(wire.Enrolment{Identity: life(present), Token: j.CA.Token(life(present)), PublicKey: other}, netip.Addr{}); err == nil {
			t.Error("a token that may be spent enrolled a key")
		}
		// The node may be down until after the apply.
		approveOneNode(t, j)
		j = restart()
		if admit(t, j, restarter(t)().CA, life(present), other) == nil {
			t.Error("another CA's certificate was let in")
		}
		for generation := range uint64(5) {
			if err := admit(t, j, j.CA, life(generation), key); (err == nil) != (generation == present) {
				t.Errorf("generation %d, with %d in the cloud: %v", generation, present, err)
			}
		}
		if admit(t, j, j.CA, life(present), other) == nil {
			t.Error("a second key was let in")
		}
	}
}

func TestAServerThatCameAndWentLeavesNoTokenToUseAgain(t *testing.T) {
	j, restart := restoredWhileBooting(t)
	must(t, j.Recognise(emptyCloud{}))
	if j = restart(); len(j.Snapshot()) > 0 {
		t.Errorf("it is back after a restart: %+v", j.Snapshot())
	}
	approveOneNode(t, j)
	j = restart()
	boot, err := j.Boot(lone)
	if err != nil || boot.Config.Token != j.CA.Token(life(floor+1)) {
		t.Errorf("got %+v, %v", j.Snapshot(), err)
	}
}

func TestAWrongClockOnANodeIsFound(t *testing.T) {
	j := restarter(t)()
	approveOneNode(t, j)
	_, err := j.Boot(lone)
	must(t, err)
	l, err := j.Attach(Pass{Identity: life(1)}, func() {})
	must(t, err)
	must(t, l.Receive(wire.Up{Hello: &wire.Hello{}}))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go func() {
		for ctx.Err() == nil {
			if down := l.Next(); down != nil && len(down.Requests) > 0 {
				_ = l.Receive(wire.Up{Replies: []wire.Reply{{ID: down.Requests[0].ID, Output: []string{"2001-02-03T04:05:06Z"}}}})
			}
			select {
			case <-l.Wake:
			case <-ctx.Done():
			}
		}
	}()
	if f := doctor.Clocks("c", "it", j.Clocks(ctx)); f.Result != doctor.Fail || !strings.HasSuffix(f.Message, "behind") {
		t.Errorf("got %+v", f)
	}
}

func TestProbeFailsWhenTheStoreTakesNoWrites(t *testing.T) {
	j := restarter(t)()
	must(t, errors.Join(j.Probe(), j.store.(*store.Store).Close()))
	if j.Probe() == nil {
		t.Error("a closed store passed")
	}
}
