// Package certs has the step that installs the role's certificate and trusted roots.
package certs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// trustStore is where a family of systems takes further roots, and what makes it read them.
type trustStore struct {
	dir, program, argument string
}

var trustStores = []trustStore{
	{"/etc/pki/ca-trust/source/anchors", "update-ca-trust", "extract"},
	{"/usr/local/share/ca-certificates", "update-ca-certificates", "--fresh"},
}

// certificates is what the node is to hold, as PEM.
type certificates struct {
	Path    string
	Service []byte
	Roots   [][]byte
}

// Step returns the step "tls".
func Step() step.Step {
	return step.Step{
		Name: "tls", Configures: true,
		Needs: func(in step.Input) any {
			wanted := certificatesOf(in)
			return step.NeedsIf(wanted.Path != "" || len(wanted.Roots) > 0, wanted)
		},
		Run:  syncTLS,
		Undo: syncTLS,
	}
}

// syncTLS leaves the node with just the role's certificates, which may be none.
func syncTLS(ctx context.Context, in step.Input, job step.Job) error {
	wanted := certificatesOf(in)
	var memory struct {
		Path string `json:"path"`
		// Trusted says that muster has ever added a root.
		Trusted bool `json:"trusted"`
	}
	err := job.Recall(&memory)
	// No copy of a key stays at an earlier path.
	if err == nil && memory.Path != "" && memory.Path != wanted.Path {
		err = host.Remove(in.Host, memory.Path)
	}
	if err == nil {
		memory.Path, memory.Trusted = wanted.Path, memory.Trusted || len(wanted.Roots) > 0
		err = job.Remember(memory)
	}
	if err == nil && wanted.Path != "" {
		err = installService(ctx, in.Host, job, wanted)
	}
	if err != nil || !memory.Trusted {
		return err
	}
	return trust(ctx, in.Host, job, wanted.Roots)
}

// Path returns where the role's certificate and key go, or "" if it has none.
func Path(t setting.TLS) string {
	if t.CertificateFile == "" {
		return ""
	}
	return cmp.Or(t.Path, setting.DefaultTLSPath)
}

func certificatesOf(in step.Input) certificates {
	t := in.Assignment.Steps.TLS
	blocks := func(name setting.File, kind string) (found [][]byte) {
		for block, rest := pem.Decode(step.Text(in, name)); block != nil; block, rest = pem.Decode(rest) {
			if strings.HasSuffix(block.Type, kind) {
				found = append(found, pem.EncodeToMemory(block))
			}
		}
		return found
	}
	wanted := certificates{Path: Path(t),
		Service: bytes.Join(append(blocks(t.CertificateFile, "CERTIFICATE"), blocks(t.KeyFile, "PRIVATE KEY")...), nil)}
	for _, file := range t.CAFiles {
		wanted.Roots = append(wanted.Roots, blocks(file, "CERTIFICATE")...)
	}
	return wanted
}

func installService(ctx context.Context, h host.Host, job step.Job, wanted certificates) error {
	if _, err := host.WriteFile(h, wanted.Path, wanted.Service, 0o440); err != nil {
		return err
	}
	if _, err := host.Output(ctx, h, "getent", "group", "haproxy"); err != nil {
		job.Note("there is no group haproxy, so only root can read %s", wanted.Path)
		return context.Cause(ctx)
	}
	_, err := host.Output(ctx, h, "chgrp", "haproxy", wanted.Path)
	return err
}

// trust makes roots the only ones that muster has added.
func trust(ctx context.Context, h host.Host, job step.Job, roots [][]byte) error {
	i := slices.IndexFunc(trustStores, func(s trustStore) bool { return h.Has(s.program) })
	switch {
	case i < 0 && len(roots) == 0:
		return nil
	case h.Kind() == wire.Process:
		job.Note("skipped caFiles: a process node has no trust store")
		return nil
	case i < 0:
		return errors.New("cannot trust caFiles: the node has neither update-ca-trust nor update-ca-certificates; add ca-certificates to the role's packages")
	}
	store := trustStores[i]
	// Debian's program takes one certificate a file, and only under this suffix.
	var names []string
	for _, root := range roots {
		name := fmt.Sprintf("%s/muster-%.8x.crt", store.dir, sha256.Sum256(root))
		if _, err := host.WriteFile(h, name, root, 0o644); err != nil {
			return err
		}
		names = append(names, name)
	}
	for _, name := range host.List(h, store.dir, "muster-*.crt") {
		if !slices.Contains(names, name) {
			if err := host.Remove(h, name); err != nil {
				return err
			}
		}
	}
	// Also when nothing changed just now: a kill may have come between the files and this.
	return h.Run(ctx, host.Command{Name: store.program, Args: []string{store.argument}, Stdout: job, Stderr: job})
}
