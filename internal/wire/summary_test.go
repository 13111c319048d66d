package wire

import (
	"crypto/ed25519"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var (
	testKey  = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	testNode = Identity{"demo-worker-0", 3}
	typical  = Summary{Sequence: 7, Assignment: 9, State: Ready, New: true, Serving: true, Container: NodeContainer{"origin-node", Running},
		Addresses: []netip.Addr{netip.MustParseAddr("10.213.1.5"), netip.MustParseAddr("fd12::5")}}
)

func sign(t testing.TB, s Summary) []byte {
	t.Helper()
	signed, err := s.Sign("cluster", testNode, testKey)
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

func TestSummaryRoundTrip(t *testing.T) {
	if got, err := ParseSummary(sign(t, typical)); err != nil || !reflect.DeepEqual(got, typical) {
		t.Errorf("got %+v, %v; want %+v", got, err, typical)
	}
}

func TestLargestSummaryFitsMemberlist(t *testing.T) {
	largest := Summary{Container: NodeContainer{strings.Repeat("x", maxContainerName), Stopped},
		Addresses: slices.Repeat([]netip.Addr{netip.IPv6Loopback()}, maxAddresses)}
	if size := len(sign(t, largest)); size != 486 {
		t.Errorf("size = %d, want 486", size)
	}
	largest.Addresses = append(largest.Addresses, netip.IPv6Loopback())
	if _, err := largest.Sign("cluster", testNode, testKey); err == nil {
		t.Error("signed a summary past the limit")
	}
}

func TestSignatureBindsClusterNodeAndContents(t *testing.T) {
	signed, public := sign(t, typical), testKey.Public().(ed25519.PublicKey)
	if !VerifySummary(signed, "cluster", testNode, public) {
		t.Fatal("refused a good summary")
	}
	altered := slices.Clone(signed)
	altered[8]++
	for name, accepted := range map[string]bool{
		"another cluster":    VerifySummary(signed, "other", testNode, public),
		"another node":       VerifySummary(signed, "cluster", Identity{"demo-worker-1", 3}, public),
		"another generation": VerifySummary(signed, "cluster", Identity{"demo-worker-0", 4}, public),
		"altered contents":   VerifySummary(altered, "cluster", testNode, public),
		"no key":             VerifySummary(signed, "cluster", testNode, nil),
		"no summary":         VerifySummary(nil, "cluster", testNode, public),
	} {
		if accepted {
			t.Errorf("accepted %s", name)
		}
	}
}

func TestContainerNameIsPlainText(t *testing.T) {
	if _, err := ParseSummary(sign(t, Summary{Container: NodeContainer{"{{ lookup('pipe', 'id') }}", Running}})); err == nil {
		t.Error("accepted a template as a container's name")
	}
}

func FuzzParseSummary(f *testing.F) {
	f.Add(sign(f, typical))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := ParseSummary(data)
		if err != nil {
			return
		}
		if again, err := ParseSummary(sign(t, parsed)); err != nil || !reflect.DeepEqual(again, parsed) {
			t.Errorf("%+v came back as %+v, %v", parsed, again, err)
		}
	})
}
