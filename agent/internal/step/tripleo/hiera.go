// Package tripleo has the step that only TripleO's Puppet modules need.
package tripleo

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/certs"
	"github.com/muster/muster/internal/setting"
)

const (
	hieraConfig = "/etc/puppet/hiera.yaml"
	hieraDir    = "/etc/puppet/hieradata"
)

// level is one data file of the hierarchy. muster leaves one without data to the operator's hooks.
type level struct {
	Name string
	Data map[string]setting.Data
}

// Hiera returns the step "hiera".
func Hiera() step.Step {
	return step.Step{
		Name: "hiera", Configures: true,
		Needs: func(in step.Input) any {
			if in.Assignment.WantsHiera() {
				return hierarchy(in)
			}
			return nil
		},
		Run: func(ctx context.Context, in step.Input, job step.Job) error {
			in, err := step.AwaitAddresses(ctx, in, job)
			if err != nil {
				return err
			}
			return writeHiera(in.Host, hierarchy(in))
		},
		Undo: func(_ context.Context, in step.Input, _ step.Job) error {
			return removeHiera(in.Host, hierarchy(in))
		},
	}
}

// hierarchy returns TripleO's levels, the highest first. Nothing in it depends on another node.
func hierarchy(in step.Input) []level {
	a := in.Assignment
	own := map[string]setting.Data{"tripleo::packages::enable_upgrade": datum(a.Steps.EnablePackageUpgrade)}
	for network, name := range a.Hostnames(in.Identity.Node) {
		own["fqdn_"+network] = datum(name)
	}
	if path := certs.Path(a.Steps.TLS); path != "" {
		own["tripleo::haproxy::service_certificate"] = datum(path)
	}

	addresses, services := map[string]setting.Data{}, map[string]setting.Data{}
	for _, place := range a.Places(in.Directory) {
		ip := place.Address.Addr()
		uri := ip.String()
		if ip.Is6() {
			uri = "[" + uri + "]"
		}
		addresses[place.Name], addresses[place.Name+"_subnet"], addresses[place.Name+"_uri"] = datum(ip), datum(place.Address), datum(uri)
	}
	for service, network := range a.Services {
		services[service+"_network"], services[service+"_ip"] = datum(network), datum(in.Directory.Addresses[network])
	}
	names := map[string]setting.Data{"service_names": datum(append([]string{}, slices.Sorted(maps.Keys(a.Services))...))}

	orEmpty := func(data map[string]setting.Data) map[string]setting.Data {
		if data == nil {
			return map[string]setting.Data{}
		}
		return data
	}
	role := strings.ToLower(a.Role)
	return []level{
		{Name: "%{::uuid}"}, {Name: "heat_config_%{::deploy_config_name}"},
		{role + "_extraconfig", orEmpty(a.Steps.ExtraConfig)}, {"extraconfig", orEmpty(a.ExtraConfig)},
		{"service_configs", services}, {"service_names", names}, {role, own},
		{Name: "bootstrap_node"}, {Name: "all_nodes"}, {Name: "vip_data"}, {"net_ip_map", addresses}, {Name: "%{::osfamily}"},
	}
}

func datum(v any) setting.Data {
	encoded, _ := json.Marshal(v) // text, booleans and addresses cannot fail
	return setting.Data(encoded)
}

func writeHiera(h host.Host, levels []level) error {
	// The mode comes second, so that no parent gets it.
	dir, err := host.Path(h, hieraDir)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err == nil {
		err = os.Chmod(dir, 0o700)
	}
	if err != nil {
		return fmt.Errorf("cannot make %s: %w", hieraDir, err)
	}

	// A role that is named like a level shares its file.
	files := map[string]map[string]setting.Data{}
	for _, l := range slices.Backward(levels) {
		if l.Data != nil && files[l.Name] == nil {
			files[l.Name] = map[string]setting.Data{}
		}
		maps.Copy(files[l.Name], l.Data)
	}
	for name, data := range files {
		encoded, err := json.MarshalIndent(data, "", "  ")
		if err == nil {
			_, err = host.WriteFile(h, hieraDir+"/"+name+".json", append(encoded, '\n'), 0o600)
		}
		if err != nil {
			return err
		}
	}

	config := []byte(step.Generated + ":backends:\n  - json\n:json:\n  :datadir: " + hieraDir + "\n:hierarchy:\n")
	for _, l := range levels {
		config = fmt.Appendf(config, "  - %q\n", l.Name)
	}
	_, err = host.WriteFile(h, hieraConfig, config, 0o600)
	return err
}

// removeHiera removes what writeHiera wrote, and leaves the levels that hooks fill.
func removeHiera(h host.Host, levels []level) error {
	for _, l := range levels {
		if l.Data == nil {
			continue
		}
		if err := host.Remove(h, hieraDir+"/"+l.Name+".json"); err != nil {
			return err
		}
	}
	return host.Remove(h, hieraConfig)
}
