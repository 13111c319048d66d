//go:build bench

// Command kubernetes takes six booted docker nodes to Ready, with the recipe and with a bare script of its kubeadm calls.
// docs/performance.md has the method.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

var (
	//go:embed bare.sh
	bareScript string

	timeline = flag.Bool("timeline", false, "print the nodes' journals of each run")
	nodes    = []string{"floor-control-0", "floor-control-1", "floor-control-2", "floor-worker-0", "floor-worker-1", "floor-worker-2"}
)

// gate holds a booted node back, ahead of all of the recipe's steps.
const gate = `mkfifo /run/gate; read -r _ </run/gate`

// contender is one way to the cluster, and its figures.
type contender struct {
	// boot changes a role of the recipe, and booted is a script that passes once a node has nothing left to do but start.
	boot   func(role map[string]any)
	booted string
	// start returns once the tool has done its work.
	start func(context.Context, *rig.Cluster) error
	// ready ends when Kubernetes has six Ready nodes, and done when the tool has ended too.
	ready, done sample.Series
}

func bare() *contender {
	return &contender{
		// The nodes get the recipe's files, for the pod network and the virtual IP, and nothing else of it.
		boot: func(role map[string]any) {
			for _, key := range []string{"preConfig", "units", "setup", "configCommand", "publish", "hooks", "health", "managedBy"} {
				delete(role, key)
			}
		},
		booted: "test -e /etc/kubernetes/pod-network.sh",
		start: func(ctx context.Context, c *rig.Cluster) error {
			_, err := c.Run(ctx, "bash", append([]string{"-c", bareScript, "bare.sh"}, nodes...)...)
			return err
		},
		ready: sample.Series{Name: "bare script"},
		done:  sample.Series{Name: "bare script"},
	}
}

func muster() *contender {
	return &contender{
		boot:   func(role map[string]any) { role["preNetwork"] = gate },
		booted: "test -e /run/gate",
		start: func(ctx context.Context, c *rig.Cluster) error {
			var group errgroup.Group
			for _, node := range nodes {
				group.Go(func() error { return c.Each(ctx, []string{node}, "echo >/run/gate") })
			}
			_, err := c.Run(ctx, c.Muster, "wait")
			return errors.Join(group.Wait(), err)
		},
		ready: sample.Series{Name: "muster"},
		done:  sample.Series{Name: "muster"},
	}
}

func main() { rig.Main(compare) }

func compare(ctx context.Context) error {
	floor, ours := bare(), muster()
	order := []*contender{floor, ours}
	for range *rig.Rounds {
		for _, t := range order {
			if err := t.round(ctx); err != nil {
				return fmt.Errorf("cannot measure %s: %w", t.ready.Name, err)
			}
		}
		slices.Reverse(order)
	}
	sample.Print("From booted nodes until all six are Ready, s", &floor.ready, &ours.ready)
	sample.AtMost("times the floor", ours.ready.Median()/floor.ready.Median(), 1.15)
	sample.Print("The same until the tool has ended too, s", &floor.done, &ours.done)
	sample.AtMost("times the floor", ours.done.Median()/floor.done.Median(), 1.15)
	return nil
}

// round has new nodes, since kubeadm leaves too much behind for a second run to be fair.
func (t *contender) round(ctx context.Context) (err error) {
	c, err := rig.Serve(ctx)
	if err != nil {
		return err
	}
	defer c.Close(&err)
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	if err := t.bootNodes(ctx, c); err != nil {
		return err
	}

	var ready time.Duration
	group, running := errgroup.WithContext(ctx)
	began := time.Now()
	group.Go(func() error { return t.start(running, c) })
	group.Go(func() error {
		err := awaitReady(running, c)
		ready = time.Since(began)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	done := time.Since(began)
	t.ready.AddTime(ready)
	t.done.AddTime(done)
	slog.Info("measured", "with", t.ready.Name, "ready", ready.Round(time.Millisecond), "done", done.Round(time.Millisecond))
	if *timeline {
		return printTimeline(ctx, c, began)
	}
	return nil
}

// printTimeline prints what systemd and the agents have logged, and when each Node was made and became Ready.
func printTimeline(ctx context.Context, c *rig.Cluster, began time.Time) error {
	lines := []string{began.UTC().Format("2006-01-02T15:04:05.000000") + " the nodes start"}
	for _, node := range nodes {
		log, err := c.Sh(ctx, node, fmt.Sprintf("journalctl --quiet --utc --output short-iso-precise --since @%d "+
			"--identifier systemd --identifier muster-agent", began.Unix()))
		if err != nil {
			return err
		}
		lines = slices.AppendSeq(lines, strings.SplitSeq(log, "\n"))
	}
	ready, err := c.Sh(ctx, nodes[0], `kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes --output jsonpath='{range .items[*]}`+
		`{.metadata.creationTimestamp} {.metadata.name} has a Node{"\n"}`+
		`{.status.conditions[?(@.type=="Ready")].lastTransitionTime} {.metadata.name} is Ready{"\n"}{end}'`)
	lines = slices.AppendSeq(lines, strings.SplitSeq(ready, "\n"))
	slices.Sort(lines)
	fmt.Println(strings.Join(lines, "\n"))
	return err
}

func (t *contender) bootNodes(ctx context.Context, c *rig.Cluster) error {
	recipe, err := c.Run(ctx, c.Muster, "init", "--recipe", "kubernetes", "--provider", "docker", "--name", "floor")
	if err != nil {
		return err
	}
	// Every range and repository stays inside the lab.
	recipe = strings.NewReplacer("10.213.1.", "10.213.204.", "10.244.0.0/16", "10.213.208.0/20", "10.96.0.0/12", "10.213.207.0/24",
		"https://pkgs.k8s.io", "file:///srv/packages", "  docker:\n", "  docker:\n    labels: {muster.test: \"1\"}\n").Replace(recipe)
	var file map[string]any
	if err := yaml.Unmarshal([]byte(recipe), &file); err != nil {
		return err
	}
	delete(file, "outputs")
	for _, role := range file["roles"].([]any) {
		t.boot(role.(map[string]any))
	}
	text, err := json.Marshal(file)
	if err := errors.Join(err, c.Write("cluster.yaml", string(text))); err != nil {
		return err
	}
	if err := c.Apply(ctx, "--no-wait", "--set", "roles.worker.count=3"); err != nil {
		return err
	}
	return rig.Poll(ctx, "the nodes have booted", time.Second, func() bool {
		return c.Each(ctx, nodes, t.booted+"; test -e /var/lib/cloud/instance/boot-finished") == nil
	})
}

// awaitReady asks Kubernetes itself. kubectl waits in one process, which takes little from the cores.
func awaitReady(ctx context.Context, c *rig.Cluster) error {
	each := " node/" + strings.Join(nodes, " node/")
	_, err := c.Sh(ctx, nodes[0], `export KUBECONFIG=/etc/kubernetes/admin.conf
		until curl -fsk -o /dev/null https://127.0.0.1:6443/readyz && kubectl get nodes --request-timeout 5s; do sleep 2; done
		for node in`+each+`; do until kubectl wait --for create $node --timeout 10m; do sleep 1; done; done
		until kubectl wait --for condition=Ready`+each+` --timeout 10m; do sleep 1; done`)
	return err
}
