package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/pkg/client"
)

const defaultTimeout = 30 * time.Minute

// consent is what the operator has said on the command line about carrying out a plan.
type consent struct {
	yes, allowDelete, undoEdits, noWait bool
	waivers                             client.PlanRequest
	timeout                             time.Duration
	allowNamesake                       bool
	orphans                             orphanFlags
	// destroying means that --yes allows every loss.
	destroying bool
	// spent is how much of timeout the calls so far have taken.
	spent time.Duration
}

func (c *consent) flags(command *cobra.Command) {
	command.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	command.Flags().DurationVar(&c.timeout, "timeout", defaultTimeout, "how long to wait; the daemon carries on after that")
}

func (c *consent) changeFlags(command *cobra.Command) {
	c.flags(command)
	command.Flags().BoolVar(&c.noWait, "no-wait", false, "wait only until the cloud's resources exist")
	command.Flags().BoolVar(&c.allowDelete, "allow-delete", false,
		"allow servers, volumes, floating IPs, subnets and the load balancer to be deleted or replaced")
	waiverFlags(command, &c.waivers)
}

func (s *session) applyCommand() *cobra.Command {
	command := &cobra.Command{Use: "apply -f FILE", Short: "Make the cluster match a file, and wait until every node is ready", Args: cobra.NoArgs,
		Long: "Show the plan, ask, carry it out, and wait until every node is ready. It gives up before the time limit when the cloud\n" +
			"refuses a change, or when for 15 seconds every node has been either ready or in need of help, and then names each node\n" +
			"that is not ready and why. After that, a time-out or Ctrl-C, the daemon and the nodes carry on. A plan that failed is\n" +
			"not tried again until the next apply."}
	path := fileFlag(command)
	var c consent
	c.changeFlags(command)
	command.Flags().BoolVar(&c.undoEdits, "undo-edits", false, "let the file win over what scale, remove or adopt changed in the stored spec")
	namesakeFlag(command, &c.allowNamesake)
	command.RunE = func(command *cobra.Command, _ []string) error { return s.apply(command.Context(), *path, c) }
	return command
}

func (s *session) destroyCommand() *cobra.Command {
	command := &cobra.Command{Use: "destroy", Short: "Delete all that muster made, and nothing else", Args: cobra.NoArgs,
		Long: "Delete all that muster made, and nothing else. It shows the plan, and asks for the cluster's name unless it has --yes.\n" +
			"For a cluster whose state is lost, -f names its servers with their mark, and --mark then deletes all that carries it."}
	var c consent
	c.orphans.add(command)
	c.flags(command)
	command.RunE = func(command *cobra.Command, _ []string) error { return s.destroy(command.Context(), c) }
	return command
}

func (s *session) apply(ctx context.Context, path string, c consent) error {
	bundle, err := specfile.Load(path)
	if err != nil {
		return err
	}
	p, err := s.planInTime(ctx, client.PlanRequest{Bundle: bundle, SkipDrain: c.waivers.SkipDrain, SkipMembership: c.waivers.SkipMembership, AllowNamesake: c.allowNamesake}, &c)
	if err != nil {
		return specfile.Locate(path, err)
	}
	return s.carryOut(ctx, p, c)
}

func (s *session) destroy(ctx context.Context, c consent) error {
	orphans, err := c.orphans.load()
	if err != nil {
		return err
	}
	p, err := s.planInTime(ctx, client.PlanRequest{Destroy: true, Orphans: orphans}, &c)
	if err != nil {
		return err
	} else if p.ID == "" {
		_, err := fmt.Fprintln(s.out, "There is nothing to destroy: this state directory has never held a cluster.\n"+
			"For one whose state is lost, run muster destroy -f FILE.")
		return err
	}
	c.allowDelete, c.destroying = c.yes, true
	return s.carryOut(ctx, p, c)
}

// carryOut shows a plan, gets the operator's word, and follows the daemon's work on it.
func (s *session) carryOut(ctx context.Context, p client.Plan, c consent) error {
	if c.timeout <= 0 {
		return errors.New("--timeout must be more than 0; to leave the nodes to it, pass --no-wait")
	}
	if err := output.Print(s.out, output.Text, p, describePlan); err != nil {
		return err
	}
	approval, err := s.confirm(ctx, p, c)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	approved, err := s.approveInTime(ctx, p.ID, approval, &c)
	if err != nil {
		return err
	}
	return s.await(ctx, approved.Revision, p, c)
}

// ask puts a question on the terminal. flags are what a script passes in place of an answer.
func (s *session) ask(ctx context.Context, question, flags string) (string, error) {
	fmt.Fprint(s.err, question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(io.LimitReader(s.in, 1024)).ReadString('\n') // at the end of input, what there is
		answers <- answer
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(s.err)
		return "", errors.New("interrupted")
	case answer := <-answers:
		if answer == "" || terminal(s.in) == nil { // nothing has echoed the line's end
			fmt.Fprintln(s.err)
		}
		if answer == "" {
			return "", fmt.Errorf("no answer came; in a script, pass %s", flags)
		}
		return strings.TrimSpace(answer), nil
	}
}
