package desired

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestPortsReachTheAssignmentWithNoRollout(t *testing.T) {
	template := func(webs int, ports string) *Template {
		return lastTemplate(t, after(t, State{}, fmt.Sprintf("{name: Web, count: %d}, {name: db, count: 1, ports: [%s]}", webs, ports)))
	}
	for ports, want := range map[string]string{
		"80, {port: 53, protocol: udp}":          `["80/tcp","53/udp"] null`,
		"{port: 80, from: [web, anywhere]}":      `["80/tcp"] null`,
		"{port: 80, from: [web, db, 127.1.0.9]}": `[] [{"port":"80/tcp","ranges":["127.1.0.9/32"],"roles":["Web","db"]}]`,
		"{protocol: all, from: [web, cluster]}":  `[] [{"port":"all","roles":["cluster"]}]`,
		"{protocol: 253}":                        `[] [{"port":"253","ranges":["0.0.0.0/0","::/0"]}]`,
		"9/sctp":                                 `[] [{"port":"9/sctp","ranges":["0.0.0.0/0","::/0"]}]`,
	} {
		got := template(1, ports)
		a := got.Shared()
		own, _ := json.Marshal(a.Ports[:len(a.Ports)-2])
		openings, _ := json.Marshal(a.Openings)
		if string(own)+" "+string(openings) != want {
			t.Errorf("%s:\ngot  %s %s\nwant %s", ports, own, openings, want)
		}
		if got.Version != template(1, "").Version || got.ID(Particulars{}) != template(9, ports).ID(Particulars{}) {
			t.Errorf("%s takes a rollout, or changes with the count of a source", ports)
		}
		if needsUpgrade := len(got.Beyond(0)) > 0; needsUpgrade == strings.HasSuffix(want, "null") {
			t.Errorf("%s: the first release's agent lacks %q", ports, got.Beyond(0))
		}
	}
}
