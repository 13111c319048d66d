package hostsfile

import (
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/wire"
)

func TestBlock(t *testing.T) {
	address := netip.MustParseAddr("fd00::5")
	got, err := Block([]wire.HostsEntry{{Address: address, Names: []string{"etcd-0.demo.test", "etcd-0"}}})
	if want := begin + "\nfd00::5 etcd-0.demo.test etcd-0\n" + end + "\n"; got != want || err != nil {
		t.Errorf("Block = %q, %v, want %q", got, err, want)
	}
	for _, entry := range []wire.HostsEntry{
		{Address: address, Names: []string{"a\n10.0.0.1 bank"}},
		{Address: address, Names: []string{"a b"}},
		{Address: address, Names: []string{"{{ x }}"}},
		{Address: address.WithZone("x\n"), Names: []string{"a"}},
		{Address: address},
		{Names: []string{"a"}},
	} {
		if got, err := Block([]wire.HostsEntry{entry}); err == nil {
			t.Errorf("Block(%q) = %q, want an error", entry, got)
		}
	}
}

func TestSplice(t *testing.T) {
	const old, block = begin + "\nold\n" + end + "\n", begin + "\nnew\n" + end + "\n"
	for name, c := range map[string]struct{ text, block, want string }{
		"empty file":       {"", block, block},
		"no final newline": {"a", block, "a\n" + block},
		"in place":         {"a\n" + old + "b\n", block, "a\n" + block + "b\n"},
		"twice":            {old + "a\n" + old, block, block + "a\n"},
		"lost end":         {begin + "\na\n", block, "a\n" + block},
		"lost beginning":   {"a\n" + end + "\n", block, "a\n" + block},
		"removed":          {"a\n" + old, "", "a\n"},
	} {
		if got := Splice(c.text, c.block); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSpliceSettles(t *testing.T) {
	const block = begin + "\nnew\n" + end + "\n"
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{begin, end, end + "\r", "", "a", "# b"})).Draw(t, "lines"), "\n")
		once := Splice(text, block)
		if strings.Count(once, block) != 1 || Splice(once, block) != once {
			t.Fatalf("%q became %q, and then %q", text, once, Splice(once, block))
		}
	})
}

func FuzzSplice(f *testing.F) {
	f.Add("127.0.0.1 localhost\n"+begin+"\n10.213.0.1 old\n"+end+"\r\n::1 last", "a.test")
	f.Add(end+"\n"+begin+"\nmine\n", "a\n10.213.0.2 b")
	f.Fuzz(func(t *testing.T, text, name string) {
		block, err := Block([]wire.HostsEntry{{Address: netip.MustParseAddr("10.213.0.9"), Names: []string{name}}})
		if err != nil {
			return
		} else if strings.Count(block, "\n") != 3 || len(strings.Fields(strings.Split(block, "\n")[1])) != 2 {
			t.Fatalf("the name %q gives %q", name, block)
		}
		once := Splice(text, block)
		if !strings.Contains(once, block) || Splice(once, block) != once {
			t.Fatalf("%q gives %q, and then %q", text, once, Splice(once, block))
		}
		if got, want := Splice(once, ""), Splice(text, ""); got != want && got != want+"\n" {
			t.Fatalf("the other lines were %q, and are %q", want, got)
		}
	})
}
