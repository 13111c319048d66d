package node

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"
	"time"

	"github.com/muster/muster/agent/internal/state"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/updates"
	"github.com/muster/muster/agent/internal/uplink"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

type identity struct {
	ClusterID string `json:"clusterID"`
	wire.Identity
	Key ed25519.PrivateKey `json:"key"`
	// Chain is empty until the node has enrolled.
	Chain [][]byte `json:"chain,omitempty"`
}

// loadIdentity makes a key if the state has none for this config, as on a new server or a clone of an old one.
// The key is on disk before it is offered, because the token enrols only one.
func (n *node) loadIdentity() (identity, error) {
	var id identity
	if err := n.dir.Load(identityFile, &id); err != nil {
		return id, err
	}
	if id.ClusterID == n.config.ClusterID && id.Identity == n.config.Identity() && len(id.Key) == ed25519.PrivateKeySize {
		return id, nil
	}
	// A clone runs its own steps. It is as installed as the disk that it came from.
	if err := n.dir.Forget(assignmentFile, directoryFile, keyringFile, reachedFile, updates.SlotFile, step.RecordPrefix, step.MemoPrefix); err != nil {
		return id, err
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return id, err
	}
	id = identity{ClusterID: n.config.ClusterID, Identity: n.config.Identity(), Key: key}
	return id, n.dir.Save(identityFile, id)
}

// enrol keeps trying until the node has a certificate or ctx ends: the operator can give a token more time.
func (n *node) enrol(ctx context.Context, root string, id identity) error {
	backoff := retry.Backoff{First: 100 * time.Millisecond}
	for len(id.Chain) == 0 {
		chain, address, err := n.dialer.Enrol(ctx, n.coordinators(),
			wire.Enrolment{Identity: id.Identity, Token: n.config.Token, PublicKey: id.Key.Public().(ed25519.PublicKey), Servers: state.ServerIDs(root)})
		if err == nil && len(chain) > 0 {
			id.Chain = chain
			if err := n.dir.Save(identityFile, id); err != nil {
				return err
			}
			slog.Info("enrolled", "node", id.Node, "generation", id.Generation)
			n.console(wire.CauseEnrolled, id.Node)
			break
		}
		if ctx.Err() == nil {
			if cause, message := uplink.Explain(address, err); n.noteTrouble(message) {
				n.console(cause, message)
			}
		}
		if !pause(ctx, &backoff, err) {
			break
		}
	}
	n.locked(func() { n.identity = id })
	return nil
}

// pause waits after a failure to reach the coordinator, and longer after a refusal. It is false once ctx has ended.
func pause(ctx context.Context, backoff *retry.Backoff, failure error) bool {
	backoff.Max = 5 * time.Second
	if _, refused := errors.AsType[*wire.Refusal](failure); refused {
		backoff.Max = 30 * time.Second
	}
	return backoff.Wait(ctx) == nil
}

// noteTrouble records why the uplink is down, and logs it if that is news.
func (n *node) noteTrouble(message string) (news bool) {
	n.locked(func() { news, n.uplinkTrouble = n.uplinkTrouble != message, message })
	if news && message != "" {
		slog.Warn(message)
	}
	return news
}

// console is the node's only voice before it has enrolled: "muster why" reads it through the cloud.
func (n *node) console(cause wire.Cause, detail string) {
	line := fmt.Sprintf("%s%s: %s\n", wire.ConsolePrefix, cause, text.Line(detail, 300))
	if n.config.Host == wire.Process {
		fmt.Fprint(os.Stderr, line)
		return
	} else if n.config.Adopted {
		return // muster cannot read that console
	}
	if console, err := os.OpenFile("/dev/console", os.O_WRONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0); err == nil {
		fmt.Fprint(console, "\n"+line)
		console.Close()
	}
}
