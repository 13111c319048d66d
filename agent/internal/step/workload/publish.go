package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/wire"
)

// Publish returns the step "publish". It waits until the coordinator keeps each of the role's values, from this node or another.
func Publish() step.Step {
	return step.Step{
		Name: wire.PublishStep,
		Needs: func(in step.Input) any {
			w := in.Assignment.Service()
			return step.NeedsIf(len(w.Publish) > 0, []any{w.Publish, w.Deferred})
		},
		Run: func(ctx context.Context, in step.Input, job step.Job) error {
			return await(ctx, job, time.Second, func() string { return unpublished(in, job.Directory()) })
		},
	}
}

// unpublished says what the step waits for. Its answer changes when a file appears, and so has the node offer it.
func unpublished(in step.Input, directory *wire.Directory) string {
	w := in.Assignment.Service()
	for _, name := range slices.Sorted(maps.Keys(w.Publish)) {
		if !slices.Contains(directory.Unpublished, name) {
			continue
		}
		if _, err := read(in.Host, w.Publish[name]); err != nil {
			return fmt.Sprintf("a node of its role to publish %s; here, %s %v", name, w.Publish[name], err)
		}
		return "the coordinator to keep " + name
	}
	if len(w.Deferred) > 0 {
		return deferred(w)
	}
	return ""
}

// Offers returns the role's files that the node has, by name. It is nil while an earlier step may still be writing them.
func Offers(h host.Host, a *wire.Assignment, status step.Status) map[string][]byte {
	if a.Adopted || !status.Reached(wire.PublishStep) {
		return nil
	}
	offers := map[string][]byte{}
	for name, file := range a.Service().Publish {
		if contents, err := read(h, file); err == nil {
			offers[name] = contents
		}
	}
	return offers
}

// read returns a file to publish. Its error completes a sentence that starts with the path.
func read(h host.Host, name string) ([]byte, error) {
	if err := checkLinks(h, name); err != nil {
		return nil, err
	}
	file, err := host.Open(h, name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW) // a pipe would wait for its writer
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("does not exist")
	} else if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file")
	}
	contents, err := io.ReadAll(io.LimitReader(file, wire.MaxPublished+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot be read: %w", err)
	case len(contents) == 0:
		return nil, errors.New("is empty")
	case len(contents) > wire.MaxPublished:
		return nil, fmt.Errorf("is larger than %d KiB, the limit", wire.MaxPublished>>10)
	}
	return contents, nil
}

// checkLinks keeps a service's user from having root publish another file in the place of its own.
func checkLinks(h host.Host, name string) error {
	for ; name != "/"; name = path.Dir(name) {
		dir, err := host.Path(h, path.Dir(name))
		if err != nil {
			return fmt.Errorf("cannot be read: %w", err)
		}
		info, err := os.Lstat(filepath.Join(dir, path.Base(name)))
		if err == nil && info.Mode()&fs.ModeSymlink != 0 && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			return fmt.Errorf("lies behind the link %s, which root does not own", name)
		}
	}
	return nil
}
