//go:build bench

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/muster/muster/test/bench/rig"
)

// serfFleet has Serf's LAN defaults, with no encryption. Its agents are watched through their logs, which costs them nothing more.
type serfFleet struct {
	agents []*exec.Cmd
	// observer is the one given member that changes and failures have to reach.
	observer int

	mu sync.Mutex // guards the rest
	// alive has each agent's view, and updates counts the changes of tags that the observer has heard, by agent.
	alive   []map[string]bool
	updates map[string]int
}

func serfName(agent int) string    { return fmt.Sprint("bench-worker-", agent) }
func serfAddress(agent int) string { return fmt.Sprintf("127.50.%d.%d", agent/250, agent%250+2) }

var serfEvent = regexp.MustCompile(`serf: EventMember(Join|Failed|Update): (\S+)`)

func (s *serfFleet) start(ctx context.Context, count int) (time.Duration, error) {
	s.observer, s.updates = sources, map[string]int{}
	for range count {
		s.alive = append(s.alive, map[string]bool{})
	}
	began := time.Now()
	for agent := range count {
		address := serfAddress(agent)
		command := exec.Command(filepath.Join(*rig.Bin, "bench", "serf"), "agent", "-node", serfName(agent), "-bind", address, "-rpc-addr", address+":7373",
			"-tag", "container=absent", "-tag", "ctlplane="+address, "-retry-join", serfAddress(0), "-retry-interval", "1s")
		log, err := command.StdoutPipe()
		if err == nil {
			err = command.Start()
		}
		if err != nil {
			return 0, err
		}
		s.agents = append(s.agents, command)
		go s.follow(agent, log)
		// The others would otherwise find nobody, and wait a second.
		if agent == 0 {
			if err := s.await(ctx, "the first runs", func() bool { return len(s.alive[0]) > 0 }); err != nil {
				return 0, err
			}
		}
	}
	err := s.await(ctx, "each lists every other", func() bool {
		for _, view := range s.alive {
			if len(view) < count {
				return false
			}
		}
		return true
	})
	return time.Since(began), err
}

func (s *serfFleet) follow(agent int, log io.Reader) {
	for lines := bufio.NewScanner(log); lines.Scan(); {
		event := serfEvent.FindStringSubmatch(lines.Text())
		s.mu.Lock()
		switch {
		case event == nil:
		case event[1] == "Join":
			s.alive[agent][event[2]] = true
		case event[1] == "Failed":
			delete(s.alive[agent], event[2])
		case agent == s.observer:
			s.updates[event[2]]++
		}
		s.mu.Unlock()
	}
}

func (s *serfFleet) await(ctx context.Context, what string, holds func() bool) error {
	return rig.Poll(ctx, what, time.Millisecond, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return holds()
	})
}

type (
	rpcHeader struct {
		Command string
		Seq     uint64
	}
	rpcHandshake struct{ Version int32 }
	rpcTags      struct{ Tags map[string]string }
)

// timeChanges speaks Serf's RPC, because starting "serf tags" would count against it.
func (s *serfFleet) timeChanges(ctx context.Context, into *figures) error {
	return timeEach(ctx, &into.change, func(ctx context.Context, source int, state string) (time.Duration, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", serfAddress(source)+":7373")
		if err != nil {
			return 0, err
		}
		defer conn.Close()
		s.mu.Lock()
		before := s.updates[serfName(source)]
		s.mu.Unlock()
		rpc, began := codec.NewEncoder(conn, &codec.MsgpackHandle{WriteExt: true}), time.Now()
		if err := errors.Join(rpc.Encode(rpcHeader{"handshake", 1}), rpc.Encode(rpcHandshake{1}),
			rpc.Encode(rpcHeader{"tags", 2}), rpc.Encode(rpcTags{map[string]string{"container": state}})); err != nil {
			return 0, err
		}
		err = s.await(ctx, "the tag arrives", func() bool { return s.updates[serfName(source)] > before })
		return time.Since(began), err
	})
}

func (s *serfFleet) pid(agent int) int { return s.agents[agent].Process.Pid }

func (s *serfFleet) awaitFailure(ctx context.Context, agent int) error {
	return s.await(ctx, "it has failed", func() bool { return !s.alive[s.observer][serfName(agent)] })
}

func (s *serfFleet) stop(err *error) {
	for _, agent := range s.agents {
		*err = errors.Join(*err, agent.Process.Kill())
	}
	for _, agent := range s.agents {
		_ = agent.Wait() // it was killed
	}
}
