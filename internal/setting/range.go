package setting

import (
	"errors"
	"net/netip"
	"strings"
)

// Range is a range of addresses, written as 10.244.0.0/16 or as one address.
type Range struct{ netip.Prefix }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Range) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	if address, err := netip.ParseAddr(written); err == nil && address.Zone() == "" {
		r.Prefix = netip.PrefixFrom(address, address.BitLen())
		return nil
	}
	prefix, err := netip.ParsePrefix(written)
	if err != nil {
		return errors.New("write a range as 10.244.0.0/16, or one address")
	}
	if prefix != prefix.Masked() {
		return errors.New("write a range with its first address, as " + prefix.Masked().String() + ", or one address with no length")
	}
	r.Prefix = prefix
	return nil
}
