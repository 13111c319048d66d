package role

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
)

// cloud-init makes the first file when it starts, and the second when its last script has ended.
const (
	cloudInitStatus = "/run/cloud-init/status.json"
	cloudInitResult = "/run/cloud-init/result.json"
)

// UserData returns the step "user-data". The agent starts before the operator's scripts, and later steps may rely on them.
func UserData() steps.Step {
	return steps.Step{
		Name: "user-data",
		Needs: func(in steps.Input) any {
			if in.Assignment.HasUserData {
				return true
			}
			return nil
		},
		Run: func(ctx context.Context, in steps.Input, job steps.Job) error {
			if !host.Exists(in.Host, cloudInitStatus) {
				job.Note("skipped: cloud-init does not run on this node")
				return nil
			}
			for {
				var result struct{ V1 struct{ Errors []string } }
				if data, err := host.ReadFile(in.Host, cloudInitResult); err == nil && json.Unmarshal(data, &result) == nil {
					// cloud-init would not run them again, so a failed step could never recover.
					if errs := result.V1.Errors; len(errs) > 0 {
						job.Note("cloud-init had errors; see /var/log/cloud-init-output.log: %s", text.Line(strings.Join(errs, ", "), 300))
					}
					return nil
				}
				job.Waiting("waiting for cloud-init to finish; see /var/log/cloud-init-output.log")
				if err := retry.Sleep(ctx, 500*time.Millisecond, nil); err != nil {
					return err
				}
			}
		},
	}
}
