package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/api/query"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

// plainPath passes through Jinja, a shell's splitting and ssh's own expansions unchanged.
var plainPath = text.NewPattern(`^(/[\w@+/.,:=-]*)?$`)

func checked(o query.Options) (inventory.Options, error) {
	if o.Style != "" && !slices.Contains(cluster.Styles(), o.Style) {
		return inventory.Options{}, fmt.Errorf("there is no inventory style %q: use %s", o.Style, strings.Join(cluster.Styles(), ", "))
	} else if !plainPath.MatchString(o.KnownHosts) {
		return inventory.Options{}, fmt.Errorf("ssh and Ansible would misread the path %q: keep the host keys in one with only letters, digits and _@+/.,:=-", o.KnownHosts)
	}
	return inventory.Options{Style: o.Style, KnownHosts: o.KnownHosts}, nil
}

// PlaybookQuery asks which playbooks to run. With Begin, their hosts become pending.
type PlaybookQuery struct {
	Begin bool `json:"begin"`
	// SSHArguments are further options for ssh. They follow muster's in ansible_ssh_common_args.
	SSHArguments string `json:"sshArguments,omitempty"`
	query.Options
}

func inventoryRoutes(routes *http.ServeMux, f *fleet.Fleet) {
	route(routes, "POST /v1/inventory", func(r *http.Request, q query.Inventory) ([]byte, error) { return render(r.Context(), f, q) })
	route(routes, "GET /v1/hosts", func(r *http.Request, _ none) ([]byte, error) { return f.Hosts(r.FormValue("allowPartial") == "true") })
	route(routes, "POST /v1/playbooks", func(r *http.Request, q PlaybookQuery) (fleet.Runs, error) {
		options, err := checked(q.Options)
		if err != nil {
			return fleet.Runs{}, err
		}
		options.SSHArguments = q.SSHArguments
		runs, err := f.Playbooks(r.Context(), options, q.Begin)
		for _, run := range runs.Runs {
			if err == nil && q.Begin && len(run.Installs) > 0 {
				audit(r, f.Events, "", "began the %s playbook for %s", run.Playbook, nodeList(run.Installs))
			}
		}
		return runs, err
	})
	route(routes, "POST /v1/playbooks/installed", func(r *http.Request, hosts []fleet.Install) (none, error) {
		err := f.Installed(hosts)
		if err == nil {
			audit(r, f.Events, "", "installed %s", nodeList(hosts))
		}
		return none{}, err
	})
}

func nodeList(hosts []fleet.Install) string {
	var names []string
	for _, id := range hosts {
		names = append(names, id.Node)
	}
	return strings.Join(text.Abridge(names, 10), ", ")
}

func render(ctx context.Context, f *fleet.Fleet, q query.Inventory) ([]byte, error) {
	options, err := checked(q.Options)
	if err != nil {
		return nil, err
	} else if q.Format == "files" {
		options.Style = cluster.StyleTripleO
	}
	built, err := f.Inventory(ctx, q.AllowPartial, options)
	if err != nil {
		return nil, err
	} else if q.Host != "" {
		if variables, ok := built.Host(q.Host); ok {
			return variables, nil
		}
		return nil, fmt.Errorf("the inventory has no host %q: muster nodes lists them", q.Host)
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
	return nil, fmt.Errorf("there is no inventory format %q: use json, yaml or ini", q.Format)
}

// Playbooks returns what would install the new hosts.
func (c *Client) Playbooks(ctx context.Context, q PlaybookQuery) (fleet.Runs, error) {
	return decode[fleet.Runs](c.raw(ctx, callTimeout, http.MethodPost, "/playbooks", q))
}

// Installed says that these hosts' playbook has succeeded.
func (c *Client) Installed(ctx context.Context, hosts []fleet.Install) error {
	_, err := c.raw(ctx, callTimeout, http.MethodPost, "/playbooks/installed", hosts)
	return err
}
