package openstack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

const maxNearNames = 3

// keyError is a fault in what one key of the cluster file names.
type keyError struct {
	path string
	error
}

func (e keyError) Unwrap() error { return e.error }

// atKey ties err, which may be nil, to one of a role's keys.
func atKey(spec *cluster.Spec, role *cluster.Role, key string, err error) error {
	if err == nil {
		return nil
	}
	index := slices.IndexFunc(spec.Roles, func(r cluster.Role) bool { return r.Name == role.Name })
	return keyError{fmt.Sprintf("roles[%d].%s", index, key), err}
}

// report says each thing once, however many nodes it concerns. The result is a *cluster.Error, to which the command adds the lines.
func report(ctx context.Context, problems ...error) error {
	var all []cluster.Problem
	seen := map[cluster.Problem]bool{}
	for _, err := range flatten(problems) {
		keyed, _ := errors.AsType[keyError](err)
		problem := cluster.Problem{Path: keyed.path, Message: err.Error()}
		if seen[problem] {
			continue
		}
		seen[problem] = true
		if missing, ok := errors.AsType[notFound](err); ok {
			if near := nearNames(missing.name, missing.known(ctx)); len(near) > 0 {
				problem.Message += "; the nearest names are " + strings.Join(near, ", ")
			}
		}
		all = append(all, problem)
	}
	if len(all) == 0 {
		return nil
	}
	return &cluster.Error{Problems: all}
}

// flatten undoes errors.Join, and drops nil.
func flatten(errs []error) (all []error) {
	for _, err := range errs {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			all = append(all, flatten(joined.Unwrap())...)
		} else if err != nil {
			all = append(all, err)
		}
	}
	return all
}

// nearNames returns, quoted, the few known names that are most like the word. Those that contain it come first.
func nearNames(word string, known []string) (near []string) {
	near, _ = text.Nearest(word, slices.Sorted(slices.Values(known)))
	near = near[:min(len(near), maxNearNames)]
	for i, name := range near {
		near[i] = fmt.Sprintf("%.100q", name)
	}
	return near
}
