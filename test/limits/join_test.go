package limits

import (
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestEndlessJoinFile(t *testing.T) {
	d := newDir(t)
	d.refused(d.run(harness.Agent, "join", "--root", "root", "--address", "127.0.0.9"), "larger than 64 KiB, the limit", "what muster adopt prints")
}
