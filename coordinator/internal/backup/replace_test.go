package backup

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/store"
)

// backupOf returns a backup of a store with this cluster id.
func backupOf(t *testing.T, clusterID string, m Manifest) []byte {
	dir := t.TempDir()
	must(t, errors.Join(os.Mkdir(filepath.Join(dir, "agents"), 0o700), os.WriteFile(filepath.Join(dir, "releases.json"), nil, 0o600)))
	db, _, err := store.Open(filepath.Join(dir, store.FileName))
	must(t, err)
	defer db.Close()
	must(t, db.Write(store.Contents{Secrets: &pki.Secrets{ClusterID: clusterID}}))
	snapshot, _, err := db.Snapshot()
	must(t, err)
	var file bytes.Buffer
	must(t, Write(&file, m, snapshot, dir))
	return file.Bytes()
}

func TestOnlyALaterStateOfTheSameClusterReplacesABackup(t *testing.T) {
	for release, idInManifest := range map[string]string{"this release": "a", "the first release": ""} {
		earlier := backupOf(t, "a", Manifest{ClusterID: idInManifest, Cluster: "demo", Revision: 5})
		for next, says := range map[Manifest]string{
			{ClusterID: "a", Cluster: "demo", Revision: 5}: "",
			{ClusterID: "a", Cluster: "demo", Revision: 6}: "",
			{ClusterID: "b"}: "another state directory's keys",
			{ClusterID: "b", Cluster: "demo", Revision: 9}:  "another state directory's keys",
			{ClusterID: "a", Revision: 6}:                   "no longer holds",
			{ClusterID: "a", Cluster: "other", Revision: 7}: "no longer holds",
			{ClusterID: "a", Cluster: "demo", Revision: 4}:  "a later revision",
		} {
			dir := t.TempDir()
			path := filepath.Join(dir, "nightly.tgz")
			must(t, os.WriteFile(path, earlier, 0o600))
			want, file := tree(t, dir), backupOf(t, next.ClusterID, next)
			_, err := Save(path, nil, func() ([]byte, error) { return file, nil })
			if says == "" {
				want[path] = string(file)
			}
			if (err == nil) != (says == "") || (err != nil && !strings.Contains(err.Error(), says)) {
				t.Errorf("%+v over a backup of %s: got %v, want %q", next, release, err, says)
			}
			if !maps.Equal(want, tree(t, dir)) {
				t.Errorf("%+v over a backup of %s: the directory holds the wrong files", next, release)
			}
		}
	}
}
