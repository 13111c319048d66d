package desired

import (
	"fmt"
	"strings"
	"testing"
)

func TestPlanNamesChangesAndNoSecret(t *testing.T) {
	from := after(t, State{}, "{name: w, count: 1, extraConfig: {same: s3cret, db: s3cret1, gone: s3cret}, configCommand: login s3cret1}")
	to := after(t, from, "{name: w, count: 1, extraConfig: {same: s3cret, db: s3cret2}, configCommand: {command: login s3cret2, timeout: 1h}, networkConfig: s3cret, userData: [u]}")
	changes := Differences(from, to)
	if len(changes) != 1 {
		t.Fatal(changes)
	}
	got := changes[0].Reason
	for _, field := range changes[0].Fields {
		got += fmt.Sprintf("\n%s: %s -> %s", field.Name, field.From, field.To)
	}
	for _, want := range []string{"extraConfig.db: (not shown) -> (not shown)", "extraConfig.gone: (not shown) -> \n", "configCommand.timeout:  -> 1h", newUserData, onceNetwork} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
	if strings.Contains(got, "s3cret") || strings.Contains(got, "same") {
		t.Errorf("the plan shows too much:\n%s", got)
	}
}
