package ignition

import (
	"context"
	"fmt"
	"maps"

	"github.com/muster/muster/agent/internal/ignition/fetch"
	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/wire"
)

// withWorkload returns a bundle with the role's files and units laid over it.
func withWorkload(bundle *fetch.Bundle, w *wire.Workload) (*fetch.Bundle, error) {
	if !w.HasConfig() {
		return bundle, nil
	}
	whole := *bundle
	config, err := ignconfig.Parse(w.Config())
	if err == nil {
		whole.Config, err = ignconfig.Overlay(bundle.Config, config)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the role's files and units: %w", err)
	}
	whole.Notify = w.Notifications()
	whole.Files = map[string]fetch.Contents{}
	maps.Copy(whole.Files, bundle.Files)
	for _, file := range w.Files {
		// Nil would mean that the file keeps what it has.
		whole.Files[file.Path] = fetch.Contents{Data: append([]byte{}, file.Contents...)}
	}
	return &whole, nil
}

// disown takes what another server's config has written out of the ledger, so that a config of muster's prunes none of it.
func disown(ctx context.Context, options Options) error {
	p, release, err := newPlan(ctx, &fetch.Bundle{}, options)
	if err != nil {
		return err
	}
	defer release()
	if err := p.reset(); err != nil {
		return err
	}
	clear(p.ledger.Owned)
	clear(p.ledger.Units)
	p.ledger.Logins = logins{}
	return p.ledger.save(ctx, options.Host.Root(), false)
}
