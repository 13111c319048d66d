package process

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/muster/muster/test/harness"
)

func TestTheNewestScheduledBackupBringsTheClusterBackAtAnotherAddress(t *testing.T) {
	key, err := age.GenerateX25519Identity()
	must(t, err)
	wrong, err := age.GenerateX25519Identity()
	must(t, err)
	f := startForTeam(t, "--backup-to", "backups", "--backup-recipient", key.Recipient().String(), "--backup-keep", "1")
	f.Write("key.txt", key.String())
	f.Write("wrong.txt", wrong.String())
	file := func(host string) string {
		return f.file("coordinator: {address: %s}\nroles: [{name: Worker, kind: worker, count: 4, ignition: {file: worker.ign}}]", host)
	}
	f.Apply(file(f.primary + ".201"))
	f.awaitMembers("demo-worker-0", 4)
	f.Eventually("a backup has the revision", func() error { return equal(strings.Contains(f.Run("events"), "backed up revision 1"), true) })
	harness.Contains(t, f.diagnose(0)["backup"].Message, "the last good one is")
	page, _, _ := strings.Cut(f.Run("page"), "#")
	harness.Contains(t, get(t, page+"metrics", ""), "\nmuster_backup_age_seconds ", "\nmuster_leader 1")
	generations, steps := f.generations(), f.stepRecords()

	f.loseState()
	// Every loopback address is this machine's, so the daemon would keep the old one open too.
	silent, err := net.Listen("tcp", f.primary+".201:7847")
	must(t, err)
	defer silent.Close()
	moved := f.primary + ".202"
	f.Refuses([]string{"restore", "backups"}, "it is encrypted: pass --identity")
	f.Refuses([]string{"restore", "backups", "--identity", "wrong.txt"}, "encrypted for another key")
	if _, err := os.Stat(filepath.Join(f.StateDir, "muster.db")); err == nil {
		t.Fatal("a refused restore has left a store")
	}
	f.Run("restore", "backups", "--identity", "key.txt", "--address", moved)
	f.Serve()
	astray := f.TryProgram("", harness.Agent, "redirect", moved+":7848", "--timeout", "1s", "--root", f.path("demo-worker-0"))
	harness.Contains(t, astray.Stderr, "cannot reach the coordinator at "+moved+":7848")
	redirect := f.TryProgram("", harness.Agent, "redirect", moved+":7847", "--root", f.path("demo-worker-0"))
	harness.Contains(t, redirect.Stdout, "is open, at "+moved)
	f.awaitUplinks(generations)
	f.Write("cluster.yaml", file(moved))
	f.PlanIsEmpty()
	f.Run("apply", "-f", "cluster.yaml")
	must(t, equal(f.stepRecords(), steps))
	must(t, equal(f.diagnose(0)["port"].Result, "ok"))
	if events := f.Run("events"); strings.Contains(events, "changing demo") {
		t.Errorf("a node has had a turn:\n%s", events)
	}

	harness.Contains(t, f.Run("backup", "by-hand.age", "--recipient", key.Recipient().String()), "It is encrypted.")
	f.Refuses([]string{"backup", "by-hand.age", "--recipient", key.Recipient().String()}, "it exists and is encrypted")
	f.Run("restore", "by-hand.age", "--identity", "key.txt", "--state-dir", "elsewhere")
	f.Refuses([]string{"backup", "forgot.age"}, "would not be encrypted")
	f.Refuses([]string{"serve", "--backup-to", "swift:/typo", "--backup-recipient", key.Recipient().String()}, "give a directory, or swift://")
	f.Refuses([]string{"serve", "--backup-to", "backups"}, "always encrypted")
	f.Refuses([]string{"serve", "--backup-every", "1h"}, "does nothing without --backup-to")
}
