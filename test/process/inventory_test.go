package process

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestTheScriptIsTheInventoryCommand(t *testing.T) {
	f := start(t)
	f.Apply(f.openshift(1, 1, 1))
	for status, args := range [][]string{{"--list"}, {"--host", "nobody"}} {
		script := f.Command(t.Context(), args...)
		script.Path = harness.Inventory
		if got, want := harness.Capture(script), f.Try(append([]string{"inventory"}, args...)...); got != want || got.Code != status {
			t.Errorf("%s: got %+v, want %+v with status %d", args, got, want, status)
		}
	}
}

func TestAnInventoryWithASecretIsPrivate(t *testing.T) {
	f := start(t)
	f.Write("password", "sesame\n")
	f.Apply(f.file(`secrets: {db: {file: password}}
inventory: {style: plain}
roles: [{name: db, kind: master, count: 1, inventory: {vars: {password: 'open {{ secret "db" }}'}}}]`))
	for _, args := range [][]string{{"--list"}, {"--format", "ini"}, {"--format", "yaml", "--style", "launcher"}} {
		out, err := os.Create(filepath.Join(t.TempDir(), "inventory"))
		must(t, err)
		must(t, out.Chmod(0o644))
		command := f.Command(t.Context(), args...)
		command.Path, command.Stdout = harness.Inventory, out
		must(t, errors.Join(command.Run(), out.Close()))
		info, err := os.Stat(out.Name())
		must(t, err)
		must(t, equal(info.Mode().String(), "-rw-------"))
		written, err := os.ReadFile(out.Name())
		must(t, err)
		harness.Contains(t, string(written), "open sesame")
	}
	harness.Contains(t, f.Run("inventory"), "muster_role")

	roleFile := filepath.Join(f.Dir, "db_openshift_master.yml")
	must(t, errors.Join(os.WriteFile(roleFile, nil, 0o600), os.Chmod(roleFile, 0o644)))
	f.Run("inventory", "--write", ".")
	info, err := os.Stat(roleFile)
	must(t, err)
	must(t, equal(info.Mode().String(), "-rw-------"))

	f.Refuses([]string{"playbook", "--style", "plain"}, "pass --style tripleo")
	f.Write("ansible", "#!/bin/sh\ncat \"$2\"\n")
	must(t, os.Chmod(filepath.Join(f.Dir, "ansible"), 0o700))
	ran := f.Run("playbook", "--ansible-playbook", "./ansible", "--dir", ".", "--prerequisites", "ansible", "--install", "ansible")
	harness.Contains(t, ran, "OSEv3", `password: !unsafe "open sesame"`)
}
