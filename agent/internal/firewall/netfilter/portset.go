package netfilter

import (
	"math/big"

	"github.com/muster/muster/internal/setting"
)

const maxPort = 65535

// A set of ports has a bit for each, and is never changed.
var (
	noPorts  = new(big.Int)
	allPorts = span(0, maxPort)
)

func both(a, b *big.Int) *big.Int   { return new(big.Int).And(a, b) }
func either(a, b *big.Int) *big.Int { return new(big.Int).Or(a, b) }
func minus(a, b *big.Int) *big.Int  { return new(big.Int).AndNot(a, b) }

func span(from, to int) *big.Int {
	if to < from {
		return noPorts
	}
	return new(big.Int).Sub(new(big.Int).SetBit(noPorts, to+1, 1), new(big.Int).SetBit(noPorts, from, 1))
}

func setOf(ports []setting.Port, protocol string) *big.Int {
	set := noPorts
	for _, port := range ports {
		if port.Protocol == protocol {
			set = either(set, span(port.From, port.To))
		}
	}
	return set
}

func portsOf(set *big.Int, protocol string) (ports []setting.Port) {
	for port := range set.BitLen() {
		switch last := len(ports) - 1; {
		case set.Bit(port) == 0:
		case last >= 0 && ports[last].To == port-1:
			ports[last].To = port
		default:
			ports = append(ports, setting.Port{From: port, To: port, Protocol: protocol})
		}
	}
	return ports
}
