package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

const (
	savedFormat = "muster-plan/1"
	// maxSaved has room for the largest request that the daemon takes, and its plan.
	maxSaved = 192 << 20
)

// savedPlan is the file of "plan --out". Its request has the cluster's files and secrets.
type savedPlan struct {
	Format  string             `json:"format"`
	Plan    client.Plan        `json:"plan"`
	Request client.PlanRequest `json:"request"`
}

// checkReplaceable keeps a slip such as "--out cluster.yaml" from costing a file.
func checkReplaceable(path string) error {
	if path == "" || path == stdinPath {
		return errors.New("--out needs the name of a file, since a saved plan holds secrets")
	}
	start, _ := json.Marshal(map[string]string{"format": savedFormat}) // it cannot fail
	start = bytes.TrimSuffix(start, []byte("}"))
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil //nolint:nilerr // the write says what is wrong with the path
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if has, _ := io.ReadAll(io.LimitReader(file, int64(len(start)))); !bytes.Equal(has, start) {
		return fmt.Errorf("%s is not a saved plan, and would be replaced: name another file", path)
	}
	return nil
}

func savePlan(path string, request client.PlanRequest, p client.Plan) error {
	err := program.WritePrivate(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(savedPlan{savedFormat, p, request}) })
	if err != nil {
		return fmt.Errorf("cannot save the plan in %s: %w", path, err)
	}
	return nil
}

func loadPlan(command *cobra.Command, path string) (saved savedPlan, err error) {
	data, err := readUpTo(command, path, maxSaved)
	if err != nil {
		return saved, fmt.Errorf("cannot read the plan %s: %w", path, err)
	}
	if json.Unmarshal(data, &saved) != nil || saved.Format != savedFormat || saved.Request.Bundle == nil || saved.Plan.Digest == "" {
		return saved, fmt.Errorf("%s is not a whole plan that this muster can read: make one with muster plan --out", path)
	}
	return saved, nil
}

// planAgain returns a saved plan as the daemon now makes it, or refuses if anything that it rests on has moved.
func (c *change) planAgain(path string) (client.Plan, error) {
	saved, err := loadPlan(c.command, path)
	if err != nil {
		return client.Plan{}, err
	}
	c.request = saved.Request
	c.consent.yes, c.consent.exactly = true, true
	p, err := c.plan()
	if err == nil && p.Digest != saved.Plan.Digest {
		return p, fmt.Errorf("nothing was changed: %s is out of date, so plan and review again: %s", path, whatHasMoved(saved.Plan, p))
	}
	return p, err
}

func whatHasMoved(saved, now client.Plan) string {
	if saved.Revision != now.Revision {
		return fmt.Sprintf("it was made against revision %d of the spec, which is now at %d", saved.Revision, now.Revision)
	}
	var lines []string
	note := func(sign string, changes, others []client.Change) {
		known := map[string]bool{}
		for _, other := range others {
			known[fmt.Sprintf("%#v", other)] = true
		}
		for _, change := range changes {
			if !known[fmt.Sprintf("%#v", change)] {
				lines = append(lines, fmt.Sprintf("%s %s %s: %s", sign, change.Action, change, change.Reason))
			}
		}
	}
	note("it would now", now.Changes, saved.Changes)
	note("it would no longer", saved.Changes, now.Changes)
	if len(lines) == 0 {
		return "a resource has been made or replaced since, or the root rotated; or the file has been edited, or is another cluster's"
	}
	return "the cloud has changed\n  " + strings.Join(text.Abridge(lines, maxListed), "\n  ")
}
