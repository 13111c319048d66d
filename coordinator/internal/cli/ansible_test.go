package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyKnownArgumentsLeaveARunWhole(t *testing.T) {
	for want, lines := range map[bool][]string{
		true: {"", "-vvv", "-bK -e a=1 -e@vars.yml", "--extra-vars=--check", "-e --check", "-f10 --private-key id -i inventory", "--diff"},
		false: {
			"-lHOST", "-l HOST", "--limit=HOST", "--lim HOST", "--skip-tags x", "--start-at-task x", "--step", "-vC", "-Cv", "--check", "-tx",
			"--help", "-h", "--version", "--list-hosts", "--syntax-check", "-c local", "site.yml", "-v -- site.yml", "--of-a-later-ansible",
		},
	} {
		for _, line := range lines {
			if got := leaveRunWhole(strings.Fields(line)); got != want {
				t.Errorf("%q: got %v", line, got)
			}
		}
	}
}

func TestSSHCommonArgumentsAreFound(t *testing.T) {
	for _, arguments := range [][]string{
		{"--ssh-common-args=-J gate"},
		{"-vC", "--limit", "one", "--ssh-common-args", "-J gate"},
		{"--check", "--ssh-common=-J gate"},
		{"--ssh-common-args=-4", "--ssh-extra-args=-6", "--ssh-common-args=-J gate"},
	} {
		if got := sshCommonArguments(arguments); got != "-J gate" {
			t.Errorf("%q: got %q", arguments, got)
		}
	}
}

func configOf(t *testing.T, text string) ansibleConfig {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "ansible.cfg"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("ANSIBLE_CONFIG", dir)
	config, err := loadAnsibleConfig()
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestHostKeysComeBeforeAnsiblesOwnOptions(t *testing.T) {
	const strict = "ANSIBLE_HOST_KEY_CHECKING=True ANSIBLE_SSH_ARGS=-o StrictHostKeyChecking=yes -o UserKnownHostsFile=/keys "
	check := func(text, want string) {
		t.Helper()
		if got := strings.Join(configOf(t, text).hostKeyEnvironment("/keys"), " "); got != strict+want {
			t.Errorf("%q: got %s", text, got)
		}
	}
	check("[defaults]\nhost_key_checking = False\n", defaultSSHArguments)
	check("[ssh_connection]\r\nSSH_ARGS: -o StrictHostKeyChecking=no ; for now\r\n", "-o StrictHostKeyChecking=no")
	check("[ssh_connection]\nssh_args = -C\n  # none\n  -o ProxyCommand=\"nc %h %p\"\npipelining = true\n", `-C -o ProxyCommand="nc %h %p"`)
	check("[ssh_connection]\nssh_args = \"-C -4\"\n", "-C -4")
	t.Setenv("ANSIBLE_SSH_ARGS", "-6")
	check("[ssh_connection]\nssh_args = -4\n", "-6")
}

func TestTagSettingsMakeARunPartial(t *testing.T) {
	for text, want := range map[string]bool{"": false, "[tags]\nrun = all\n": false, "[tags]\nrun = a\n": true, "[tags]\nskip = a\n": true} {
		if got := configOf(t, text).selectsTags(); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
	t.Setenv("ANSIBLE_SKIP_TAGS", "a")
	if !configOf(t, "").selectsTags() {
		t.Error("ANSIBLE_SKIP_TAGS is not noticed")
	}
}
