//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/retry"
)

// watchIdle counts every byte on loopback, with its IP and link headers, so an uplink's both ways fall to its agent.
func (f *figures) watchIdle(ctx context.Context, agents fleet, count int, window time.Duration) error {
	read := func() (cpu []time.Duration, bytes float64, err error) {
		for agent := range count {
			var spent unix.Timespec
			err = errors.Join(err, unix.ClockGettime(int32(^agents.pid(agent)<<3|2), &spent)) // as clock_getcpuclockid(3)
			cpu = append(cpu, time.Duration(spent.Nano()))
		}
		bytes, readErr := numberAfter("/proc/net/dev", "lo:")
		return cpu, bytes, errors.Join(err, readErr)
	}
	cpuBefore, bytesBefore, err := read()
	if err := errors.Join(err, retry.Sleep(ctx, window, nil)); err != nil {
		return err
	}
	cpu, bytes, err := read()
	f.bytes.Add((bytes - bytesBefore) / window.Seconds() / float64(count))
	for agent := range count {
		f.cpu.Add(100 * (cpu[agent] - cpuBefore[agent]).Seconds() / window.Seconds())
		rss, rssErr := memory(agents.pid(agent), "Rss:")
		pss, pssErr := memory(agents.pid(agent), "Pss:")
		f.rss.Add(rss)
		f.pss.Add(pss)
		err = errors.Join(err, rssErr, pssErr)
	}
	return err
}

// memory is in MB.
func memory(pid int, kind string) (float64, error) {
	kiB, err := numberAfter(fmt.Sprintf("/proc/%d/smaps_rollup", pid), kind)
	return kiB * 1024 / 1e6, err
}

func numberAfter(path, label string) (float64, error) {
	data, err := os.ReadFile(path)
	found := regexp.MustCompile(`(?m)^\s*` + label + `\s*(\d+)`).FindSubmatch(data)
	if found == nil {
		return 0, errors.Join(err, fmt.Errorf("%s has no %q", path, label))
	}
	return strconv.ParseFloat(string(found[1]), 64)
}
