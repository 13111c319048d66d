package handlers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// plainPath passes through Jinja, a shell's splitting and ssh's own expansions unchanged.
var plainPath = text.NewPattern(`^(/[\w@+/.,:=-]*)?$`)

func checked(o api.InventoryOptions) (inventory.Options, error) {
	if o.Style != "" && !slices.Contains(cluster.Styles(), o.Style) {
		err := fmt.Errorf("there is no inventory style %q: use %s", o.Style, strings.Join(cluster.Styles(), ", "))
		return inventory.Options{}, api.WithKind(client.ErrInvalid, err)
	} else if !plainPath.MatchString(o.KnownHosts) {
		err := fmt.Errorf("ssh and Ansible would misread the path %q: keep the host keys in one with only letters, digits and _@+/.,:=-", o.KnownHosts)
		return inventory.Options{}, api.WithKind(client.ErrInvalid, err)
	}
	return inventory.Options{Style: o.Style, KnownHosts: o.KnownHosts}, nil
}

func (h handlers) playbooks(ctx context.Context, q api.PlaybookQuery) (api.Runs, error) {
	options, err := checked(q.InventoryOptions)
	if err != nil {
		return api.Runs{}, err
	}
	options.SSHArguments = q.SSHArguments
	runs, err := h.fleet.Playbooks(ctx, options, q.Begin)
	for _, run := range runs.Runs {
		if err == nil && q.Begin && len(run.Installs) > 0 {
			h.audit(ctx, "", "began the %s playbook for %s", run.Playbook, nodeList(run.Installs))
		}
	}
	return runs, err
}

func (h handlers) installed(ctx context.Context, hosts []api.Install) (api.None, error) {
	err := h.fleet.Installed(hosts)
	if err == nil {
		h.audit(ctx, "", "installed %s", nodeList(hosts))
	}
	return api.None{}, err
}

func nodeList(hosts []api.Install) string {
	var names []string
	for _, id := range hosts {
		names = append(names, id.Node)
	}
	return strings.Join(text.Abridge(names, 10), ", ")
}

func (h handlers) inventory(ctx context.Context, q api.InventoryQuery) ([]byte, error) {
	options, err := checked(q.InventoryOptions)
	if err != nil {
		return nil, err
	} else if q.Format == "files" {
		options.Style = cluster.StyleTripleO
	}
	built, err := h.fleet.Inventory(ctx, q.AllowPartial, options)
	if err != nil {
		return nil, err
	} else if q.Host != "" {
		if variables, ok := built.Host(q.Host); ok {
			return variables, nil
		}
		return nil, api.WithKind(client.ErrNotFound, fmt.Errorf("the inventory has no host %q: muster nodes lists them", q.Host))
	}
	switch q.Format {
	case "list":
		return built.List(), nil
	case "json":
		return built.JSON(), nil
	case "yaml":
		return built.YAML(), nil
	case "ini":
		return built.INI()
	case "files":
		return json.Marshal(built.RoleFiles())
	case "known-hosts":
		return built.KnownHostsFile(), nil
	case "ssh-config":
		return built.SSHConfig(), nil
	}
	return nil, api.WithKind(client.ErrInvalid, fmt.Errorf("there is no inventory format %q: use json, yaml or ini", q.Format))
}
