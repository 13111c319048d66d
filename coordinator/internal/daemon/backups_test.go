package daemon

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"filippo.io/age"

	"github.com/muster/muster/coordinator/internal/backup"
	"github.com/muster/muster/coordinator/internal/backup/vault"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/manager/backups"
)

func TestWhenABackupIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key, err := age.GenerateX25519Identity()
		must(t, err)
		dir := filepath.Join(t.TempDir(), "backups")
		place, err := vault.At(dir, "")
		must(t, err)
		r := emptyRig(t, nil)
		var newest vault.Entry
		look := func(after string, wantNew bool) {
			t.Helper()
			r.Backups.Schedule = backups.Schedule{Vault: place, Recipients: backup.Recipients{key.Recipient()}, Every: time.Hour, Keep: vault.Retention{Last: 3}}
			r.ensure("back up")
			last, _ := vault.Newest(t.Context(), place)
			if (last != newest) != wantNew {
				t.Errorf("after %s, a new backup: %t", after, last != newest)
			}
			newest = last
		}
		look("the first start", false)
		if seconds, _ := r.Backups.Age(); !math.IsInf(seconds, 1) {
			t.Errorf("with no backup, its age is %v", seconds)
		}
		r.do(r.file(workers(1)))
		look("an approval", true)
		look("nothing", false)
		r.run()
		look("its node is ready", true)
		r.restart()
		look("a restart", false)
		addAlice(r)
		look("a new credential", true)
		time.Sleep(59 * time.Minute)
		look("59 minutes", false)
		if seconds, _ := r.Backups.Age(); math.Round(seconds/60) != 59 {
			t.Errorf("its age is %v s", seconds)
		}
		time.Sleep(2 * time.Minute)
		look("an hour", true)
		if entries, err := vault.List(t.Context(), place); len(entries) != 3 {
			t.Errorf("%d are kept (%v)", len(entries), err)
		}

		time.Sleep(2 * time.Hour)
		must(t, errors.Join(os.Rename(dir, dir+".away"), os.WriteFile(dir, nil, 0o600)))
		_, err = r.Backups.Ensure(t.Context())
		if check := r.Backups.Examine(); err == nil || check.Result != doctor.Fail || !strings.Contains(check.Message, "the last good one is 2h0m0s old") {
			t.Errorf("with a file in the directory's place: %v, and %+v", err, check)
		}
		must(t, errors.Join(os.Remove(dir), os.Rename(dir+".away", dir)))

		look("the directory is back", true)
		key, err = age.GenerateX25519Identity()
		must(t, err)
		look("a new recipient", true)

		newest.Taken = newest.Taken.AddDate(0, 1, 0)
		must(t, place.Put(t.Context(), newest.Name(), nil))
		r.restart()
		look("the clock was a month ahead", true)
		time.Sleep(61 * time.Minute)
		look("another hour", true)

		r.restoreFrom(r.backUp())
		look("a restore", false)
		must(t, r.approve(r.planAtOnce(r.file(workers(1)))))
		look("its apply", true)
		time.Sleep(time.Second) // for the timers that gather news
	})
}
