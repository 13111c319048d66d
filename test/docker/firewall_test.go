//go:build real

package docker

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed testdata/ports.py
var portsScript string

// probedPorts has every kind's ports and their neighbours, and some of them in the other protocol.
const probedPorts = `21/tcp 22/tcp 23/tcp 53/tcp 80/tcp 443/tcp 2378/tcp 2379/tcp 2380/tcp 2381/tcp 5000/tcp 6442/tcp 6443/tcp 6444/tcp
	7845/tcp 7846/tcp 7847/tcp 8079/tcp 8080/tcp 8081/tcp 8443/tcp 10249/tcp 10250/tcp 10251/tcp 10254/tcp 10255/tcp 10256/tcp
	22622/tcp 22623/tcp 22624/tcp 29999/tcp 30000/tcp 31000/tcp 32767/tcp 32768/tcp 49500/tcp 65535/tcp
	2379/udp 4999/udp 5000/udp 5001/udp 5002/udp 6443/udp 8080/udp 10250/udp 30000/udp`

func firewallPassesListedPorts(l lab) {
	const sshAndGossip = "22/tcp 7846/tcp "
	all, prober := sortedWords(probedPorts), workers[1]
	probe := func(from, address string) []string {
		return sortedWords(l.sh(from, "python3 /run/ports.py probe "+address+" "+strings.Join(all, " ")))
	}
	l.put(prober, "/run/ports.py", portsScript)
	for node, open := range map[string]string{
		bootstrapNode: sshAndGossip + "22623/tcp 6443/tcp",
		masters[0]:    sshAndGossip + "22623/tcp 6443/tcp 2379/tcp 2380/tcp 10250/tcp",
		workers[0]:    sshAndGossip + "10250/tcp 10255/tcp 30000/tcp 31000/tcp 32767/tcp 8080/tcp 5000/udp 5001/udp",
	} {
		address := l.address(node)
		l.put(node, "/run/ports.py", portsScript)
		l.sh(node, "systemd-run --unit=listeners python3 /run/ports.py listen "+strings.Join(all, " "))
		// A node's own packets pass its firewall, which shows that nothing else keeps a port shut.
		l.Eventually(node+" listens on every port", func() error {
			if got := probe(node, address); !slices.Equal(got, all) {
				return fmt.Errorf("only on %v", got)
			}
			return nil
		})
		l.Equal("the open ports of "+node, probe(prober, address), sortedWords(open))
		l.sh(node, "systemctl stop listeners")
	}
}
