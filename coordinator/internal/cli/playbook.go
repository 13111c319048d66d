package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"github.com/muster/muster/coordinator/internal/dirlock"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/listing"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/profile/openshift"
)

const knownHostsName = "known_hosts"

// scaleUpHints name what a scale-up needs and the playbooks do not arrange.
var scaleUpHints = map[openshift.Playbook]string{
	openshift.MasterScaleUp: "\nIf the first master or etcd host was replaced, " +
		"the oldest one that is left needs its CA files, from a backup.",
	openshift.EtcdScaleUp: "\netcd refuses a host that it lists already, from an earlier server or attempt: " +
		"use etcdctl member remove first.",
}

// playbookRunner is one use of "muster playbook".
type playbookRunner struct {
	command                *cobra.Command
	dir, executable, style string
	paths                  map[openshift.Playbook]*string
	dryRun                 bool
	// extra are for ansible-playbook.
	extra  []string
	config ansibleConfig
	// inherited has the lock, where that is a file, so that an Ansible which outlives this command still holds it.
	inherited []*os.File
}

func (p *playbookRunner) path(run api.Run) string {
	path := *p.paths[openshift.Playbook(run.Playbook)]
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.dir, path)
}

// whole reports whether a run that succeeds has installed its hosts.
func (p *playbookRunner) whole() bool { return leaveRunWhole(p.extra) && !p.config.selectsTags() }

func playbookCommand() *cobra.Command {
	command := &cobra.Command{Use: "playbook [-- ARGUMENTS FOR ANSIBLE-PLAYBOOK]", Short: "Install OpenShift, or scale it up to the new nodes",
		Long: "Run openshift-ansible as you: the prerequisites, and then the install playbook if no node is installed,\n" +
			"or else the master, the node and the etcd scale-up playbook for what is new. A host stays new until its\n" +
			"playbook has succeeded, so an interrupted run can be repeated. After a run with an argument that may leave\n" +
			"out hosts or tasks, such as --limit, every host stays new."}
	p := playbookRunner{command: command, paths: map[openshift.Playbook]*string{}}
	flags := command.Flags()
	flags.StringVar(&p.dir, "dir", "/usr/share/ansible/openshift-ansible/playbooks", "where the playbooks are")
	for playbook, path := range map[openshift.Playbook]string{
		openshift.Prerequisites: "prerequisites.yml",
		openshift.Install:       "deploy_cluster.yml",
		openshift.MasterScaleUp: "openshift-master/scaleup.yml",
		openshift.NodeScaleUp:   "openshift-node/scaleup.yml",
		openshift.EtcdScaleUp:   "openshift-etcd/scaleup.yml",
	} {
		p.paths[playbook] = flags.String(string(playbook), path, "that playbook's path, from --dir")
	}
	flags.StringVar(&p.executable, "ansible-playbook", "ansible-playbook", "the program")
	flags.BoolVar(&p.dryRun, "dry-run", false, "say what would run, and change nothing")
	listing.StyleFlag(command, &p.style)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) > 0 && command.ArgsLenAtDash() != 0 {
			return fmt.Errorf("muster picks the playbooks itself: put %q after -- if it is for ansible-playbook", args[0])
		}
		config, err := loadAnsibleConfig()
		if err != nil {
			return err
		}
		p.extra, p.config = args, config
		return p.runAll()
	}
	return command
}

func (p *playbookRunner) runAll() error {
	work, err := os.MkdirTemp("", "muster-playbook-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	q := api.PlaybookQuery{InventoryOptions: api.InventoryOptions{Style: p.style, KnownHosts: filepath.Join(work, knownHostsName)}}
	// The inventory's ansible_ssh_common_args would hide these, so it takes them in.
	q.SSHArguments = cmp.Or(sshCommonArguments(p.extra), p.config.sshCommonArguments())
	todo, err := program.Call(p.command, api.Playbooks, q)
	if err != nil {
		return err
	} else if len(todo.Runs) == 0 {
		return printf(p.command, "There is nothing to do: no master, worker or etcd host is new.\n")
	}
	for _, run := range todo.Runs {
		if p.dryRun {
			fmt.Fprintln(p.command.OutOrStdout(), p.describe(run))
		} else if _, err := os.Stat(p.path(run)); err != nil {
			return fmt.Errorf("cannot find the %s playbook (%w): pass --dir or --%[1]s", run.Playbook, err)
		}
	}
	if p.dryRun {
		return nil
	}

	if !p.whole() {
		p.command.PrintErrln("warning: these arguments or Ansible's tag settings may leave out tasks, so the hosts will stay new")
	}
	unlock, err := p.lock()
	if err != nil {
		return err
	}
	defer unlock()
	q.Begin = true
	todo, err = program.Call(p.command, api.Playbooks, q)
	if err == nil {
		err = os.WriteFile(q.KnownHosts, todo.KnownHosts, 0o600)
	}
	for _, run := range todo.Runs {
		if err == nil {
			err = p.run(run, work)
		}
	}
	return err
}

// lock keeps every other muster playbook from running, until unlock is called.
func (p *playbookRunner) lock() (unlock func(), err error) {
	if program.ContextFile(p.command) == "" {
		file, err := dirlock.Playbooks(program.StateDir(p.command))
		// The daemon's group may pass through the directory, and not open it.
		if !errors.Is(err, fs.ErrPermission) {
			p.inherited = []*os.File{file}
			return func() { file.Close() }, err
		}
	}
	ctx, unlock := context.WithCancel(context.WithoutCancel(p.command.Context()))
	outcome := make(chan error, 2)
	go func() {
		err := api.LockPlaybooks.Call(ctx, program.Client(p.command), api.None{}, func(api.None) error {
			outcome <- nil
			return nil
		})
		outcome <- cmp.Or(err, errors.New("the daemon has not taken the lock on the playbooks"))
	}()
	if err := <-outcome; err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (p *playbookRunner) describe(run api.Run) string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s, for %s", run.Playbook, p.path(run), api.ListInstalls(run.Installs)), ", for ")
}

func (p *playbookRunner) run(run api.Run, work string) error {
	ctx := p.command.Context()
	inventoryPath := filepath.Join(work, "inventory.yml")
	if err := os.WriteFile(inventoryPath, run.Inventory, 0o600); err != nil {
		return err
	}
	p.command.PrintErrln("Running", p.describe(run))
	ansible := exec.CommandContext(ctx, p.executable, slices.Concat([]string{"--inventory", inventoryPath}, p.extra, []string{p.path(run)})...)
	ansible.Env = append(os.Environ(), p.config.hostKeyEnvironment(filepath.Join(work, knownHostsName))...)
	ansible.Stdin, ansible.Stdout, ansible.Stderr = p.command.InOrStdin(), p.command.OutOrStdout(), p.command.ErrOrStderr()
	ansible.ExtraFiles = p.inherited
	ansible.Cancel = func() error { return ansible.Process.Signal(os.Interrupt) }
	ansible.WaitDelay = 30 * time.Second
	if err := ansible.Run(); err != nil {
		return fmt.Errorf("the %s playbook did not succeed (%w): its hosts stay new, so run muster playbook again%s",
			run.Playbook, err, scaleUpHints[openshift.Playbook(run.Playbook)])
	}
	if len(run.Installs) == 0 {
		return nil
	} else if !p.whole() {
		p.command.PrintErrln("That was not a whole run, so its hosts stay new.")
		return nil
	}
	if _, err := api.Installed.Call(context.WithoutCancel(ctx), program.Client(p.command), run.Installs); err != nil {
		return fmt.Errorf("the %s playbook succeeded, but that is not recorded, so muster playbook would run it again: %w", run.Playbook, err)
	}
	return nil
}
