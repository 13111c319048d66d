package shared_test

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/shared"
	"github.com/muster/muster/coordinator/internal/shared/sharedtest"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/setting"
)

var record = flag.String("record", "", "write this muster's keys to testdata/NAME.json")

var (
	keptPort, droppedPort = plan.Key{Kind: "port", Name: "kept"}, plan.Key{Kind: "port", Name: "dropped"}
	recordedFiles         = map[setting.Kind][]byte{"worker": []byte("config")}
)

func recordKeys(t *testing.T, path string) {
	elect := elections()
	db, _, err := sharedtest.Opener(elect)()
	must(t, err)
	must(t, errors.Join(
		db.Write(store.Contents{Desired: &desired.State{Revision: 1, Served: recordedFiles}, Resources: map[plan.Key]string{keptPort: "1", droppedPort: "2"}}),
		db.Write(store.Contents{Desired: &desired.State{Revision: 2, Served: recordedFiles}, Resources: map[plan.Key]string{droppedPort: ""}}),
		db.Close()))
	keys, values := elect(), map[string][]byte{}
	must(t, errors.Join(shared.Agents{Keys: keys}.Put("agent", []byte("binary")), keys.Scan("", func(key string, value []byte) { values[key] = value })))
	encoded, err := json.MarshalIndent(values, "", " ")
	must(t, errors.Join(err, os.WriteFile(path, encoded, 0o644)))
}

func TestEveryRecordedJournalOpens(t *testing.T) {
	if *record != "" {
		recordKeys(t, filepath.Join("testdata", *record+".json"))
	}
	paths, _ := filepath.Glob("testdata/*.json")
	if len(paths) == 0 {
		t.Fatal("there is no recording")
	}
	for _, path := range paths {
		var values map[string][]byte
		encoded, err := os.ReadFile(path)
		must(t, errors.Join(err, json.Unmarshal(encoded, &values)))
		keys := elections()()
		for key, value := range values {
			must(t, keys.Put(key, value))
		}
		db, got, err := sharedtest.Opener(func() shared.Keys { return keys })()
		must(t, err)
		agent, err := shared.Agents{Keys: keys}.Get("agent")
		must(t, errors.Join(err, db.Close()))
		if got.Desired.Revision != 2 || string(got.Desired.Served["worker"]) != "config" || len(got.Resources) != 1 || got.Resources[keptPort] != "1" || string(agent) != "binary" {
			t.Errorf("%s has %+v, %v and the agent %q", path, got.Desired, got.Resources, agent)
		}
	}
}
