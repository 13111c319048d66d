package ignition_test

import (
	"testing"

	"github.com/muster/muster/agent/internal/prepare/kubeletenv"
)

func TestCredentialsOutliveTheConfigsEntry(t *testing.T) {
	own := string(kubeletenv.Block("AKIA1", []byte("hush")))
	for _, entry := range []string{`"append": [` + source("A=1") + `]`, `"contents": ` + source("A=1"), `"overwrite": true, "contents": ` + source("A=1\n")} {
		root := newRoot(t, map[string]string{kubeletenv.Path: own})
		config := spec3(`"storage": {"files": [{"path": "` + kubeletenv.Path + `", "mode": 420, ` + entry + `}]}`)
		mustApply(t, root, config)
		expect(t, root, map[string]string{kubeletenv.Path: "0600 A=1\n" + own})
		if again := mustApply(t, root, config); len(again.Changes) > 0 {
			t.Errorf("with %s, a second run made %q", entry, again.Changes)
		}
	}
}
