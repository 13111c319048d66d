package firewall

import (
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// without returns the parts of ports that are in none of the holes. No two of them overlap.
func without(ports, holes []setting.Port) []setting.Port {
	var result []setting.Port
	for _, port := range ports {
		pieces := []setting.Port{port}
		for _, hole := range slices.Concat(holes, result) {
			var left []setting.Port
			for _, p := range pieces {
				if p.Protocol != hole.Protocol {
					left = append(left, p)
					continue
				}
				if p.From < hole.From {
					left = append(left, setting.Port{From: p.From, To: min(p.To, hole.From-1), Protocol: p.Protocol})
				}
				if p.To > hole.To {
					left = append(left, setting.Port{From: max(p.From, hole.To+1), To: p.To, Protocol: p.Protocol})
				}
			}
			pieces = left
		}
		result = append(result, pieces...)
	}
	return result
}

func covered(port setting.Port, by []setting.Port) bool {
	return len(without([]setting.Port{port}, by)) == 0
}

// parsePorts passes over what is not TCP, UDP or SCTP.
func parsePorts(words []string) []setting.Port {
	var ports []setting.Port
	for _, word := range words {
		var port setting.Port
		if port.UnmarshalText([]byte(word)) == nil {
			ports = append(ports, port)
		}
	}
	return ports
}

// sshSources are the places that can know sshd's port: its configuration, which may be newer than the running daemon;
// the daemon's sockets, since its arguments may name a port; and systemd, which may listen for it.
var sshSources = []struct {
	command string
	port    text.Pattern
}{
	{"sshd -T", text.NewPattern(`(?m)^(?:port |listenaddress \S*:)(\d+)\b`)},
	// An sshd's listeners on loopback are forwarded ports.
	{"ss -ltnp", text.NewPattern(`(?m)^LISTEN +\d+ +\d+ +(?:127\.\S*|\[?::1\]?:\d+|\S*:(\d+)) .*"sshd"`)},
	{"systemctl list-sockets --full --no-legend", text.NewPattern(`(?m)^\S*:(\d+) +sshd?\.socket\b`)},
}

var listenStream = text.NewPattern(`(?m)^\s*ListenStream\s*=\s*(?:\S*:)?(\d+)\s*$`)

func sshPorts(ctx context.Context, h host.Host) []setting.Port {
	var found []string
	for _, source := range sshSources {
		command := strings.Fields(source.command)
		listing, _ := host.Output(ctx, h, command[0], command[1:]...) // an image need not have all three
		for _, match := range source.port.Regexp().FindAllStringSubmatch(listing, -1) {
			found = append(found, match[1])
		}
	}
	// systemd has not yet read what the config has just written.
	const dir = "/etc/systemd/system"
	for _, socket := range []string{dir + "/ssh.socket", dir + "/sshd.socket"} {
		for _, name := range append(host.List(h, socket+".d", "*.conf"), socket) {
			text, _ := host.ReadFile(h, name)
			for _, match := range listenStream.Regexp().FindAllSubmatch(text, -1) {
				found = append(found, string(match[1]))
			}
		}
	}
	if ports := without(parsePorts(found), nil); len(ports) > 0 {
		return ports
	}
	return parsePorts([]string{"22"})
}
