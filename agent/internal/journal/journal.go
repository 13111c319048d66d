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
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	agentUnit = "muster-agent.service"
	timeout   = 30 * time.Second
	// maxBytes keeps a reply, once escaped as JSON, within one message of the uplink.
	maxBytes     = 1 << 20
	maxLineBytes = 1000
	// fileInterval is how often a process node's log is read while it is followed.
	fileInterval = 200 * time.Millisecond
)

// Read returns the last lines, oldest first.
func Read(ctx context.Context, h host.Host, request wire.LogsRequest) ([]string, error) {
	if err := check(h, request); err != nil {
		return nil, err
	}
	if h.Kind() == wire.Process {
		log, _, err := fileEnd(filepath.Join(h.Root(), wire.ProcessLog), 0)
		return last(log, request.Lines), err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	log, err := host.Output(ctx, h, "journalctl", arguments(request)...)
	return last(log, request.Lines), err
}

// Follow writes the last lines, and then each new one, until ctx ends.
func Follow(ctx context.Context, h host.Host, request wire.LogsRequest, stdout, stderr io.Writer) error {
	if err := check(h, request); err != nil {
		return err
	}
	if h.Kind() != wire.Process {
		return h.Run(ctx, host.Command{Name: "journalctl", Args: append(arguments(request), "--follow"), Stdout: stdout, Stderr: stderr})
	}
	path := filepath.Join(h.Root(), wire.ProcessLog)
	news, size, err := fileEnd(path, 0)
	news = strings.Join(append(last(news, request.Lines), ""), "\n")
	for err == nil {
		_, err = io.WriteString(stdout, news)
		err = cmp.Or(err, retry.Sleep(ctx, fileInterval, nil))
		if err == nil {
			news, size, err = fileEnd(path, size)
		}
	}
	return err
}

func check(h host.Host, request wire.LogsRequest) error {
	ownLog := request.Unit == "" || strings.HasPrefix(agentUnit, strings.TrimSuffix(request.Unit, ".service")+".")
	err := request.Check()
	if err == nil && h.Kind() == wire.Process && !ownLog {
		return errors.New("a process node starts no units, so it has only its agent's log: leave the unit out")
	}
	return err
}

// arguments are for journalctl. go-systemd reads the journal only through cgo.
func arguments(request wire.LogsRequest) []string {
	return []string{"--unit=" + cmp.Or(request.Unit, agentUnit), "--lines=" + strconv.Itoa(request.Lines), "--output=short-iso", "--quiet", "--no-pager"}
}

// fileEnd returns what a file has beyond an offset, and where that ends.
func fileEnd(path string, offset int64) (string, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return "", 0, err
	}
	offset = max(offset, size-maxBytes)
	end, err := io.ReadAll(io.NewSectionReader(file, offset, maxBytes))
	return string(end), min(size, offset) + int64(len(end)), err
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
