package program

import "testing"

func TestErrorsCannotSteerTheTerminal(t *testing.T) {
	if got := Printable("failed:\n  a\x1b[2Jb\rc\n"); got != "failed:\n  "+`a\x1b[2Jb\rc` {
		t.Errorf("got %q", got)
	}
}
