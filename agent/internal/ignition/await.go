package ignition

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/ignition/fetch"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// await tries until a whole, good config has arrived. It gives up only on a fault that no server had a part in.
func await(ctx context.Context, in step.Input, job step.Job) (*fetch.Bundle, error) {
	backoff := retry.Backoff{First: 50 * time.Millisecond}
	var lastSeen string
	for start := time.Now(); ; {
		directory := cmp.Or(job.Directory(), &wire.Directory{})
		options, asked := fetchOptions(in, directory), false
		options.Requesting = func(url string) {
			asked = true
			if lastSeen == "" {
				job.Waiting("waiting for the Ignition config: no answer yet from %s", url)
			}
		}
		var seen []string
		for _, source := range sources(in, directory) {
			bundle, err := fetch.Load(ctx, source, options)
			if err == nil || !asked {
				return bundle, err
			}
			seen = append(seen, err.Error())
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if now := cmp.Or(strings.Join(seen, "; "), "no bootstrap node has an address yet"); now != lastSeen {
			lastSeen = now
			job.Waiting("waiting for the Ignition config: %s", now)
			_, _ = fmt.Fprintln(job, now)
		}
		// A fleet that has waited for long can spare its server, and hardly notices a few more seconds.
		backoff.Max = min(max(time.Second, time.Since(start)/60), 5*time.Second)
		if err := retry.Sleep(ctx, backoff.Next(), job.Wake()); err != nil {
			return nil, err
		}
	}
}

func fetchOptions(in step.Input, directory *wire.Directory) fetch.Options {
	source := in.Assignment.Ignition
	node := &fetch.Node{Roots: in.Roots, Certificate: in.Certificate, FillUnit: in.Profile.FillUnit, Hosts: directory.Hosts}
	if in.Host.Kind() == wire.Process && len(in.Assignment.Networks) > 0 {
		node.Address = directory.Addresses[in.Assignment.Networks[0].Name]
	}
	if stored := source.Stored; stored != nil {
		node.Stored = func(reference string) []byte {
			u, err := url.Parse(reference)
			if err != nil || u.Scheme != "https" || cmp.Or(u.Port(), "443") != strconv.Itoa(stored.Endpoint.Port) ||
				u.Path != path.Join("/", stored.Endpoint.Path, string(in.Assignment.Kind)) ||
				!slices.Contains(apiNames(directory.Hosts), strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))) {
				return nil
			}
			return stored.Config
		}
	}
	return fetch.Options{Ignore: source.Ignore, CA: source.CA, InsecureSkipVerify: source.InsecureSkipVerify, Node: node}
}

// sources returns the places to try, in order.
func sources(in step.Input, directory *wire.Directory) []fetch.Source {
	source := in.Assignment.Ignition
	if source.Endpoint == nil {
		return []fetch.Source{{Data: source.Config, URL: source.URL, Served: source.Served}}
	}
	target := url.URL{Scheme: "https", Path: path.Join("/", source.Endpoint.Path, string(in.Assignment.Kind)), RawQuery: in.Profile.ConfigQuery}
	var list []fetch.Source
	for _, address := range directory.Bootstrap {
		target.Host = netip.AddrPortFrom(address, uint16(source.Endpoint.Port)).String()
		list = append(list, fetch.Source{URL: target.String(), Served: source.Served, Aliases: apiNames(directory.Hosts)})
	}
	return list
}

// apiNames returns the cluster's API names. A machine config server's certificate has one of them, and no address.
func apiNames(hosts []wire.HostsEntry) []string {
	var names []string
	for _, entry := range hosts {
		for _, name := range entry.Names {
			if label, _, _ := strings.Cut(name, "."); label == "api" || label == "api-int" || strings.HasSuffix(label, "-api") {
				names = append(names, name)
			}
		}
	}
	return names
}
