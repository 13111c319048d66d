package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/cli/results"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// execution is one use of "muster exec".
type execution struct {
	command                  *cobra.Command
	script, maxOutput, batch string
	shell, keepGoing         bool
	timeout                  time.Duration
}

func execCommand() *cobra.Command {
	command := &cobra.Command{Use: "exec [NODE...] -- COMMAND [ARGUMENT...]", Short: "Run a command on nodes, without SSH",
		Long: "Run a command as root on the named or selected nodes, or on all, at most once on each. No shell reads the arguments unless\n" +
			"you pass --shell. Ctrl-C ends the command on the nodes. Exits with 1 unless it has succeeded on every one.",
		Example: "  muster exec --role web -- systemctl is-active nginx\n" +
			"  muster exec --fold --shell -- 'df -h / | tail -n 1'\n" +
			"  muster exec --batch 25% --script tidy.sh -- /var/tmp"}
	e, chosen, format, flags := execution{command: command}, newChoice(command), output.Flag(command), command.Flags()
	flags.BoolVar(&e.shell, "shell", false, "join the arguments with spaces, and have /bin/sh read that")
	flags.StringVar(&e.script, "script", "", "run this `FILE` of yours as a hook is run, with the arguments after --; - is standard input")
	flags.StringVar(&e.batch, "batch", "", "run on so many nodes at a time, as in 5 or 25%, and stop after a batch with a failure (default: all)")
	flags.BoolVar(&e.keepGoing, "keep-going", false, "run every batch, whatever has failed")
	flags.DurationVar(&e.timeout, "timeout", 10*time.Minute, "end the command on a node after this long; at most 24h")
	flags.StringVar(&e.maxOutput, "max-output", "1MiB", "drop what a node writes beyond this `SIZE`; at most 64MiB")
	fold := flags.Bool("fold", false, "show each different result once, with the nodes that had it, when all have ended")
	command.MarkFlagsMutuallyExclusive("shell", "script")
	command.MarkFlagsMutuallyExclusive("fold", "output")
	command.RunE = func(command *cobra.Command, args []string) error {
		named, words, err := e.split(args)
		if err != nil {
			return err
		}
		request, err := e.request(words)
		if err != nil {
			return err
		}
		nodes, err := chosen.nodes(named)
		if err != nil {
			return err
		}
		names := namesOf(nodes)
		if command.ArgsLenAtDash() < 0 && len(words) == 1 && slices.Contains(names, words[0]) {
			return fmt.Errorf("there is nothing to run on %s: give a command after --", words[0])
		}
		view := results.Streamed(command.OutOrStdout(), command.ErrOrStderr())
		if *fold {
			view = results.Folded(command.OutOrStdout())
		} else if *format == output.JSON {
			view = results.JSON(command.OutOrStdout())
		}
		return e.run(request, results.New(names, view), names)
	}
	return command
}

// split tells the nodes from the command. Only a command of one word can do without the dashes.
func (e execution) split(args []string) (nodes, words []string, err error) {
	switch dash := e.command.ArgsLenAtDash(); {
	case dash >= 0:
		return args[:dash], args[dash:], nil
	case e.command.Flags().Changed("script"):
		return args, nil, nil
	case len(args) <= 1:
		return nil, args, nil
	}
	return nil, nil, errors.New("cannot tell the nodes from the command: put -- before the command")
}

func (e execution) request(words []string) (request wire.ExecRequest, err error) {
	request = wire.ExecRequest{Args: words, Timeout: setting.Duration(e.timeout)}
	request.MaxOutput, err = units.RAMInBytes(e.maxOutput)
	switch {
	case err != nil:
		return request, fmt.Errorf("cannot read --max-output %q: give a size such as 64KiB or 10MiB", e.maxOutput)
	case slices.ContainsFunc(words, func(word string) bool { return !utf8.ValidString(word) }):
		return request, errors.New("an argument is not UTF-8, and would not arrive as it is: make it with printf in a script")
	case e.shell && strings.TrimSpace(strings.Join(words, "")) != "":
		request.Args, request.Script = nil, []byte("#!/bin/sh\n"+strings.Join(words, " ")+"\n")
	case e.command.Flags().Changed("script"):
		request.Script, err = e.readScript()
	case len(words) > 0 && strings.ContainsAny(words[0], " \t\n") && !strings.HasPrefix(words[0], "/"):
		return request, errors.New("the program's name has a space: give each word as an argument, or pass --shell")
	}
	return request, cmp.Or(err, request.Check())
}

func (e execution) readScript() ([]byte, error) {
	script, err := readUpTo(e.command, e.script, wire.MaxCommand)
	if err == nil {
		script, err = text.Saved(script)
	}
	if err == nil && len(script) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot run the script %s: %w", e.script, err)
	}
	return script, nil
}

func (e execution) run(request wire.ExecRequest, all *results.Set, names []string) error {
	size := cluster.Amount("100%")
	if e.command.Flags().Changed("batch") {
		if err := size.UnmarshalText([]byte(e.batch)); err != nil {
			return fmt.Errorf("cannot read --batch %q: %w", e.batch, err)
		}
	}
	ctx := e.command.Context()
	for batch := range slices.Chunk(names, size.Of(len(names))) {
		err := api.Exec.Call(ctx, program.Client(e.command), api.ExecRequest{NodeNames: api.NodeNames{Nodes: batch}, ExecRequest: request}, all.Take)
		_, refused := errors.AsType[*client.Error](err)
		switch notBegun := refused || errors.Is(err, client.ErrNoDaemon); {
		case notBegun && batch[0] == names[0]:
			return err
		case notBegun:
			return all.Finish(err.Error())
		case ctx.Err() != nil:
			all.Lose(batch, "interrupted: the daemon has the node end the command, if it still runs")
			return all.Finish("interrupted")
		case err != nil:
			all.Lose(batch, err.Error()+"; the command may have run, or may be running")
			return all.Finish("an earlier batch's results were lost")
		case !all.AllWell() && !e.keepGoing:
			return all.Finish("an earlier batch has failed; --keep-going runs every batch")
		}
	}
	return all.Finish("")
}
