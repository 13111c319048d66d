package specfile

import (
	"errors"

	"github.com/muster/muster/internal/cluster"
)

// Locate adds the files and the lines to what the daemon found wrong with its keys. Any other error, or nil, comes back as it is.
func Locate(places cluster.Places, refusal error) error {
	mistakes, ok := errors.AsType[*cluster.Error](refusal)
	if !ok {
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
	located := places.Locate(keyed)
	switch {
	case located == nil:
		return refusal
	case len(others) == 0:
		return located
	}
	return errors.Join(located, &cluster.Error{Problems: others})
}
