package fleet

import (
	"context"
	"crypto/x509"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

const (
	// StagePatience is how long a stage waits for nodes that are alive and do not follow. It ends, as a removed node can keep
	// a dead one alive in gossip.
	StagePatience = 2 * time.Minute
	// rotationPause, for each node, is left between the rotations that departures start, so a rollout's share one.
	rotationPause = 20 * time.Millisecond
)

// keys are the stored secrets as nodes get them.
type keys struct {
	ring wire.Keyring
	id   uint64
	// since is when this stage began, or the daemon started.
	since time.Time
}

func (f *Fleet) shareKeys() {
	ring := f.CA.Secrets().Keyring()
	f.keys = keys{ring, ring.ID(), time.Now()}
	for _, l := range f.links {
		l.Wake.Ring()
	}
}

// Period returns that of a certificate which is issued now.
func (f *Fleet) Period() pki.Period {
	return pki.Period{Now: time.Now(), Lifetime: time.Duration(f.lifetime.Load())}
}

// behind returns the nodes that do not hold the present keys, among those that could be heard or among all.
func (f *Fleet) behind(unreachableToo bool) (names []string) {
	for _, n := range f.roster.Nodes() {
		l := f.links[n.Name]
		counts := unreachableToo || !n.Unreachable || n.Unheard()
		if n.Wanted() && n.MayBeEnrolled() && counts && (l == nil || l.keyringHeld != f.keys.id) {
			names = append(names, n.Name)
		}
	}
	return names
}

// keepKeys starts the rotations that are due, and takes each through its stages.
func (f *Fleet) keepKeys(ctx context.Context) {
	// The pause also lets the packets of the last stage arrive.
	for backoff := (retry.Backoff{First: time.Second, Max: time.Minute}); backoff.Wait(ctx) == nil; {
		if _, err := f.turnKeys(""); err != nil {
			slog.Error("cannot rotate the keys", "error", err)
		} else {
			backoff.Reset()
		}
	}
}

// turnKeys moves to the next stage if the time has come. It reports whether it began a rotation, for this reason if one is given.
func (f *Fleet) turnKeys(reason pki.Reason) (began bool, err error) {
	f.writing.Lock()
	defer f.writing.Unlock()
	secrets, now := f.CA.Secrets(), time.Now()
	var departed uint64
	var due bool
	f.locked(func() {
		if f.restore.Unconfirmed {
			f.keys.since = now // no node is sent keys, so this time is not theirs
		}
		waited := now.Sub(f.keys.since)
		if f.restore.Unconfirmed || !f.desired.Live() {
			return
		} else if secrets.Rotation.Stage != pki.Rest {
			due = reason == "" && (waited > StagePatience || len(f.behind(false)) == 0)
			return
		}
		if departed = f.roster.Departed(); reason == "" && waited > time.Duration(f.roster.Size())*rotationPause {
			reason = f.CA.Overdue(departed, now)
		}
		due, began = reason != "", reason != ""
	})
	if !due {
		return false, nil
	} else if !began {
		secrets = secrets.Advance()
	} else if secrets, err = secrets.Begin(reason, departed, now); err != nil {
		return false, err
	}
	// No node gets a key that a restart would forget.
	if err := f.store.Write(store.Contents{Secrets: &secrets}); err != nil {
		return false, err
	}
	f.locked(func() {
		err = f.CA.Use(secrets)
		f.shareKeys()
	})
	if began {
		f.Events.Add(client.Event{Kind: events.Daemon, Message: "began a rotation of the keys: " + string(reason)})
	} else if secrets.Rotation.Stage == pki.Rest {
		f.Events.Add(client.Event{Kind: events.Daemon, Message: "ended the rotation: the old keys are withdrawn"})
	}
	return began, err
}

// Rotate changes the gossip key and the issuing CA, once any rotation under way has ended. It returns when the old ones
// are withdrawn, and says which nodes have yet to hear of that. A rotation that has begun goes on when ctx ends.
func (f *Fleet) Rotate(ctx context.Context) (outcome string, err error) {
	for began := false; !began; {
		if state, _ := f.Desired(); !state.Live() {
			return "", ErrNoCluster
		} else if f.Held() {
			return "", ErrHeld
		} else if began, err = f.turnKeys(pki.Asked); err != nil {
			return "", err
		} else if f.Rest(ctx) != nil && !began {
			return "", fmt.Errorf("an earlier rotation has not ended (%w): run muster rotate again", context.Cause(ctx))
		}
	}
	for former := f.CA.Secrets().Rotation.FormerIssuer; former != "" && f.CA.Secrets().Rotation.FormerIssuer == former; {
		if f.Rest(ctx) != nil {
			return "", fmt.Errorf("the rotation goes on (%w): muster events shows its end", context.Cause(ctx))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, roster.Grace)
	defer cancel()
	var behind []string
	for waiting := true; waiting; waiting = waiting && f.Rest(ctx) == nil {
		f.locked(func() { waiting, behind = len(f.behind(false)) > 0, f.behind(true) })
	}
	if outcome = "The gossip key and the issuing CA are new."; len(behind) > 0 {
		outcome += fmt.Sprintf(" %s will get them once in touch: %s.", text.Count(len(behind), "node"), strings.Join(text.Abridge(behind, 8), ", "))
	}
	return outcome, nil
}

// addKeys puts into a message the keys and the certificate that the node lacks. So a node that holds a keyring
// has a certificate from its issuer too.
func (l *Link) addKeys(down *wire.Down) {
	f, n := l.fleet, l.node
	if l.keyringSent != f.keys.id {
		l.keyringSent, down.Keyring = f.keys.id, new(f.keys.ring)
	}
	if period := f.Period(); f.CA.Due(l.term, period) {
		chain, err := f.CA.NodeChain(n.Identity(), n.PublicKey, n.Kind == setting.Bootstrap, period)
		var leaf *x509.Certificate
		if err == nil {
			leaf, err = x509.ParseCertificate(chain[0])
		}
		if err != nil {
			slog.Error("cannot renew a certificate", "node", n.Name, "error", err)
			return
		}
		l.term, down.Chain = pki.TermOf(leaf), chain
	}
}
