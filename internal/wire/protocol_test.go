package wire

import (
	"net/http"
	"strings"
	"testing"
)

func TestProtocolsMustOverlap(t *testing.T) {
	for _, c := range []struct{ agent, coordinator, says string }{
		{protocols, protocols, ""},
		{"1-2", "2-3", ""},
		{"2-9", "1-2", ""},
		{"1-1", "2-3", "the agent speaks protocol 1, and the coordinator protocols 2 to 3: the agent is too old"},
		{"4-4", "2-3", "the agent is too new"},
		{"", "1-1", "the agent speaks no known protocol"},
		{"3-1", "1-3", "the agent speaks no known protocol"},
		{"1-1", "\x1b[2J", "the coordinator no known protocol: the agent is too new"},
	} {
		refusal := CheckProtocols(http.Header{protocolHeader: {c.agent}}, http.Header{protocolHeader: {c.coordinator}})
		if (refusal == nil) != (c.says == "") || (refusal != nil && !strings.Contains(refusal.Message, c.says)) {
			t.Errorf("%+v gave %v", c, refusal)
		}
	}
}
