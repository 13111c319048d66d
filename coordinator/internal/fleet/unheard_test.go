package fleet

import (
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

func TestARotationWaitsForAServerThatIsNewerThanTheBackup(t *testing.T) {
	j, _ := restoredWhileBooting(t)
	must(t, j.Recognise(cloudWith{generation: 3}))
	approveOneNode(t, j)
	if behind := j.behind(false); !slices.Equal(behind, []string{lone}) {
		t.Errorf("it waits for %v", behind)
	}
}

func TestSilenceCountsFromWhenNodesAreLetIn(t *testing.T) {
	j, _ := restoredWhileBooting(t)
	n := j.roster.Node(lone)
	health := func(after time.Duration) rollout.Health {
		j.roster.Judge(n, time.Now().Add(after))
		health, _ := n.Health(false, time.Now())
		return health
	}
	health(time.Hour) // the cloud could not be read
	must(t, j.Recognise(cloudWith{generation: 1}))
	if got := health(0); got != rollout.Busy || n.Unreachable {
		t.Errorf("right after the survey its health is %v", got)
	}
	if got := health(2 * roster.Grace); got != rollout.Unreachable {
		t.Errorf("after the grace its health is %v", got)
	}
}

func TestAServerThatAsksToEnrolIsNotInService(t *testing.T) {
	j, _ := restoredWhileBooting(t)
	enrolment := wire.Enrolment{Identity: life(1), Token: j.CA.Token(life(1)), PublicKey: make([]byte, 32)}
	if _, err := j.Enrol(enrolment, netip.Addr{}); !errors.Is(err, errUnsurveyed) {
		t.Errorf("before the cloud is read: %v", err)
	}
	must(t, j.Recognise(cloudWith{generation: 1}))
	n := j.roster.Node(lone)
	if !n.MayHaveServed() {
		t.Error("a server that has not been heard is not in service")
	}
	_, _ = j.Enrol(enrolment, netip.Addr{})
	if n.Alarm != "" || n.MayHaveServed() || n.MayBeEnrolled() {
		t.Errorf("it is held to be enrolled, with the refusal %v", n.Refusal)
	}
}

func TestNoListIsWholeBeforeTheCloudIsRead(t *testing.T) {
	j, _ := restoredWhileBooting(t)
	if j.checkWhole() == nil {
		t.Error("the backup's nodes pass for the cluster's")
	}
	must(t, j.Recognise(cloudWith{generation: 1}))
	must(t, j.checkWhole())
}

func TestAPlaybookInTheBackupLeavesNoNodeNew(t *testing.T) {
	record := roster.Record{Life: roster.Life{Pending: roster.Newness{Node: true, Etcd: true}}}
	if pending := record.Restored(time.Now()).Pending; pending != (roster.Newness{}) {
		t.Errorf("it is pending as %+v", pending)
	}
}
