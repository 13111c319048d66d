// Package host is the agent's way to the machine.
package host

import (
	"context"
	"io"

	"github.com/muster/muster/internal/wire"
)

// Host is the machine that facts and steps act on.
type Host interface {
	Kind() wire.HostKind
	// Root is "/", or a process node's directory. Every path is taken below it.
	Root() string
	// Run returns once the program has ended. A process node runs nothing.
	Run(ctx context.Context, command Command) error
}

// Command is a program and its arguments. No shell reads them.
type Command struct {
	Name string
	Args []string
	// Env is added to the agent's own.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}
