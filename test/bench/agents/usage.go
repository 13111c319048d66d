//go:build bench

package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/test/bench/rig"
)

// watchIdle counts every byte on loopback, with its IP and link headers, so an uplink's both ways fall to its agent.
func (f *figures) watchIdle(ctx context.Context, agents fleet, count int, window time.Duration) error {
	read := func() (cpu []time.Duration, bytes float64, err error) {
		for agent := range count {
			var spent unix.Timespec
			err = errors.Join(err, unix.ClockGettime(int32(^agents.pid(agent)<<3|2), &spent)) // as clock_getcpuclockid(3)
			cpu = append(cpu, time.Duration(spent.Nano()))
		}
		bytes, readErr := rig.NumberAfter("/proc/net/dev", "lo:")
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
		rss, rssErr := rig.Memory(agents.pid(agent), "smaps_rollup", "Rss:")
		pss, pssErr := rig.Memory(agents.pid(agent), "smaps_rollup", "Pss:")
		f.rss.Add(rss)
		f.pss.Add(pss)
		err = errors.Join(err, rssErr, pssErr)
	}
	return err
}
