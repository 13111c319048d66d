// Package fetch follows an Ignition config's references, and downloads and verifies all that it names. It writes nothing.
package fetch

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// The limits of one load. Sizes are in bytes, and hold both before and after decompression.
const (
	maxDepth     = 10
	maxConfigs   = ignconfig.MaxConfigs
	maxFileSize  = 256 << 20
	maxTotalSize = 512 << 20
	// maxCASize bounds all of them together, as each connection parses them.
	maxCASize = 4 << 20
)

// Source is where a config comes from: Data, or else URL.
type Source struct {
	Data []byte
	URL  string
	// Served is the SHA-256, in hex, of a config under "serve". A URL must then be muster's endpoint and give just that.
	Served string
	// Aliases are names for which the certificate of the server at URL is good too.
	Aliases []string
}

// Options say how to reach servers. The zero value trusts the system's CAs.
type Options struct {
	// Ignore names the sections to pass over; see ignconfig.Supported.
	Ignore []string
	// CA (PEM) is trusted as well. InsecureSkipVerify concerns the host of the Source's URL alone.
	CA                 []byte
	InsecureSkipVerify bool
	// Node is nil outside a cluster.
	Node *Node
	// Requesting, which may be nil, is told of each URL, without its secrets, before the request.
	Requesting func(url string)
}

// Node is the cluster member that fetches.
type Node struct {
	// Roots tells muster's own endpoint from other servers, and only that endpoint is offered Certificate.
	Roots       func() *x509.CertPool
	Certificate func() *tls.Certificate
	// FillUnit, which may be nil, completes each unit file and drop-in of a served config.
	FillUnit func(string) string
	// Hosts is asked before the system's resolver.
	Hosts []wire.HostsEntry
	// Stored, which may be nil, gives the config that muster's endpoint served at a URL before it was removed, or nil.
	Stored func(url string) []byte
	// Address, if valid, is the one to dial from.
	Address netip.Addr
}

// Bundle is a config with no references left, and the verified contents of its files.
type Bundle struct {
	Config types.Config
	// Files is keyed by the path in the config.
	Files map[string]Contents
	// Notify is keyed by the path too. Only a role's own files have any.
	Notify map[string]wire.Notify
	// Foreign is set when a config came from a server that is not muster's endpoint.
	Foreign bool
	// Notes say what the configs have that is passed over.
	Notes []string
}

// Contents are a file's. Data is nil when the config gives no source.
type Contents struct {
	Data   []byte
	Append [][]byte
}

// settings hold for all later requests. As in Ignition, those of a config that is replaced end with it.
type settings struct {
	proxy    types.Proxy
	timeouts types.Timeouts
}

// loader is one attempt. Each config's CAs hold for all later requests.
type loader struct {
	Options
	settings
	source  Source
	cas     []byte
	chain   ignconfig.Chain
	configs int
	room    int
	foreign bool
}

// Load makes one attempt to gather everything. Temporary tells whether another might succeed by itself.
func Load(ctx context.Context, source Source, options Options) (*Bundle, error) {
	l := &loader{Options: options, source: source, room: maxTotalSize}
	if len(options.CA) > 0 {
		if err := l.trust(options.CA); err != nil {
			return nil, err
		}
	}
	var config types.Config
	var err error
	if source.URL != "" {
		config, err = l.follow(ctx, types.Resource{Source: &source.URL}, 0, settings{})
	} else {
		config, err = l.expand(ctx, source.Data, source.Served != "", 0)
	}
	if err != nil {
		return nil, err
	}
	bundle := &Bundle{Config: config, Files: map[string]Contents{}, Foreign: l.foreign, Notes: l.chain.Notes}
	for _, file := range config.Storage.Files {
		bundle.Files[file.Path], err = l.contents(ctx, file)
		if err != nil {
			return nil, fmt.Errorf("cannot get the contents of %s: %w", text.Line(file.Path, 200), err)
		}
	}
	return bundle, nil
}

func (l *loader) contents(ctx context.Context, file types.File) (Contents, error) {
	var contents Contents
	for i, resource := range append([]types.Resource{file.Contents}, file.Append...) {
		if resource.Source == nil {
			continue
		}
		data, _, err := l.get(ctx, request{Resource: resource, limit: maxFileSize})
		if err != nil {
			return Contents{}, err
		}
		if i == 0 {
			contents.Data = data
		} else {
			contents.Append = append(contents.Append, data)
		}
	}
	return contents, nil
}

// follow fetches a config, and expands it on top of the settings that it inherits.
func (l *loader) follow(ctx context.Context, reference types.Resource, depth int, inherited settings) (types.Config, error) {
	l.configs++
	if depth > maxDepth || l.configs > maxConfigs {
		return types.Config{}, fmt.Errorf("cannot follow configs more than %d deep or %d in all; does one refer to itself?", maxDepth, maxConfigs)
	}
	pinned := depth == 0 && l.source.Served != ""
	data, from, err := l.get(ctx, request{Resource: reference, limit: ignconfig.MaxSize, config: true, onlyMuster: pinned})
	if err != nil {
		return types.Config{}, err
	}
	if sum := sha256.Sum256(data); pinned && hex.EncodeToString(sum[:]) != l.source.Served {
		return types.Config{}, failure(*reference.Source, temporary{errors.New("it serves another version of the config; it may not have its new assignment yet")})
	}
	l.foreign, l.settings = l.foreign || from == otherServer, inherited
	config, err := l.expand(ctx, data, from == musterEndpoint, depth)
	if err != nil && !errors.As(err, new(*urlError)) {
		err = failure(*reference.Source, err)
	}
	return config, err
}

// expand parses a config, and merges into it or replaces it with those that it refers to, depth first.
func (l *loader) expand(ctx context.Context, data []byte, served bool, depth int) (types.Config, error) {
	config, err := l.chain.Parse(data)
	if err != nil {
		return types.Config{}, err
	}
	references, inherited := config.Ignition.Config, l.settings
	if util.NotEmpty(references.Replace.Source) {
		config = types.Config{Ignition: config.Ignition}
	}
	if err := ignconfig.Supported(config, l.Ignore); err != nil {
		return types.Config{}, err
	}
	if err := l.adopt(ctx, config.Ignition); err != nil {
		return types.Config{}, err
	}
	if util.NotEmpty(references.Replace.Source) {
		return l.follow(ctx, references.Replace, depth+1, inherited)
	}
	if served && l.Node != nil && l.Node.FillUnit != nil {
		fillUnits(config.Systemd.Units, l.Node.FillUnit)
	}
	config.Ignition = types.Ignition{Version: config.Ignition.Version}
	for _, reference := range references.Merge {
		child, err := l.follow(ctx, reference, depth+1, l.settings)
		if err != nil {
			return types.Config{}, err
		}
		config, err = ignconfig.Merge(config, child)
		if err != nil {
			return types.Config{}, err
		}
	}
	return config, nil
}
