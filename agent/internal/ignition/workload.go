package ignition

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition/fetch"
	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/wire"
)

// withWorkload returns a bundle with the role's files and units laid over it.
func withWorkload(h host.Host, bundle *fetch.Bundle, w *wire.Workload) (*fetch.Bundle, error) {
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
	keepDeferred(h, &whole, w.Deferred)
	return &whole, nil
}

// keepDeferred leaves the files whose new contents are still to come as the last config had them.
func keepDeferred(h host.Host, bundle *fetch.Bundle, paths []string) {
	if len(paths) == 0 {
		return
	}
	previous, _ := loadHeld(h) // a new node has none
	files := &bundle.Config.Storage.Files
	for _, file := range previous.Config.Storage.Files {
		if slices.Contains(paths, file.Path) {
			*files = append(slices.DeleteFunc(*files, func(other types.File) bool { return other.Path == file.Path }), file)
			bundle.Files[file.Path] = previous.Files[file.Path]
		}
	}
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
