package cli

import (
	"io"
	"strings"

	"github.com/spf13/pflag"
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
