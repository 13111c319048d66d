package desired

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/text"
)

func TestAValueIsHiddenInEachFormThatANodeSends(t *testing.T) {
	long := strings.Repeat("0123456789abcdef", 30)
	s := State{Retired: [][]byte{[]byte("pass"), []byte("password"), []byte("no"), []byte(`it's "a"`), []byte("first line\r\n\tsecond line\n"), []byte(long)}}
	templates := &Templates{hider: s.hider()}
	for said, want := range map[string]string{
		"a password, and no pass":     "a (not shown), and no (not shown)",
		`'it'\''s "a"' "it's \"a\""`:  `'(not shown)' "(not shown)"`,
		"Basic cGFzc3dvcmQ=":          "Basic (not shown)",
		"+ echo second line":          "+ echo (not shown)",
		text.Tail("+ T="+long, 1)[0]:  "+ T=(not shown)",
		"a long and harmless line...": "a long and harmless line...",
	} {
		if got := templates.Hide(said); got != want {
			t.Errorf("%q becomes %q, want %q", said, got, want)
		}
	}
}
