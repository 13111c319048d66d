// Package cloudinit has the step that waits for the operator's user-data.
package cloudinit

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
)

const (
	// cloud-init makes the first file when it starts, and the second when its last script has ended.
	cloudInitStarted  = "/run/cloud-init/status.json"
	cloudInitFinished = "/run/cloud-init/result.json"
	cloudInitOutput   = "/var/log/cloud-init-output.log"

	// Each boot replaces cloud-init's status, so cloud-init/setup.sh has the first one copied.
	lastBootStatus  = "/var/lib/cloud/data/status.json"
	firstBootStatus = "/var/lib/cloud/instance/muster-first-boot.json"
	// partFailures has a line for each failure that cloud-init only logs. cloud-init/handler.py writes it.
	partFailures = "/var/lib/cloud/instance/muster-failures"
)

// failedCommand is where an error of cloud-init's quotes a command line, which can hold a password.
var failedCommand = text.NewPattern(`(?s)Unexpected error while running command\..*?(Exit code:|$)`)

// userDataMemo keeps a failure through restarts and reboots, until the operator has answered it.
type userDataMemo struct {
	Failures []string `json:"failures"`
	// Retries is the assignment's count when the step last failed.
	Retries int `json:"retries"`
}

// UserData returns the step "user-data". The agent starts before the operator's scripts, and later steps may rely on them.
func UserData() step.Step {
	return step.Step{
		Name:  "user-data",
		Needs: func(in step.Input) any { return step.NeedsIf(in.Assignment.HasUserData, true) },
		Run:   runUserData,
	}
}

func runUserData(ctx context.Context, in step.Input, job step.Job) error {
	runs := host.Exists(in.Host, cloudInitStarted)
	for runs && !host.Exists(in.Host, cloudInitFinished) {
		job.Waiting("waiting for cloud-init to finish; see %s", cloudInitOutput)
		if err := retry.Sleep(ctx, 500*time.Millisecond, nil); err != nil {
			return err
		}
	}
	found, err := cloudInitFailures(in.Host)
	if err != nil {
		return err
	}
	var memo userDataMemo
	if err := job.Recall(&memo); err != nil {
		return err
	}
	// A retry answers only the failures that the operator could have seen.
	answered := in.Assignment.Retries > memo.Retries
	for _, failure := range found {
		if !slices.Contains(memo.Failures, failure) {
			memo.Failures = append(memo.Failures, failure)
			answered = false
		}
	}
	causes := text.Line(strings.Join(memo.Failures, "; "), 600)
	switch {
	case len(memo.Failures) == 0 && !runs:
		job.Note("skipped: cloud-init does not run on this node")
		return nil
	case len(memo.Failures) == 0:
		return nil
	case answered:
		job.Note("muster retry accepted what failed in cloud-init: %s", causes)
		return nil
	}
	memo.Retries = in.Assignment.Retries
	if err := job.Remember(memo); err != nil {
		return err
	}
	// What the scripts printed goes in the step's log, which keeps the end. An image need not have the file.
	if output, err := host.Open(in.Host, cloudInitOutput, os.O_RDONLY); err == nil {
		defer output.Close()
		_, _ = io.Copy(job, output)
	}
	return fmt.Errorf("cloud-init failed: %s. It will not run that again. Mend userData, apply, and run muster replace %s; "+
		"or finish the work by hand, and run muster retry %[2]s, which accepts the node as it is", causes, in.Identity.Node)
}

// cloudInitStatus has the errors of each stage of a boot.
type cloudInitStatus struct {
	V1 struct {
		Local  struct{ Errors []string } `json:"init-local"`
		Init   struct{ Errors []string } `json:"init"`
		Config struct{ Errors []string } `json:"modules-config"`
		Final  struct{ Errors []string } `json:"modules-final"`
	}
}

// cloudInitFailures returns what failed in the first boot and in this one.
func cloudInitFailures(h host.Host) ([]string, error) {
	lines, err := host.ReadFile(h, partFailures)
	if err != nil {
		return nil, err
	}
	failures := strings.FieldsFunc(string(lines), func(r rune) bool { return r == '\n' })
	for _, path := range []string{firstBootStatus, lastBootStatus} {
		var status cloudInitStatus
		if err := host.ReadJSON(h, path, &status); err != nil {
			return nil, fmt.Errorf("cannot tell from %s whether cloud-init failed (%w); if it did not, remove that file", path, err)
		}
		stages := status.V1
		for _, failure := range slices.Concat(stages.Local.Errors, stages.Init.Errors, stages.Config.Errors, stages.Final.Errors) {
			failures = append(failures, failedCommand.Regexp().ReplaceAllString(failure, "$1"))
		}
	}
	return failures, nil
}
