// Package journal reads the end of a unit's log for "muster logs".
package journal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	agentUnit = "muster-agent.service"
	timeout   = 30 * time.Second
	// maxBytes keeps a reply, once escaped as JSON, within one message of the uplink.
	maxBytes     = 1 << 20
	maxLineBytes = 1000
)

// Read returns the last lines, oldest first.
func Read(ctx context.Context, h host.Host, request wire.LogsRequest) ([]string, error) {
	if err := request.Check(); err != nil {
		return nil, err
	}
	unit := cmp.Or(request.Unit, agentUnit)
	if h.Kind() == wire.Process {
		if !strings.HasPrefix(agentUnit, strings.TrimSuffix(unit, ".service")+".") {
			return nil, errors.New("a process node starts no units, so it has only its agent's log: leave the unit out")
		}
		log, err := fileEnd(filepath.Join(h.Root(), wire.ProcessLog))
		return last(log, request.Lines), err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// go-systemd reads the journal only through cgo.
	log, err := host.Output(ctx, h, "journalctl", "--unit="+unit, "--lines="+strconv.Itoa(request.Lines), "--output=short-iso", "--quiet", "--no-pager")
	return last(log, request.Lines), err
}

func fileEnd(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	end, err := io.ReadAll(io.NewSectionReader(file, max(0, size-maxBytes), maxBytes))
	return string(end), err
}

func last(log string, count int) []string {
	var kept []string
	size := 0
	for _, line := range slices.Backward(slices.Collect(strings.Lines(log))) {
		line = text.Line(line, maxLineBytes)
		size += len(line)
		if size > maxBytes || len(kept) == count {
			break
		}
		kept = append(kept, line)
	}
	slices.Reverse(kept)
	return kept
}
