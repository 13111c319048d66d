package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/wire"
)

var (
	taken  = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	volume = plan.Key{Kind: "volume", Name: "a"}
	agent  = "agents/" + strings.Repeat("ab", 32)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample returns a backup taken in mid-plan, whose store has these values written over its own.
func sample(t *testing.T, meta map[string]string) []byte {
	dir := t.TempDir()
	path := filepath.Join(dir, store.FileName)
	must(t, errors.Join(os.Mkdir(filepath.Join(dir, "agents"), 0o700), os.WriteFile(filepath.Join(dir, agent), []byte("program"), 0o700),
		os.WriteFile(filepath.Join(dir, "releases.json"), []byte("{}"), 0o600)))
	db, _, err := store.Open(path)
	must(t, err)
	must(t, errors.Join(db.Write(store.Contents{Secrets: &pki.Secrets{ClusterID: "id"}, Desired: &desired.State{Agent: &wire.Agent{Version: "old"}},
		Resources: map[plan.Key]string{volume: "id"},
		Work:      &store.Work{Pending: true, Deletions: []string{"x"}, Orders: map[string]rollout.Order{"a": {Action: rollout.Remove}}},
		Nodes: []roster.Record{{Name: "a", Generation: 2, Rollout: roster.Rollout{Turn: rollout.Turn{Stage: rollout.Drain}},
			PerGeneration: roster.PerGeneration{Agent: &wire.Agent{}}}}}), db.Close()))

	raw, err := bolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, errors.Join(raw.Update(func(tx *bolt.Tx) error {
		for key, value := range meta {
			must(t, tx.Bucket([]byte("meta")).Put([]byte(key), []byte(value)))
		}
		return nil
	}), raw.Close()))
	snapshot, err := os.ReadFile(path)
	must(t, err)
	var file bytes.Buffer
	must(t, Write(&file, Manifest{Muster: "9.9", Taken: taken, ClusterID: "id"}, snapshot, dir))
	return file.Bytes()
}

func sound(t *testing.T) []byte { return sample(t, nil) }

// repack rewrites each file of a backup, and leaves gzip's own checksum right.
func repack(t *testing.T, file []byte, change func(name, data string) (string, string)) []byte {
	unpacked, err := gzip.NewReader(bytes.NewReader(file))
	must(t, err)
	var out bytes.Buffer
	packed := gzip.NewWriter(&out)
	from, to := tar.NewReader(unpacked), tar.NewWriter(packed)
	for header, err := from.Next(); err == nil; header, err = from.Next() {
		data, err := io.ReadAll(from)
		must(t, err)
		if name, changed := change(header.Name, string(data)); name != "" {
			must(t, to.WriteHeader(&tar.Header{Name: name, Size: int64(len(changed))}))
			_, err = io.WriteString(to, changed)
			must(t, err)
		}
	}
	must(t, errors.Join(to.Close(), packed.Close()))
	return out.Bytes()
}

func tree(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // empty for a directory
		files[path] = string(data)
		return err
	}))
	return files
}

func TestRestoreKeepsAllButTheWorkUnderWay(t *testing.T) {
	parent := t.TempDir()
	owner := os.Geteuid()
	if owner == 0 {
		owner = 4321
		must(t, os.Chown(parent, owner, owner))
	}
	dir, now := filepath.Join(parent, "muster", "new"), taken.Add(time.Hour)
	_, err := Restore(bytes.NewReader(sound(t)), Request{StateDir: dir, User: "ann", Now: now})
	must(t, err)
	files := tree(t, parent)
	if delete(files, parent); len(files) != 6 || files[filepath.Join(dir, agent)] != "program" {
		t.Errorf("got %d files, and the agent %q", len(files), files[filepath.Join(dir, agent)])
	}
	for path := range files {
		info, err := os.Stat(path)
		must(t, err)
		if uid := info.Sys().(*syscall.Stat_t).Uid; int(uid) != owner || info.Mode()&0o077 != 0 {
			t.Errorf("%s has owner %d and mode %s", path, uid, info.Mode())
		}
	}

	db, stored, err := store.Open(filepath.Join(dir, store.FileName))
	must(t, err)
	log, err := db.Events()
	must(t, errors.Join(err, db.Close()))
	if w := stored.Work; w.Pending || len(w.Deletions)+len(w.Orders) > 0 || stored.Nodes[0].Turn.Open() {
		t.Errorf("work is left: %+v, %+v", w, stored.Nodes[0])
	}
	if stored.Desired.Agent != nil || stored.Nodes[0].Agent != nil {
		t.Error("an apply would take nodes back to the backup's agent")
	}
	if r := stored.Restore; !r.Unconfirmed || r.Floor != uint64(now.Unix()) || len(r.Interrupted) != 1 || len(log) != 1 || log[0].User != "ann" {
		t.Errorf("got %+v and %+v", r, log)
	}
	if stored.Resources[volume] != "id" {
		t.Error("what a restore does not rewrite was lost")
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	good := sound(t)
	replace := func(old, with string) []byte {
		return repack(t, good, func(name, data string) (string, string) {
			return strings.Replace(name, old, with, 1), strings.Replace(data, old, with, 1)
		})
	}
	flipped := bytes.Clone(good)
	flipped[len(flipped)-6] ^= 1
	for name, test := range map[string]struct {
		file  []byte
		early time.Duration
		says  string
	}{
		"empty":               {says: "not a muster backup"},
		"text":                {file: []byte("name: demo\n"), says: "not a muster backup"},
		"half":                {file: good[:len(good)/2], says: "cut short"},
		"all but a byte":      {file: good[:len(good)-1], says: "cut short"},
		"no checksums":        {file: replace(sumsName, ""), says: "cut short"},
		"a flipped bit":       {file: flipped, says: "damaged"},
		"a changed agent":     {file: replace("program", "another"), says: "a checksum does not match"},
		"a changed manifest":  {file: replace("2030", "2029"), says: "a checksum does not match"},
		"a stray file":        {file: replace("releases.json", "notes/todo"), says: "does not belong"},
		"a newer backup":      {file: replace(`"format":1`, `"format":2`), says: "use muster 9.9 or newer"},
		"a newer store":       {file: sample(t, map[string]string{"format": "99"}), says: `the store in it: it has format "99"`},
		"a damaged store":     {file: sample(t, map[string]string{"work": "{}"}), says: "the store in it: it is damaged"},
		"a clock that is off": {file: good, early: time.Hour, says: "set the clock"},
	} {
		t.Run(name, func(t *testing.T) {
			parent := t.TempDir()
			must(t, os.WriteFile(filepath.Join(parent, store.FileName), []byte("earlier"), 0o600))
			before := tree(t, parent)
			for _, dir := range []string{parent, filepath.Join(parent, "a", "b")} {
				_, err := Restore(bytes.NewReader(test.file), Request{StateDir: dir, Replace: true, Now: taken.Add(-test.early)})
				if err == nil || !strings.Contains(err.Error(), test.says) || !maps.Equal(before, tree(t, parent)) {
					t.Errorf("got %v, and %v", err, tree(t, parent))
				}
			}
		})
	}
}

func TestAStoreIsReplacedOnlyOnRequestAndKept(t *testing.T) {
	request := Request{StateDir: t.TempDir(), Now: taken}
	path := filepath.Join(request.StateDir, store.FileName)
	must(t, os.WriteFile(path, []byte("damaged"), 0o600))
	if _, err := Restore(bytes.NewReader(sound(t)), request); err == nil || !strings.Contains(err.Error(), "--replace-store") {
		t.Fatalf("got %v", err)
	}
	request.Replace = true
	done, err := Restore(bytes.NewReader(sound(t)), request)
	must(t, err)
	if kept := tree(t, request.StateDir)[done.SetAside[0]]; kept != "damaged" {
		t.Errorf("set aside %q", kept)
	}
	db, _, err := store.Open(path)
	must(t, err)
	defer db.Close()
	if _, err := Restore(bytes.NewReader(sound(t)), request); err == nil || !strings.Contains(err.Error(), "a daemon is running") {
		t.Errorf("got %v", err)
	}
}

func TestSaveReplacesOnlyABackupWithAWholeOne(t *testing.T) {
	dir, good := t.TempDir(), sound(t)
	path, other := filepath.Join(dir, "backup"), filepath.Join(dir, "cluster.yaml")
	must(t, errors.Join(os.WriteFile(path, sound(t), 0o644), os.WriteFile(other, []byte("name: demo"), 0o644)))
	before := tree(t, dir)
	for to, file := range map[string][]byte{path: good[:len(good)-1], other: good, dir: good} {
		if _, err := Save(to, nil, func() ([]byte, error) { return file, nil }); err == nil || !maps.Equal(before, tree(t, dir)) {
			t.Errorf("%s: got %v", to, err)
		}
	}
	_, err := Save(path, nil, func() ([]byte, error) { return good, nil })
	must(t, err)
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 || tree(t, dir)[path] != string(good) {
		t.Errorf("got %v, %v", info, err)
	}
}
