//go:build real

package bench

import (
	"os/exec"
	"strings"
	"testing"
)

// Each benchmark checks its contenders' results itself. Its figures mean nothing at this size, on a busy machine.
func TestLongBenchmarksRun(t *testing.T) {
	// The benchmark service has no small size, and costs a minute of CPU time.
	judged := map[string]int{"agents": 12, "gossip": 1, "scale": 3, "stores": 1, "templates": 3, "inventory": 4, "exec": 3, "bringup": 1, "openstack": 6}
	for name, figures := range judged {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output, err := exec.CommandContext(t.Context(), "./run", "small", name).CombinedOutput()
			if name == "openstack" && !strings.Contains(string(output), "OpenTofu is left out: ") {
				figures++
			}
			if got := strings.Count(string(output), "(target: "); err != nil || got != figures {
				t.Errorf("it ended with %v, and judged %d figures of %d:\n%s", err, got, figures, output)
			}
		})
	}
}
