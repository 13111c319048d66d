package host

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/text"
)

// Output runs a program in the C locale and returns what it printed. An error ends with the program's complaint.
func Output(ctx context.Context, h Host, name string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	err := h.Run(ctx, Command{Name: name, Args: args, Env: []string{"LC_ALL=C"}, Stdout: &stdout, Stderr: &stderr})
	if complaint := text.Tail(stderr.String(), 3); err != nil && len(complaint) > 0 {
		err = fmt.Errorf("%w: %s", err, strings.Join(complaint, " "))
	}
	return stdout.String(), err
}

// ExitCode returns the status of the program behind an error from Run, or -1 if it did not exit by itself.
func ExitCode(err error) int {
	var exit interface{ ExitCode() int }
	switch {
	case err == nil:
		return 0
	case errors.As(err, &exit):
		return exit.ExitCode()
	}
	return -1
}
