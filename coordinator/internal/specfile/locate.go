package specfile

import (
	"errors"
	"os"

	"github.com/muster/muster/internal/cluster"
)

// Locate adds the file and the lines to what the daemon found wrong with its keys. Any other error, or nil, comes back as it is.
func Locate(path string, refusal error) error {
	mistakes, ok := errors.AsType[*cluster.Error](refusal)
	if !ok {
		return refusal
	}
	// A pipe cannot be read a second time.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return refusal
	}
	var keyed, others []cluster.Problem
	for _, p := range mistakes.Problems {
		if p.Path == "" {
			others = append(others, p)
		} else {
			keyed = append(keyed, p)
		}
	}
	_, located := cluster.Load(path, func(*cluster.Bundle) []cluster.Problem { return keyed })
	switch {
	case located == nil:
		return refusal
	case len(others) == 0:
		return located
	}
	return errors.Join(located, &cluster.Error{Problems: others})
}
