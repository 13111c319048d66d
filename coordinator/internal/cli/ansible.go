package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	"gopkg.in/ini.v1"

	"github.com/muster/muster/coordinator/internal/inventory"
)

const sshCommonFlag = "ssh-common-args"

// The options of ansible-playbook that leave every task to run on every host, each with its short form.
// Any other may not, and Ansible takes abbreviations, so there can be no list of those that do harm.
var (
	wholeRunSwitches = map[string]string{
		"verbose": "v", "diff": "D", "become": "b", "ask-pass": "k", "ask-become-pass": "K", "ask-vault-password": "J",
		"ask-vault-pass": "", "flush-cache": "", "force-handlers": "",
	}
	wholeRunOptions = map[string]string{
		"extra-vars": "e", "inventory": "i", "forks": "f", "user": "u", "timeout": "T", "module-path": "M",
		"inventory-file": "", "private-key": "", "key-file": "", "become-method": "", "become-user": "",
		sshCommonFlag: "", "ssh-extra-args": "", "scp-extra-args": "", "sftp-extra-args": "",
		"vault-id": "", "vault-password-file": "", "vault-pass-file": "", "become-password-file": "", "become-pass-file": "",
		"connection-password-file": "", "conn-pass-file": "",
	}
)

func wholeRunFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("ansible-playbook", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for name, short := range wholeRunSwitches {
		flags.CountP(name, short, "")
	}
	for name, short := range wholeRunOptions {
		flags.StringP(name, short, "", "")
	}
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		// This flag must be found however Ansible lets it be abbreviated, or the inventory would hide it.
		if strings.HasPrefix(name, "ssh-c") && strings.HasPrefix(sshCommonFlag, name) {
			return sshCommonFlag
		}
		return pflag.NormalizedName(name)
	})
	return flags
}

// leaveRunWhole reports whether ansible-playbook, given these arguments, succeeds only by installing every host.
func leaveRunWhole(arguments []string) bool {
	flags := wholeRunFlags()
	return flags.Parse(arguments) == nil && flags.NArg() == 0
}

// sshCommonArguments returns the value of --ssh-common-args among the arguments of ansible-playbook.
func sshCommonArguments(arguments []string) string {
	flags := wholeRunFlags()
	flags.ParseErrorsAllowlist.UnknownFlags = true
	_ = flags.Parse(arguments) // Ansible itself reports what is wrong with them.
	return flags.Lookup(sshCommonFlag).Value.String()
}

// defaultSSHArguments is Ansible's own value of ssh_args.
const defaultSSHArguments = "-C -o ControlMaster=auto -o ControlPersist=60s"

// ansibleConfig is the ansible.cfg that ansible-playbook will read, under the environment, which wins over it.
type ansibleConfig struct{ file *ini.File }

func loadAnsibleConfig() (ansibleConfig, error) {
	for _, path := range ansibleConfigPaths() {
		data, err := os.ReadFile(path)
		if err != nil {
			continue // Ansible too takes the first that it can read.
		}
		// These options give the rules of Python's configparser, as Ansible sets it up.
		file, err := ini.LoadSources(ini.LoadOptions{
			InsensitiveKeys: true, AllowPythonMultilineValues: true, PreserveSurroundedQuote: true,
			IgnoreContinuation: true, IgnoreInlineComment: true,
		}, data)
		if err != nil {
			return ansibleConfig{}, fmt.Errorf("cannot read Ansible's settings in %s: %w", path, err)
		}
		return ansibleConfig{file}, nil
	}
	return ansibleConfig{ini.Empty()}, nil
}

// ansibleConfigPaths returns the places where Ansible looks, in its order.
func ansibleConfigPaths() []string {
	const name = "ansible.cfg"
	home, _ := os.UserHomeDir() // Without one, those paths name no file.
	named := os.ExpandEnv(os.Getenv("ANSIBLE_CONFIG"))
	if rest, inHome := strings.CutPrefix(named, "~/"); inHome {
		named = filepath.Join(home, rest)
	}
	var paths []string
	if named != "" {
		paths = append(paths, named, filepath.Join(named, name))
	}
	// Ansible trusts no directory that everyone may write to.
	if here, err := os.Stat("."); err == nil && here.Mode().Perm()&0o002 == 0 {
		paths = append(paths, name)
	}
	return append(paths, filepath.Join(home, "."+name), "/etc/ansible/"+name)
}

func (c ansibleConfig) setting(variable, section, key, fallback string) string {
	if value, isSet := os.LookupEnv(variable); isSet {
		return value
	}
	if !c.file.Section(section).HasKey(key) {
		return fallback
	}
	var lines []string
	for line := range strings.Lines(c.file.Section(section).Key(key).Value()) {
		line, _, _ = strings.Cut(line, " ;")
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, ";") {
			lines = append(lines, line)
		}
	}
	value := strings.TrimSpace(strings.Join(lines, " "))
	for _, quote := range []string{`"`, `'`} {
		if len(value) > 1 && strings.HasPrefix(value, quote) && strings.HasSuffix(value, quote) {
			return value[1 : len(value)-1]
		}
	}
	return value
}

// selectsTags reports whether the settings have Ansible pass over some tasks.
func (c ansibleConfig) selectsTags() bool {
	run := c.setting("ANSIBLE_RUN_TAGS", "tags", "run", "")
	return (run != "" && run != "all") || c.setting("ANSIBLE_SKIP_TAGS", "tags", "skip", "") != ""
}

func (c ansibleConfig) sshCommonArguments() string {
	return c.setting("ANSIBLE_SSH_COMMON_ARGS", "ssh_connection", "ssh_common_args", "")
}

// hostKeyEnvironment has Ansible accept only the host keys in a file. The inventory alone cannot: ssh_args comes before
// its options, and up to Ansible 2.10 so does the option that host_key_checking = False adds.
func (c ansibleConfig) hostKeyEnvironment(knownHosts string) []string {
	own := c.setting("ANSIBLE_SSH_ARGS", "ssh_connection", "ssh_args", defaultSSHArguments)
	return []string{"ANSIBLE_HOST_KEY_CHECKING=True", "ANSIBLE_SSH_ARGS=" + inventory.HostKeyOptions(knownHosts) + " " + own}
}
