//go:build bench

package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/muster/muster/test/bench/rig"
)

//go:embed files
var files embed.FS

// cluster is a daemon and its nodes.
type cluster struct {
	*rig.Cluster
	nodes []string
	// addresses is by role.
	addresses map[string][]string
}

// boot leaves the nodes idle, with no service.
func (c *cluster) boot(ctx context.Context) error {
	if err := c.writeFiles(ctx); err != nil {
		return err
	}
	if err := c.Apply(ctx); err != nil {
		return err
	}
	status, err := c.API.Status(ctx, 0)
	if err != nil {
		return err
	}
	c.addresses = map[string][]string{}
	for _, n := range status.Nodes {
		c.nodes = append(c.nodes, n.Name)
		c.addresses[n.Role] = append(c.addresses[n.Role], n.Addresses["ctlplane"].String())
	}
	return errors.Join(c.Each(ctx, c.nodes, "cloud-init status --wait"), c.SetUpAnsible(ctx, len(c.nodes)))
}

// writeFiles writes both tools' files. cluster.yaml has the bare nodes, and service.yaml the service too.
func (c *cluster) writeFiles(ctx context.Context) error {
	given, err := fs.Sub(files, "files")
	if err != nil {
		return err
	}
	if err := os.CopyFS(c.Dir, given); err != nil {
		return err
	}
	key, err := c.MakeKey(ctx)
	if err != nil {
		return err
	}
	file, err := template.New("cluster.yaml").Delims("[[", "]]").ParseFS(given, "cluster.yaml")
	if err != nil {
		return err
	}
	for name, service := range map[string]bool{"cluster.yaml": false, "service.yaml": true} {
		var text strings.Builder
		values := map[string]any{"Key": key, "Service": service, "Heartbeat": *heartbeat, "Election": election()}
		if err := errors.Join(file.Execute(&text, values), c.Write(name, text.String())); err != nil {
			return err
		}
	}
	return nil
}

// warm opens Ansible's SSH connections, as the agents have theirs open. It also brings the programs into memory.
func (c *cluster) warm(ctx context.Context) error {
	_, err := c.Run(ctx, "ansible", "all", "--become", "--module-name", "ping")
	return errors.Join(err, c.Each(ctx, c.nodes, "etcd --version; busybox true"))
}

// paths matches what either tool writes on a node.
const paths = `$(ls /etc/etcd.env /etc/web.env /etc/systemd/system/bench-*.service 2>/dev/null || true)`

// wipe takes the service off the nodes, whichever tool has put it there.
func (c *cluster) wipe(ctx context.Context) error {
	if err := c.Apply(ctx); err != nil {
		return err
	}
	return c.Each(ctx, c.nodes, `for unit in bench-etcd bench-web; do systemctl disable --now $unit || true; done
		rm -rf /var/lib/etcd/data `+paths+`
		systemctl daemon-reload
		systemctl reset-failed`)
}

// collect returns what a script prints on each node. $unit is the node's service.
func (c *cluster) collect(ctx context.Context, script string) (string, error) {
	var all strings.Builder
	for _, node := range c.nodes {
		output, err := c.Sh(ctx, node, "unit=bench-"+strings.Split(node, "-")[1]+"; "+script)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&all, "%s:\n%s\n", node, output)
	}
	return all.String(), nil
}

var token = regexp.MustCompile(`\b[0-9a-f]{32}\b`)

// written describes what a tool has left on the nodes, but for the secret, which must be the same on all of etcd's.
func (c *cluster) written(ctx context.Context) (string, error) {
	all, err := c.collect(ctx, `systemctl is-enabled $unit; for path in `+paths+`; do stat -c '%n %a %U:%G' $path; cat $path; done`)
	if err != nil {
		return "", err
	}
	secret := token.FindString(all)
	if secret == "" || strings.Count(all, secret) != len(c.addresses["etcd"]) {
		return "", fmt.Errorf("etcd's nodes do not share one secret:\n%s", all)
	}
	return strings.ReplaceAll(all, secret, "SECRET"), nil
}

// fingerprint changes when a file is written or a service restarts.
func (c *cluster) fingerprint(ctx context.Context) (string, error) {
	return c.collect(ctx, `systemctl show --property=InvocationID $unit; stat -c '%n %i %y' `+paths)
}

// printTimeline merges the journals of systemd and the agents.
func (c *cluster) printTimeline(ctx context.Context, began time.Time) error {
	all, err := c.collect(ctx, fmt.Sprintf("journalctl --output short-unix --since @%d _PID=1 + _SYSTEMD_UNIT=muster-agent.service", began.Unix()))
	fmt.Printf("%.6f the command starts\n", float64(began.UnixMicro())/1e6)
	fmt.Println(strings.Join(slices.Sorted(slices.Values(strings.Split(all, "\n"))), "\n"))
	return err
}
