//go:build bench

package rig

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
)

// Memory reads a size from one of a process's files under /proc, in MB.
func Memory(pid int, file, label string) (float64, error) {
	kiB, err := NumberAfter(fmt.Sprintf("/proc/%d/%s", pid, file), label)
	return kiB * 1024 / 1e6, err
}

// NumberAfter reads the first number of the line that starts with label.
func NumberAfter(path, label string) (float64, error) {
	data, err := os.ReadFile(path)
	found := regexp.MustCompile(`(?m)^\s*` + label + `\s*(\d+)`).FindSubmatch(data)
	if found == nil {
		return 0, errors.Join(err, fmt.Errorf("%s has no %q", path, label))
	}
	return strconv.ParseFloat(string(found[1]), 64)
}
