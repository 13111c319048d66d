// Package sshd reads the node's SSH host keys, keeps the role's authorized keys, and waits until the login works.
package sshd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/retry"
)

const (
	port         = 22
	checkTimeout = 10 * time.Second
)

// HostKeys returns the public keys in sshd's usual place, each as its type and its base64.
func HostKeys(h host.Host) (keys []string) {
	for _, path := range host.List(h, "/etc/ssh", "ssh_host_*_key.pub") {
		data, _ := host.ReadFile(h, path) // one that is being rewritten is read next time
		if words := strings.Fields(string(data)); len(words) >= 2 {
			keys = append(keys, words[0]+" "+words[1])
		}
	}
	return keys
}

// Step returns the step "ssh". It is done once, so a later restart of sshd does not take the node out of service.
func Step() step.Step {
	return step.Step{
		Name:  "ssh",
		Needs: func(in step.Input) any { return step.NeedsIf(in.Assignment.SSHUser != "", in.Assignment.SSHUser) },
		Run:   step.UnlessProcess("has no sshd", awaitLogin),
	}
}

func awaitLogin(ctx context.Context, in step.Input, job step.Job) error {
	for pause := (retry.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second}); ; {
		own := cmp.Or(job.Directory().Addresses[in.Assignment.Networks[0].Name], netip.AddrFrom4([4]byte{127, 0, 0, 1}))
		err := check(ctx, in.Host, in.Assignment.SSHUser, netip.AddrPortFrom(own, port))
		if err == nil {
			job.Note("sshd answers, and the user %s exists", in.Assignment.SSHUser)
			return nil
		}
		job.Waiting("%v", err)
		if err := retry.Sleep(ctx, pause.Next(), job.Wake()); err != nil {
			return err
		}
	}
}

func check(ctx context.Context, h host.Host, user string, address netip.AddrPort) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if _, err := host.Output(ctx, h, "id", "-u", "--", user); err != nil {
		return fmt.Errorf("the login user %s does not exist: %w", user, err)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return fmt.Errorf("sshd does not answer: %w", err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(checkTimeout))
	greeting := make([]byte, len("SSH-"))
	if _, err := io.ReadFull(conn, greeting); err != nil || string(greeting) != "SSH-" {
		return fmt.Errorf("what listens on %s does not greet as sshd does", address)
	} else if len(HostKeys(h)) == 0 {
		return fmt.Errorf("sshd answers on %s, but /etc/ssh has no ssh_host_*_key.pub", address)
	}
	return nil
}
