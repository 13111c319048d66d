// Package join makes an existing server a node, from the join file that "muster adopt" prints.
package join

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/node"
	"github.com/muster/muster/agent/internal/state"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	maxFile = 64 << 10
	unit    = "muster-agent.service"
)

// Options say where a node joins.
type Options struct {
	// Root is "/", or the directory of a process node, which also has Addresses.
	Root      string
	Addresses []netip.Addr
	// Force joins under a name that is not the server's, or in place of another membership.
	Force bool
}

// Read returns the config that a join file gives this server. It changes nothing.
func Read(r io.Reader, o Options) (state.Config, error) {
	const hint = "give it what muster adopt prints, on standard input"
	data, err := io.ReadAll(io.LimitReader(r, maxFile+1))
	if err != nil {
		return state.Config{}, fmt.Errorf("cannot read the join file: %w", err)
	} else if len(bytes.TrimSpace(data)) == 0 {
		return state.Config{}, errors.New("the join file is empty: " + hint)
	} else if len(data) > maxFile {
		return state.Config{}, fmt.Errorf("the join file is larger than %d KiB, the limit: %s", maxFile>>10, hint)
	}
	var config wire.AgentConfig
	// The decoder's error is left out, as it may quote the token.
	if saved, err := text.Saved(data); err != nil || json.Unmarshal(saved, &config) != nil || !config.Adopted {
		return state.Config{}, errors.New("this is not a whole join file: " + hint)
	}
	config.Host, config.Addresses = kindOf(o.Root), o.Addresses
	checked, err := state.CheckConfig(config, o.Root)
	if err != nil {
		return checked, fmt.Errorf("cannot use the join file: %w", err)
	}
	if !o.Force {
		if err := checkServer(config, o.Root); err != nil {
			return checked, fmt.Errorf("%w; to join all the same, pass --force", err)
		}
	}
	return checked, nil
}

func kindOf(root string) wire.HostKind {
	if root != "/" {
		return wire.Process
	} else if _, err := os.Stat("/run/systemd/container"); err == nil {
		return wire.Container
	}
	return wire.Machine
}

// checkServer catches a join file that has reached the wrong server, or is out of date.
func checkServer(config wire.AgentConfig, root string) error {
	switch held, err := state.ReadConfig(root); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !held.Adopted:
		return fmt.Errorf("muster made this server, as %s, and may delete it whatever it joins", held.Node)
	case held.ClusterID != config.ClusterID:
		return fmt.Errorf("this server has joined another cluster, whose coordinator is at %s", held.Coordinator)
	case held.Node != config.Node:
		return fmt.Errorf("this server has joined as %s, and the join file is for %s", held.Node, text.Line(config.Node, 100))
	case held.Generation > config.Generation:
		return errors.New("this server has used a newer join file")
	default:
		return nil
	}
	if config.Host == wire.Process {
		return nil
	}
	name, err := os.Hostname()
	if err == nil && !strings.HasPrefix(strings.ToLower(name)+".", config.Node+".") {
		err = fmt.Errorf("this server is named %s, and the join file is for %s", name, text.Line(config.Node, 100))
	}
	return err
}

// Install stores the config and starts the agent's unit. A process node has no unit, and is started by hand.
func Install(ctx context.Context, config state.Config, root string) error {
	data, err := json.Marshal(config.AgentConfig)
	if err != nil {
		return err
	}
	if config.Host == wire.Process {
		_, err := host.WriteFile(host.NewProcess(root, config.Addresses), wire.AgentConfigPath, data, 0o600)
		return err
	}
	h := host.NewLocal(config.Host)
	if _, err := host.Output(ctx, h, "systemctl", "cat", unit); err != nil {
		return fmt.Errorf("nothing was changed: systemd has no %s (%w): install the agent's package first", unit, err)
	}
	if _, err := host.WriteFile(h, wire.AgentConfigPath, data, 0o600); err != nil {
		return fmt.Errorf("%w: run this as root", err)
	}
	for _, action := range []string{"enable", "restart"} {
		if _, err := host.Output(ctx, h, "systemctl", action, unit); err != nil {
			return fmt.Errorf("cannot %s %s: %w", action, unit, err)
		}
	}
	return nil
}

// Await returns the node's role, once the coordinator has let the agent in. ctx must have a deadline.
func Await(ctx context.Context, id wire.Identity, root string) (role string, err error) {
	trouble := "the agent does not answer"
	for pause := (retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}); pause.Wait(ctx) == nil; {
		if s, err := node.Ask(ctx, root); err == nil && s.Status.Identity == id {
			if s.Status.Uplink == "open" && s.Status.Role != "" {
				return s.Status.Role, nil
			}
			trouble = s.Status.Uplink
		}
	}
	return "", fmt.Errorf("not joined yet: %s; the agent keeps trying, and muster-agent status shows how it does", text.Line(trouble, 500))
}
