package session

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// Service is one of a cloud's APIs, by its project's name.
type Service string

// The services that muster uses.
const (
	Nova    Service = "Nova"
	Neutron Service = "Neutron"
	Glance  Service = "Glance"
	Cinder  Service = "Cinder"
	Octavia Service = "Octavia"
	Swift   Service = "Swift"
)

var services = map[Service]struct {
	// types are its names in the catalog, the official one first. They also start its keys in clouds.yaml.
	types []string
	// root goes after an address that has no version, where gophercloud adds none.
	root string
	open func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)
}{
	Nova:    {[]string{"compute"}, "v2.1/", openstack.NewComputeV2},
	Neutron: {[]string{"network"}, "", openstack.NewNetworkV2},
	Glance:  {[]string{"image"}, "", openstack.NewImageV2},
	Cinder:  {[]string{"block-storage", "volumev3", "volume", "block-store"}, "v3/" + projectPlaceholder + "/", openstack.NewBlockStorageV3},
	Octavia: {[]string{"load-balancer"}, "", openstack.NewLoadBalancerV2},
	Swift:   {[]string{"object-store"}, "v1/AUTH_" + projectPlaceholder + "/", openstack.NewObjectStorageV1},
}

const projectPlaceholder = "%(project_id)s"

var versionInPath = regexp.MustCompile(`/v[0-9][0-9.]*/`)

// route says how to reach a service: at the override if there is one, else through the catalog.
type route struct {
	override     string
	availability gophercloud.Availability
}

// routesOf reads each service's keys. The interface that was asked for, if any, wins over the entry's.
func routesOf(e *entry, asked string) (map[Service]route, error) {
	routes := map[Service]route{}
	for _, service := range []Service{Nova, Neutron, Glance, Cinder, Octavia} {
		keys := func(suffixes ...string) (all []string) {
			for _, suffix := range suffixes {
				for _, kind := range services[service].types {
					all = append(all, canonicalKey(kind)+"_"+suffix)
				}
			}
			return all
		}
		if region := e.get(keys("region_name")...); region != "" && region != e.get("region_name") {
			return nil, fmt.Errorf("it gives %s a region of its own, %q, and a cluster lies in one: use an entry without that key",
				service, region)
		}
		name := cmp.Or(asked, e.get(keys("endpoint_type", "interface")...), e.get("endpoint_type", "interface"), "public")
		r := route{availability: gophercloud.Availability(strings.TrimSuffix(name, "URL"))}
		if !slices.Contains([]gophercloud.Availability{"public", "internal", "admin"}, r.availability) {
			return nil, fmt.Errorf("there is no interface %q: use public, internal or admin", name)
		}
		override, err := e.address(keys("endpoint_override", "endpoint")...)
		if err != nil {
			return nil, err
		}
		if override != "" {
			r.override = gophercloud.NormalizeURL(override)
			parsed, err := url.Parse(strings.ReplaceAll(r.override, projectPlaceholder, "project"))
			if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
				return nil, fmt.Errorf("its %s is no URL: write it as https://HOST:PORT/PATH", keys("endpoint_override")[0])
			}
			if !versionInPath.MatchString(parsed.Path) {
				r.override += services[service].root
			}
		}
		routes[service] = r
	}
	return routes, nil
}

// endpointsOf returns a service's endpoints in every region, on every interface.
func (l *Login) endpointsOf(service Service) (all []tokens.Endpoint) {
	for _, entry := range l.catalog {
		if slices.Contains(services[service].types, entry.Type) {
			all = append(all, entry.Endpoints...)
		}
	}
	return all
}

func regionOf(endpoint tokens.Endpoint) string { return cmp.Or(endpoint.RegionID, endpoint.Region) }

// regionsWith returns, sorted, the regions in which the catalog has a service on the interface in use.
func (l *Login) regionsWith(service Service) (regions []string) {
	for _, endpoint := range l.endpointsOf(service) {
		if endpoint.Interface == string(l.routes[service].availability) && regionOf(endpoint) != "" {
			regions = append(regions, regionOf(endpoint))
		}
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}

// openRegions returns the regions that a cluster could be in, given those that the credentials name. It returns at least one.
func (l *Login) openRegions(named []string) []string {
	if len(named) > 0 {
		return named
	}
	// Nova may be missing from the catalog, and have an override.
	for _, service := range []Service{Nova, Neutron} {
		if regions := l.regionsWith(service); len(regions) > 0 {
			return regions
		}
	}
	return []string{""}
}

// RegionsOfNova returns the regions whose Nova has this address in the catalog.
func (l *Login) RegionsOfNova(address string) (regions []string) {
	for _, endpoint := range l.endpointsOf(Nova) {
		if gophercloud.NormalizeURL(endpoint.URL) == address && regionOf(endpoint) != "" {
			regions = append(regions, regionOf(endpoint))
		}
	}
	return regions
}

// locate is gophercloud's EndpointLocator. An endpoint that has no region serves them all.
func (l *Login) locate(options gophercloud.EndpointOpts) (string, error) {
	for service, r := range l.routes {
		if r.override != "" && slices.Contains(services[service].types, options.Type) {
			return strings.ReplaceAll(r.override, projectPlaceholder, l.Project), nil
		}
	}
	var own, shared []tokens.CatalogEntry
	for _, entry := range l.catalog {
		for _, endpoint := range entry.Endpoints {
			single := tokens.CatalogEntry{Type: entry.Type, Endpoints: []tokens.Endpoint{endpoint}}
			if regionOf(endpoint) == "" {
				shared = append(shared, single)
			} else if options.Region == endpoint.Region || options.Region == endpoint.RegionID {
				own = append(own, single)
			}
		}
	}
	options.Region = ""
	return openstack.V3Endpoint(context.Background(), l.provider, &tokens.ServiceCatalog{Entries: append(own, shared...)}, options)
}
