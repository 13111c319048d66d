//go:build bench

// Command agents compares real agent processes with Serf's, on loopback. It changes nftables, so it runs only in the capped container.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/test/bench/rig"
)

var (
	changes = flag.Int("changes", 100, "how many facts to change")
	idle    = flag.Duration("idle", 0, "how long to watch idle agents (default: one push/pull interval, after another)")
)

func main() {
	sizes := flag.String("compare", "50,100", "the numbers of agents at which to compare with Serf, each from 6")
	storm := flag.Int("storm", 200, "how many agents to bring up beside a quarter as many; 0 leaves that out")
	loss := flag.Duration("loss", 10*time.Minute, "how long to run with 5% packet loss; 0 leaves that out")
	lossy := flag.Int("lossy", 50, "how many agents lose packets")
	rig.Main(func(ctx context.Context) (err error) {
		if interfaces, _ := net.Interfaces(); len(interfaces) == 0 || anyUp(interfaces) {
			return errors.New("this machine has a network: use test/bench/run agents")
		}
		for size := range strings.FieldsFuncSeq(*sizes, func(r rune) bool { return r == ',' }) {
			count, err := strconv.Atoi(size)
			if err != nil || count < 2*sources {
				return fmt.Errorf("cannot compare %q agents: give a number from %d", size, 2*sources)
			}
			if err := compare(ctx, count); err != nil {
				return err
			}
		}
		if *storm > 0 {
			err = measureStorm(ctx, *storm)
		}
		if *loss > 0 && err == nil {
			err = measureLoss(ctx, *lossy, *loss)
		}
		return err
	})
}

func anyUp(interfaces []net.Interface) bool {
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return true
		}
	}
	return false
}
