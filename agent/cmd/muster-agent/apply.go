package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/agent/internal/ignition/fetch"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/openshift"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// applier is one run of "muster-agent apply".
type applier struct {
	root, caFile string
	dryRun       bool
	ignore       []string
	timeout      time.Duration
	out, log     io.Writer
}

func applyCommand() *cobra.Command {
	var a applier
	command := &cobra.Command{
		Use:   "apply [flags] FILE-OR-URL",
		Short: "Apply an Ignition config to this host, or to a directory",
		Long: "Apply an Ignition config to this host, and enable and start its units. Everything is fetched and checked\n" +
			"before the first write, and a second run changes and restarts nothing.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			// An unset shell variable must not turn a trial into the real thing.
			if command.Flags().Changed("root") && a.root == "" {
				return errors.New("cannot use an empty --root: name a directory")
			}
			if a.timeout <= 0 {
				return errors.New("cannot use that --timeout: it must be above 0")
			}
			a.out, a.log = command.OutOrStdout(), command.ErrOrStderr()
			ctx, cancel := context.WithTimeoutCause(command.Context(), a.timeout, fmt.Errorf("the --timeout of %s has passed", a.timeout))
			defer cancel()
			return a.run(ctx, args[0])
		},
	}
	flags := command.Flags()
	flags.StringVar(&a.root, "root", "", "write below `DIR`, enable units by symbolic link, and start nothing")
	flags.BoolVar(&a.dryRun, "dry-run", false, "show the differences, and change nothing")
	flags.StringSliceVar(&a.ignore, "ignore", nil, "pass over a `SECTION`: disks, raid, luks, filesystems or kernelArguments")
	flags.StringVar(&a.caFile, "ca", "", "also trust the certificate authorities in this PEM `FILE`")
	flags.DurationVar(&a.timeout, "timeout", 10*time.Minute, "give up after this long")
	return command
}

// rooted is this machine, with every path taken below a directory.
type rooted struct {
	host.Host
	root string
}

func (r rooted) Root() string { return r.root }

func (a *applier) run(ctx context.Context, from string) error {
	if a.root == "" && !a.dryRun && os.Geteuid() != 0 {
		return errors.New("cannot apply a config to this host without root; to try one, use --dry-run or --root DIR")
	}
	bundle, err := a.load(ctx, from)
	if err != nil {
		return err
	}
	machine := host.NewLocal(wire.Machine)
	if a.root != "" {
		root, err := filepath.Abs(a.root)
		if err == nil && !a.dryRun {
			err = os.MkdirAll(root, 0o755)
		}
		if err != nil {
			return fmt.Errorf("cannot make the root: %w", err)
		}
		machine = rooted{machine, root}
	} else if !a.dryRun && len(bundle.Config.Systemd.Units) > 0 {
		systemd, err := machine.Systemd(ctx)
		if err != nil {
			return fmt.Errorf("%w; where no systemd runs, use --root / to enable units by link", err)
		}
		systemd.Close()
	}

	// A dry run shows the links that systemd would make.
	options := ignition.Options{Host: machine, DryRun: a.dryRun, LinkUnits: a.root != "" || a.dryRun, Shared: openshift.KubeletEnv}
	result, err := ignition.Apply(ctx, bundle, options)
	if err != nil {
		return err
	}
	for _, change := range result.Changes {
		fmt.Fprintln(a.out, change)
	}
	for _, note := range result.Notes {
		fmt.Fprintln(a.log, "note:", note)
	}
	switch count := text.Count(len(result.Changes), "change"); {
	case len(result.Changes) == 0:
		fmt.Fprintln(a.out, "No changes.")
	case a.dryRun:
		fmt.Fprintf(a.out, "Would make %s.\n", count)
	default:
		fmt.Fprintf(a.out, "Made %s.\n", count)
	}
	if a.root != "" || a.dryRun {
		return nil
	}
	return a.activate(ctx, machine, result.Units)
}

// load tries again after what Ignition would: a failed connection, a broken answer or a server error.
func (a *applier) load(ctx context.Context, from string) (*fetch.Bundle, error) {
	source, options, prefix := fetch.Source{URL: from}, fetch.Options{Ignore: a.ignore}, "cannot get the config from "
	var err error
	if a.caFile != "" {
		options.CA, err = readInput(a.caFile)
		if err != nil {
			return nil, err
		}
	}
	if !strings.Contains(from, "://") && !strings.HasPrefix(from, "data:") {
		source, prefix = fetch.Source{}, from+": "
		source.Data, err = readInput(from)
		if err != nil {
			return nil, err
		}
	}
	backoff := retry.Backoff{First: 50 * time.Millisecond, Max: 5 * time.Second}
	var last error
	for {
		bundle, err := fetch.Load(ctx, source, options)
		switch {
		case err == nil:
			return bundle, nil
		case !fetch.Temporary(err):
			return nil, fmt.Errorf("%s%w", prefix, err)
		case last == nil || ctx.Err() == nil && err.Error() != last.Error():
			last = err
			fmt.Fprintln(a.log, "waiting for", err)
		}
		if err := backoff.Wait(ctx); err != nil {
			return nil, fmt.Errorf("%s%w (%w)", prefix, last, err)
		}
	}
}

func readInput(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the file: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, ignconfig.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the file: %w", err)
	} else if len(data) > ignconfig.MaxSize {
		return nil, fmt.Errorf("cannot read %s: %w", name, ignconfig.ErrTooLarge)
	}
	return data, nil
}

func (a *applier) activate(ctx context.Context, machine host.Host, list []step.Unit) error {
	reports, err := units.Activate(ctx, machine, list, a.log)
	if err != nil {
		return err
	}
	var failed []string
	for _, report := range reports {
		fmt.Fprintf(a.out, "%s: %s\n", report.Name, report.State)
		if report.Failed {
			failed = append(failed, report.Name)
			for _, line := range report.Journal {
				fmt.Fprintf(a.log, "  %s\n", text.Line(line, 300))
			}
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("cannot start %s; the rest of the config is applied", strings.Join(failed, ", "))
	}
	return nil
}
