// Package uplinks is the coordinator's side of the agent protocol: it enrols nodes, takes in what they say, and tells them
// their assignments, their directories and the keys.
package uplinks

import (
	"context"
	"crypto/x509"
	"log/slog"
	"reflect"
	"runtime"
	"time"

	"github.com/muster/muster/coordinator/internal/names"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
)

// Options are what the uplinks need of other parts.
type Options struct {
	// Names returns the names that a profile gives the cluster as a whole.
	Names func(*state.View) names.Shared
	// RecoverKey is shown each certificate whose key is not on record. It may put it there, after a restore.
	RecoverKey func(wire.Identity, []*x509.Certificate)
}

// Manager implements manager.Manager. The state's lock guards its fields.
type Manager struct {
	state      *state.State
	recoverKey func(wire.Identity, []*x509.Certificate)
	// rendering has a place for each core. Links queue here, so that a plan's templates do not wait behind those of every node.
	rendering chan struct{}
	directory
}

// New returns a manager that follows the spec and the addresses.
func New(s *state.State, o Options) *Manager {
	m := &Manager{state: s, recoverKey: o.RecoverKey, directory: directory{sharedNames: o.Names}}
	m.rendering = make(chan struct{}, runtime.GOMAXPROCS(0))
	s.Hooks.SpecChanged = append(s.Hooks.SpecChanged, m.specChanged)
	s.Hooks.Readdressed = append(s.Hooks.Readdressed, m.readdressed)
	s.Hooks.NodeChanged = append(s.Hooks.NodeChanged, m.announceClient)
	return m
}

// Ensure sends what is due with time alone: certificates, and addresses that have waited for others.
func (m *Manager) Ensure(context.Context) (time.Duration, error) {
	period := m.state.Period()
	m.state.View(func(v *state.View) {
		for _, l := range v.Links {
			if m.state.CA.Due(l.Term, period) {
				l.Wake.Ring()
			}
		}
		if m.hostsStale && !time.Now().Before(m.hostsDue) {
			m.publishHosts(v)
		}
	})
	return time.Second, nil
}

// Uplink is one connection of an agent.
type Uplink struct {
	manager *Manager
	link    *state.Link
	// These are what the agent has been sent, or had already.
	hostsID, keyringID uint64
	directory          *wire.Directory
	// incomplete means that an earlier agent may have dropped a part of its assignment.
	incomplete bool
	// queued is nil unless a message waits for its assignment. Only Next uses it.
	queued chan *wire.Down
}

// Attach opens an uplink for an admitted node, in place of any that it has. end must close the connection, and not block.
func (m *Manager) Attach(pass Pass, end func()) (u *Uplink, err error) {
	m.state.Observe(func(live *state.Live) {
		n := live.Roster.Current(pass.Identity)
		if n == nil {
			err = stranger
			return
		}
		if n.Refusal != nil && n.Refusal.Cause == wire.CauseProtocol {
			n.Refusal = nil
		}
		u = &Uplink{manager: m, link: live.Attach(n, end)}
		u.link.Term = pass.term
	})
	return u, err
}

// Close ends the uplink, unless a newer one has taken its place.
func (u *Uplink) Close() { u.manager.state.Close(u.link) }

// Wake fires when Next may have something.
func (u *Uplink) Wake() <-chan struct{} { return u.link.Wake }

// Next returns what the agent has yet to be told, or nil.
func (u *Uplink) Next() *wire.Down {
	if u.queued != nil {
		return u.takeQueued()
	}
	s, l := u.manager.state, u.link
	var varies bool
	var down wire.Down
	var renew *roster.Node
	var assign func() *wire.Assignment
	s.View(func(v *state.View) {
		if !l.Greeted() || !v.IsOpen(l) {
			return
		}
		down = l.Unsent
		l.Unsent = wire.Down{}
		if !l.Node.Wanted() || v.Restore.Unconfirmed {
			return
		}
		assign = u.addNews(v, &down)
		varies = assign != nil && l.Node.Template.Varies()
		if s.CA.Due(l.Term, s.Period()) {
			renew = new(*l.Node)
		}
	})
	// The certificate goes with the keyring, so that a node which holds a keyring has a certificate from its issuer too.
	if renew != nil {
		down.Chain = u.renewCertificate(renew)
	}
	if varies {
		return u.render(&down, assign)
	}
	if assign != nil {
		down.Assignment = assign()
	}
	if reflect.ValueOf(down).IsZero() {
		return nil
	}
	return &down
}

// addNews returns what gives the node's new assignment, or nil. That runs templates, and so is called outside the lock.
func (u *Uplink) addNews(v *state.View, down *wire.Down) (assign func() *wire.Assignment) {
	l, n := u.link, u.link.Node
	if l.Stale {
		l.Stale = false
		if id := n.Template.ID(n.Particulars()); (id != l.AssignmentID || u.incomplete) && !n.SettingsUnknown() {
			u.incomplete = false
			l.AssignmentID = id
			down.AssignmentID = id
			template, particulars := n.Template, n.Particulars()
			assign = func() *wire.Assignment { return template.For(particulars) }
		}
		if directory := u.manager.directoryOf(v, n, u.directory); !reflect.DeepEqual(directory, u.directory) {
			u.directory = directory
			down.Directory = directory
		}
	}
	if u.keyringID != v.KeyringID {
		u.keyringID = v.KeyringID
		down.Keyring = new(v.Secrets.Keyring())
	}
	down.Hosts, u.hostsID = u.manager.hosts.Since(u.hostsID)
	return assign
}

// renewCertificate takes a copy of the node, as it signs outside the lock.
func (u *Uplink) renewCertificate(n *roster.Node) [][]byte {
	s := u.manager.state
	chain, err := s.CA.NodeChain(n.Identity(), n.PublicKey, n.Traits().ServesConfigs, s.Period())
	var leaf *x509.Certificate
	if err == nil {
		leaf, err = x509.ParseCertificate(chain[0])
	}
	if err != nil {
		slog.Error("cannot renew a certificate", "node", n.Name, "error", err)
		return nil
	}
	s.View(func(*state.View) { u.link.Term = pki.TermOf(leaf) })
	return chain
}
