package api

import (
	"errors"
	"fmt"
	"go/build"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/pkg/client"
)

func TestAKindKeepsTheMessageAndTheCause(t *testing.T) {
	err := WithKind(client.ErrStore, fmt.Errorf("saving: %w", WithKind(client.ErrNotFound, os.ErrNotExist)))
	kind, _ := errors.AsType[client.Kind](err)
	if kind != client.ErrStore || !errors.Is(err, os.ErrNotExist) || err.Error() != "saving: "+os.ErrNotExist.Error() {
		t.Errorf("got %q, of the kind %q", err, kind)
	}
	if err := WithKind(client.ErrStore, nil); err != nil {
		t.Errorf("no error became %v", err)
	}
}

// The daemon's managers import this package, and so does muster-inventory, which has to start quickly.
func TestItImportsNothingOfTheDaemon(t *testing.T) {
	self, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range self.Imports {
		if strings.Contains(path, "/coordinator/") {
			t.Errorf("it imports %s", path)
		}
	}
}
