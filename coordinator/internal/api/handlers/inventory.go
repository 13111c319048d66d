package handlers

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

func (d *Daemon) playbooks(ctx context.Context, q api.PlaybookQuery) (api.Runs, error) {
	runs, err := d.Profile.Playbooks(ctx, q)
	for _, run := range runs.Runs {
		if err == nil && q.Begin && len(run.Installs) > 0 {
			d.audit(ctx, "", "began the %s playbook for %s", run.Playbook, nodeList(run.Installs))
		}
	}
	return runs, err
}

func (d *Daemon) installed(ctx context.Context, hosts []api.Install) (api.None, error) {
	err := d.Profile.Installed(hosts)
	if err == nil {
		d.audit(ctx, "", "installed %s", nodeList(hosts))
	}
	return api.None{}, err
}

func nodeList(hosts []api.Install) string {
	var names []string
	for _, id := range hosts {
		names = append(names, id.Node)
	}
	return text.List(names, 10)
}

func (d *Daemon) inventory(ctx context.Context, q api.InventoryQuery) ([]byte, error) {
	built, err := d.Profile.Inventory(ctx, q)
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
