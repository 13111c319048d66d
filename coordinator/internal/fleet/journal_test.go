package fleet

import (
	"errors"
	"net/netip"
	"path/filepath"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

type emptyCloud struct{ provider.Survey }

func (emptyCloud) Resources() (_, _ []plan.Resource) { return nil, nil }
func (emptyCloud) Server(string) provider.Server     { return provider.Server{} }
func (emptyCloud) Balancer() netip.Addr              { return netip.Addr{} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// restarter returns a function that drops the fleet, with whatever it has not saved, and opens it again.
func restarter(t *testing.T) func() Journal {
	path := filepath.Join(t.TempDir(), "muster.db")
	var db *store.Store
	t.Cleanup(func() { db.Close() })
	return func() Journal {
		if db != nil {
			must(t, db.Close())
		}
		opened, stored, err := store.Open(path)
		must(t, err)
		db = opened
		f, err := Open(db, stored)
		must(t, err)
		return Journal{Fleet: f, Stopping: func() bool { return false }, Make: func(id wire.Identity, _ *cluster.Role) (provider.Boot, error) {
			return provider.Boot{Config: wire.AgentConfig{Token: f.CA.Token(id)}}, nil
		}}
	}
}

func approveOneNode(t *testing.T, j Journal) {
	spec, err := cluster.Parse("test", []byte(
		"{apiVersion: muster/v1, name: c, provider: {process: {}}, networks: [{name: n, cidr: 127.1.0.0/24}], roles: [{name: r, count: 1}]}"))
	must(t, err)
	must(t, j.Approve(desired.State{}.With(&cluster.Bundle{Spec: *spec}), nil, nil))
}

func TestCreateRetriedAfterAKillCarriesTheSameToken(t *testing.T) {
	restart := restarter(t)
	j := restart()
	approveOneNode(t, j)
	first, err := j.Boot("c-r-0")
	must(t, err)

	j = restart()
	enrolment := wire.Enrolment{Identity: wire.Identity{Node: "c-r-0", Generation: 1}, Token: first.Config.Token, PublicKey: make([]byte, 32)}
	second, err := j.Boot("c-r-0")
	must(t, err)
	if _, err := j.Enrol(enrolment, netip.Addr{}); err != nil || second.Config.Token != first.Config.Token {
		t.Errorf("the first server's token is no longer good: %v", err)
	}
	enrolment.PublicKey = append(make([]byte, 31), 1)
	if _, err := restart().Enrol(enrolment, netip.Addr{}); err == nil {
		t.Error("a restart let the token enrol a second key")
	}
}

func TestCloudErrorEndsWhenARunTriesAgain(t *testing.T) {
	restart := restarter(t)
	j := restart()
	approveOneNode(t, j)
	task := plan.Task{Change: plan.Change{Action: plan.Create, Node: "c-r-0"}}
	j.Started(task)
	must(t, j.Finished(emptyCloud{}, task, "", errors.New("no valid host")))
	if work := j.Status(t.Context(), 0).Work; work.Failed != 1 {
		t.Errorf("got %+v", work)
	}

	j = restart()
	if n := j.Status(t.Context(), 0).Nodes[0]; n.Phase != client.Failed || n.Reason != "no valid host" {
		t.Errorf("after the restart: %+v", n)
	}
	must(t, j.Surveyed(apply.View{Survey: emptyCloud{}}))
	if n := j.Status(t.Context(), 0).Nodes[0]; n.Phase != client.Planned {
		t.Errorf("once the run has resumed: %+v", n)
	}
}
