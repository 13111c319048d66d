package structure

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func TestEachRuleCatchesItsFault(t *testing.T) {
	importing := func(dir string) string { return fmt.Sprintf("import %q\n", module+dir) }
	var large strings.Builder
	large.WriteString("type outer struct{ *inner }\ntype inner struct{}\nfunc (outer) last() {}\n")
	for i := range maxMethods {
		fmt.Fprintf(&large, "func (*inner) m%d() {}\n", i)
	}
	faults := map[string][2]string{
		"the core imports no profile":                             {internal + "roster", importing(internal + "profile/openshift")},
		"only the daemon and the API's handlers import a manager": {internal + "manager/keys", importing(internal + "manager/planner")},
		"the agent reads no cluster file":                         {"internal/wire", importing("internal/cluster")},
		"the coordinator's core names no kind":                    {internal + "plan", importing("internal/setting") + "var k = setting.Master"},
		"no header changes state":                                 {"agent", "func f(n int) { if n++; n > 1 {} }"},
		"no type has more than 40 methods":                        {"agent", large.String()},
	}
	for name, rule := range rules {
		fault := faults[name]
		all, err := parse(fstest.MapFS{fault[0] + "/fault.go": {Data: []byte("package fault\n" + fault[1])}})
		if places := rule(all); err != nil || len(places) != 1 {
			t.Errorf("%s: found %q, %v", name, places, err)
		}
	}
}
