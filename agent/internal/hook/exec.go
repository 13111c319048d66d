package hook

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/wire"
)

// execGrace is how long a command has to clean up, once it is told to end.
const execGrace = 3 * time.Second

// Command is what "muster exec" runs.
type Command struct {
	// Script, if there is one, runs as a hook does, and Args are its arguments. Otherwise they are a program and its own.
	Script []byte
	Args   []string

	Env            []string
	Stdout, Stderr io.Writer
}

// Exec returns once the command has ended, which it does with ctx.
func Exec(ctx context.Context, h host.Host, command Command) error {
	if h.Kind() == wire.Process {
		return ErrNotRun
	}
	words := command.Args
	if len(command.Script) > 0 {
		runner, program := interpreter(h, command.Script)
		file, err := writePrivate(h, program)
		if err != nil {
			return err
		}
		defer func() { _ = os.Remove(file) }()
		words = slices.Concat(runner, []string{file}, words)
	}
	return h.Run(ctx, host.Command{Name: words[0], Args: words[1:], Env: slices.Concat(baseEnv, command.Env),
		Stdout: command.Stdout, Stderr: command.Stderr, Grace: execGrace})
}
