//go:build bench

// Command service brings the same etcd and web cluster up on the same docker nodes, with an Ansible playbook and with muster.
// docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

var (
	heartbeat = flag.Int("heartbeat", 100, "etcd's heartbeat for both, in ms; its election timeout is ten times that")
	timeline  = flag.Bool("timeline", false, "print the nodes' journals of each first run")
)

// contender is one tool, and its figures.
type contender struct {
	name string
	// command brings the service up, and ends once that is healthy.
	command func(*cluster) (program string, args []string)
	// healthy ends when the outside check first passes, and done when the tool's command has.
	healthy, done, again sample.Series
}

func newContender(name string, command func(*cluster) (string, []string)) *contender {
	named := sample.Series{Name: name}
	return &contender{name: name, command: command, healthy: named, done: named, again: named}
}

func play(*cluster) (string, []string) {
	return "ansible-playbook", []string{"playbook.yml", "-e", fmt.Sprintf("heartbeat=%d election=%d", *heartbeat, election())}
}

func apply(c *cluster) (string, []string) {
	return c.Muster, []string{"apply", "-f", "service.yaml", "--yes"}
}

func election() int { return 10 * *heartbeat }

func (t *contender) run(ctx context.Context, c *cluster) (time.Duration, error) {
	program, args := t.command(c)
	_, took, err := c.Time(ctx, program, args...)
	return took, err
}

func main() { rig.Main(compare) }

func compare(ctx context.Context) error {
	theirs, ours := newContender("Ansible", play), newContender("muster", apply)
	order := []*contender{theirs, ours}
	for range *rig.Rounds {
		if err := round(ctx, order); err != nil {
			return err
		}
		slices.Reverse(order) // whoever goes second finds the nodes' caches warm
	}
	report := func(title string, theirs, ours *sample.Series, target float64) {
		sample.Print(title, theirs, ours)
		sample.AtLeast("times faster", theirs.Median()/ours.Median(), target)
	}
	report("From booted nodes until healthy, s", &theirs.healthy, &ours.healthy, 10)
	report("The same until the command ends, s", &theirs.done, &ours.done, 10)
	report("An unchanged re-run, s", &theirs.again, &ours.again, 20)
	return nil
}

// round gives both tools the same new nodes, and demands that they write the same files.
func round(ctx context.Context, order []*contender) (err error) {
	c := &cluster{}
	c.Cluster, err = rig.Serve(ctx)
	if err != nil {
		return err
	}
	defer c.Close(&err)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	if err := c.boot(ctx); err != nil {
		return err
	}
	var written []string
	for i, contender := range order {
		if i > 0 {
			if err := c.wipe(ctx); err != nil {
				return err
			}
		}
		if err := contender.measure(ctx, c); err != nil {
			return fmt.Errorf("cannot measure %s: %w", contender.name, err)
		}
		files, err := c.written(ctx)
		if err != nil {
			return err
		}
		written = append(written, files)
	}
	if written[0] != written[1] {
		return fmt.Errorf("%s wrote\n%s\nand %s wrote\n%s", order[0].name, written[0], order[1].name, written[1])
	}
	return nil
}

func (t *contender) measure(ctx context.Context, c *cluster) error {
	if err := c.warm(ctx); err != nil {
		return err
	}
	if c.check(ctx) == nil {
		return errors.New("the service is there before its turn")
	}
	if err := t.bringUp(ctx, c); err != nil {
		return err
	}
	return t.repeat(ctx, c)
}

// bringUp times the first run, which must not end before the service works.
func (t *contender) bringUp(ctx context.Context, c *cluster) error {
	var healthy, done time.Duration
	group, running := errgroup.WithContext(ctx)
	began := time.Now()
	group.Go(func() error {
		err := rig.Poll(running, "the service is healthy", 10*time.Millisecond, func() bool { return c.check(running) == nil })
		healthy = time.Since(began)
		return err
	})
	group.Go(func() (err error) {
		done, err = t.run(running, c)
		if err != nil {
			return err
		}
		return c.check(running)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	t.healthy.AddTime(healthy)
	t.done.AddTime(done)
	slog.Info("measured", "with", t.name, "healthy", healthy.Round(time.Millisecond), "done", done.Round(time.Millisecond))
	if *timeline {
		return c.printTimeline(ctx, began)
	}
	return nil
}

// repeat times a second run, which must change and restart nothing.
func (t *contender) repeat(ctx context.Context, c *cluster) error {
	before, err := c.fingerprint(ctx)
	if err != nil {
		return err
	}
	took, err := t.run(ctx, c)
	if err != nil {
		return err
	}
	t.again.AddTime(took)
	after, err := c.fingerprint(ctx)
	if err != nil {
		return err
	}
	if after != before {
		return fmt.Errorf("a second run changed\n%s\ninto\n%s", before, after)
	}
	return c.check(ctx)
}
