//go:build real

package docker

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster/muster/test/harness"
)

// These are stages for a cluster of two nodes, web-0 and web-1.

type execResult struct {
	Node, Outcome, Stdout, Message string
	Dropped                        int64
}

// exec returns each node's result, and the exit status.
func (l lab) exec(args ...string) (results []execResult, code int) {
	l.T.Helper()
	result := l.Try(append([]string{"exec", "-o", "json"}, args...)...)
	if err := json.Unmarshal([]byte(result.Stdout), &results); err != nil {
		l.T.Fatalf("%v in %+v", err, result)
	}
	return results, result.Code
}

func runsCommands(l lab) {
	first, second := l.node("web-0"), l.node("web-1")
	l.Equal("the arguments", l.Run("exec", first, "--", "printf", "[%s]", "$HOME", "a b", "", "*", ";", "--help"), first+": [$HOME][a b][][*][;][--help]\n")
	l.Equal("the folded output", l.Run("exec", "--role", "web", "--fold", "--shell", "--", "echo $MUSTER_ROLE; id -u"),
		fmt.Sprintf("== 2 nodes: %s %s\n  web\n  0\n", first, second))
	l.Write("script", "\ufeff#!/bin/sh\r\necho \"$1 on $MUSTER_NODE\"\r\n")
	l.Equal("a script from Windows", l.Run("exec", second, "--script", "script", "--", "one word"), second+": one word on "+second+"\n")

	l.Refuses([]string{"exec", "--batch", "1", "--shell", "--", "touch /run/batch; exit 4"}, first+"! failed: exit status 4", second+"! skipped")
	l.sh(second, "test ! -e /run/batch")
	l.Refuses([]string{"exec", first, "--", "no-such-program", "hunter2"}, "not found")
	events := l.Run("events")
	harness.Contains(l.T, events, "root ran exec on "+first+": no-such-program with 1 argument", "has ended: 1 failed")
	if strings.Contains(events, "hunter2") {
		l.T.Errorf("the events have an argument:\n%s", events)
	}
}

// peakMemory returns the daemon's, in MiB.
func (l lab) peakMemory() int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", l.DaemonPID()))
	kiB, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
	if err != nil {
		l.T.Fatal(err)
	}
	return kiB >> 10
}

func bearsAnyOutput(l lab) {
	first := l.node("web-0")
	l.Equal("escape sequences", l.Run("exec", first, "--", "printf", `\033[2J\033]0;title\007\rweb-1: fine\n`),
		first+`: \x1b[2J\x1b]0;title\a\rweb-1: fine`+"\n")

	const gigabyte, limit = 1 << 30, 16 << 20
	before := l.peakMemory()
	result := l.Try("exec", first, "--max-output", "16MiB", "--shell", "--", fmt.Sprint("yes ", strings.Repeat("y", 1023), " | head -c ", gigabyte))
	l.Equal("the lines of a gigabyte that are shown", strings.Count(l.Output("exec", result), "\n")+1, limit/1024)
	harness.Contains(l.T, result.Stderr, fmt.Sprint(gigabyte-limit, " more bytes of output were dropped"))
	if after := l.peakMemory(); after > before+limit>>20 {
		l.T.Errorf("the daemon's peak memory rose from %d to %d MiB", before, after)
	}
}

func endsCommands(l lab) {
	first, second := l.node("web-0"), l.node("web-1")
	const endless = `trap '' TERM; echo begun >>/run/endless; sleep 4001 & echo begun; wait`
	awaitNone := func() {
		for _, node := range []string{first, second} {
			l.Eventually("it has ended on "+node, func() error { return l.trySh(node, "! pgrep -xf 'sleep 4001'").Err() })
		}
	}
	l.Refuses([]string{"exec", first, "--timeout", "200ms", "--shell", "--", endless}, "ended at its time limit")
	awaitNone()

	command := l.Begin("exec", "--shell", "--", endless)
	command.AwaitOutput(first + ": begun")
	command.AwaitOutput(second + ": begun")
	l.Equal("the exit status after Ctrl-C", command.Interrupt().Code, 1)
	awaitNone()

	l.Equal("a command that leaves a child behind", l.Try("exec", first, "--shell", "--", "while echo more; do sleep 0.1; done &").Code, 0)

	l.sh(first, "rm /run/endless")
	command = l.Begin("exec", first, "--shell", "--", strings.TrimPrefix(endless, "trap '' TERM;"))
	command.AwaitOutput(first + ": begun")
	l.Stop(syscall.SIGTERM)
	harness.Contains(l.T, command.Wait().Stdout, first+"! unknown", "may have run")
	l.Serve()
	l.Eventually("both answer again", func() error { return l.Try("exec", "true").Err() })
	l.Equal("the runs of a command that outlives the daemon", l.sh(first, "cat /run/endless; pkill -KILL -xf 'sleep 4001'"), "begun")

	l.sh(second, "systemctl stop muster-agent")
	l.Eventually("the second is away", func() error {
		if results, code := l.exec("true"); code != 1 || results[0].Outcome != "ok" || results[1].Outcome != "away" {
			return fmt.Errorf("exit status %d, and %+v", code, results)
		}
		return nil
	})
	l.sh(second, "systemctl start muster-agent")
	l.Run("wait", "--timeout", "10m")
}

func followsLogs(l lab) {
	first := l.node("web-0")
	say := func(words string) {
		l.sh(first, "systemd-run --quiet --wait --unit speaker sh -c 'echo "+words+"; sleep 0.1'")
	}
	say("before")
	logs := l.Begin("logs", "-f", "--role", "web", "speaker.service")
	logs.AwaitOutput(": before")
	say("after")
	logs.AwaitOutput(": after")
	harness.Contains(l.T, l.Output("logs", logs.Interrupt()), first+": ")
	l.Eventually("journalctl has ended", func() error { return l.trySh(first, "! pgrep -x journalctl").Err() })
}

func stopsAtAFailedCommand(l lab) {
	first, second := l.node("web-0"), l.node("web-1")
	runs := func() string {
		return l.trySh(first, "xargs </var/runs").Stdout + l.trySh(second, "xargs </var/runs").Stdout
	}
	l.Refuses([]string{"reboot", "--yes", "--if-needed", "--run", "echo old | tee -a /var/runs; false"}, "stopped at "+first, "Still to reboot: "+second)
	l.Equal("the finding", l.Why(first).Finding.ID, "rollout-stopped")
	l.Refuses([]string{"apply", "-f", "cluster.yaml"}, "stopped at "+first)
	l.Equal("the runs after an apply", runs(), "old\n")
	harness.Contains(l.T, l.Run("reboot", first, "--yes", "--if-needed", "--run", "echo new >>/var/runs"),
		"is called off, with its reboot, for "+second, "Not rebooted: "+first)
	l.Equal("the runs, and the rollout", fmt.Sprint(runs(), l.rolloutIs("idle")), "old new\n<nil>")
}
