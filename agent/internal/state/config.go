package state

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/internal/wire"
)

// Config is the agent's config file, checked.
type Config struct {
	wire.AgentConfig
	Root *x509.Certificate
	// Written is when user-data wrote the file. It is zero on a process node and an adopted one.
	Written time.Time
}

// Identity returns the node that the config is for.
func (c Config) Identity() wire.Identity {
	return wire.Identity{Node: c.Node, Generation: c.Generation}
}

// ReadConfig reads the config below root.
func ReadConfig(root string) (Config, error) {
	path := filepath.Join(root, wire.AgentConfigPath)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Config{}, fmt.Errorf("%w: muster's user-data or muster-agent join writes it; for a process node, pass --root", err)
	} else if err != nil {
		return Config{}, err
	}
	var stored wire.AgentConfig
	if err := json.Unmarshal(data, &stored); err != nil {
		return Config{}, fmt.Errorf("cannot read %s: %w", path, err)
	}
	c, err := CheckConfig(stored, root)
	if err != nil {
		return Config{}, fmt.Errorf("cannot use %s: %w", path, err)
	}
	if info, err := os.Stat(path); err == nil && c.Host != wire.Process && !c.Adopted {
		c.Written = info.ModTime()
	}
	return c, nil
}

// CheckConfig says why an agent could not run on a config below root.
func CheckConfig(config wire.AgentConfig, root string) (Config, error) {
	c := Config{AgentConfig: config}
	if block, _ := pem.Decode([]byte(c.RootCA)); block != nil {
		c.Root, _ = x509.ParseCertificate(block.Bytes) // nil if it is none
	}
	var mistake string
	switch {
	case c.Version != wire.AgentConfigVersion:
		mistake = fmt.Sprintf("its version is %d and this agent reads version %d", c.Version, wire.AgentConfigVersion)
	case c.ClusterID == "" || c.Node == "" || c.Generation == 0 || c.Coordinator == "":
		mistake = "it needs clusterID, node, generation and coordinator"
	case c.Root == nil:
		mistake = "rootCA is not a PEM certificate"
	case c.Host != wire.Machine && c.Host != wire.Container && c.Host != wire.Process:
		mistake = fmt.Sprintf("host is %q, and must be machine, container or process", c.Host)
	case c.Host == wire.Process && (len(c.Addresses) == 0 || root == "/"):
		mistake = "a process node needs addresses and a --root of its own"
	case c.Host != wire.Process && root != "/":
		mistake = "only a process node runs under --root"
	default:
		return c, nil
	}
	return Config{}, errors.New(mistake)
}
