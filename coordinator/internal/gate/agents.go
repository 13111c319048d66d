package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"
)

// Agents are the agent binaries that nodes download. Each is kept under its SHA-256, so that user-data
// which names an earlier one still works after muster is upgraded.
type Agents struct {
	// Path is the agent that new nodes get.
	Path string

	dir   string
	files fs.FS
	mu    sync.Mutex
}

// NewAgents keeps copies of the agent at path in dir.
func NewAgents(path, dir string) *Agents { return &Agents{Path: path, dir: dir, files: os.DirFS(dir)} }

// Current makes sure that the agent at Path is on offer, and returns its SHA-256.
func (a *Agents) Current() (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	binary, err := os.ReadFile(a.Path)
	if err != nil {
		return "", fmt.Errorf("cannot read the agent: %w", err)
	}
	hash := sha256.Sum256(binary)
	sum := hex.EncodeToString(hash[:])
	if _, err := fs.Stat(a.files, sum); !errors.Is(err, fs.ErrNotExist) {
		return sum, err
	}
	if err := os.MkdirAll(a.dir, 0o700); err != nil {
		return "", err
	}
	return sum, renameio.WriteFile(filepath.Join(a.dir, sum), binary, 0o600, renameio.WithTempDir(filepath.Dir(a.dir)))
}
