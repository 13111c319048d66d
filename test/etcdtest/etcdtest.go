// Package etcdtest runs real etcd on loopback, with TLS, for tests and benchmarks.
package etcdtest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/retry"
)

const (
	// Installed is where the lab's node image has Debian's etcd.
	Installed = "/usr/bin/etcd"
	// The ports are below those that the kernel hands out, so no connection takes one while its member is down.
	clientPort, peerPort = "12379", "12380"
	startTimeout         = 2 * time.Minute
)

// clusters counts those of this process, each of which has addresses of its own.
var clusters atomic.Int32

// Cluster is a running etcd.
type Cluster struct {
	// Each client has to show Certificate. It is also the members' own, and signs itself, so CA is the same file.
	CA, Certificate, Key string

	program, dir string
	flags        []string
	hosts        []string
	members      []*exec.Cmd
}

// ForTest takes the program out of the lab's node image, so that nothing is installed on this machine.
func ForTest(t *testing.T, members int, flags ...string) *Cluster {
	t.Helper()
	dir := t.TempDir()
	program := filepath.Join(dir, "etcd")
	script := `docker run --rm --network none --label muster.test=1 --entrypoint cat muster-lab-node "$0" >"$1" && chmod +x "$1"`
	if output, err := exec.Command("sh", "-c", script, Installed, program).CombinedOutput(); err != nil {
		t.Fatalf("cannot take etcd from the node image (%v): run make image-node\n%s", err, output)
	}
	c, err := Start(program, dir, members, flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// Start returns once the cluster has a leader. Close has to follow.
func Start(program, dir string, members int, flags ...string) (*Cluster, error) {
	c := &Cluster{Certificate: filepath.Join(dir, "etcd.pem"), Key: filepath.Join(dir, "etcd-key.pem"),
		program: program, dir: dir, flags: flags, members: make([]*exec.Cmd, members)}
	c.CA = c.Certificate
	first := int(clusters.Add(1)) * 5
	for i := range members {
		c.hosts = append(c.hosts, fmt.Sprintf("127.%d.%d.%d", 224+os.Getpid()/250%30, os.Getpid()%250, first+i))
	}
	err := c.makeCertificate()
	for i := range members {
		if err == nil {
			err = c.Revive(i)
		}
	}
	if err == nil {
		err = c.await()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) makeCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{NotAfter: time.Now().AddDate(0, 0, 1), IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "etcd"
	for _, host := range c.hosts {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(host))
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return errors.Join(certificateErr, keyErr,
		os.WriteFile(c.Certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600),
		os.WriteFile(c.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
}

// Revive starts a member that does not run.
func (c *Cluster) Revive(member int) error {
	var peers []string
	for _, host := range c.hosts {
		peers = append(peers, host+"=http://"+net.JoinHostPort(host, peerPort))
	}
	host := c.hosts[member]
	forClients, forPeers := "https://"+net.JoinHostPort(host, clientPort), "http://"+net.JoinHostPort(host, peerPort)
	log, err := os.OpenFile(filepath.Join(c.dir, host+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(c.program, append([]string{
		"--name", host, "--data-dir", filepath.Join(c.dir, host), "--initial-cluster", strings.Join(peers, ","),
		"--listen-client-urls", forClients, "--advertise-client-urls", forClients,
		"--listen-peer-urls", forPeers, "--initial-advertise-peer-urls", forPeers,
		"--client-cert-auth", "--trusted-ca-file", c.CA, "--cert-file", c.Certificate, "--key-file", c.Key,
	}, c.flags...)...)
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	c.members[member] = command
	return nil
}

func (c *Cluster) await() error {
	pair, err := tls.LoadX509KeyPair(c.Certificate, c.Key)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	config := &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for pause := (retry.Backoff{First: 100 * time.Millisecond, Max: time.Second}); pause.Wait(ctx) == nil; {
		response, err := client.Get("https://" + net.JoinHostPort(c.hosts[0], clientPort) + "/health")
		if err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return nil
		}
	}
	log, _ := os.ReadFile(filepath.Join(c.dir, c.hosts[0]+".log"))
	return fmt.Errorf("etcd is not healthy after %s:\n%s", startTimeout, log)
}

// Kill ends a member, if it runs.
func (c *Cluster) Kill(member int) {
	if command := c.members[member]; command != nil {
		_ = command.Process.Kill()
		_ = command.Wait()
		c.members[member] = nil
	}
}

// Close ends every member.
func (c *Cluster) Close() {
	for member := range c.members {
		c.Kill(member)
	}
}

// URL returns the --store of a cluster with this name.
func (c *Cluster) URL(name string) string {
	return "etcd://" + strings.Join(c.hosts, ":"+clientPort+",") + ":" + clientPort + "/" + name
}

// Flags returns those of muster serve and muster restore.
func (c *Cluster) Flags(name string) []string {
	return []string{"--store", c.URL(name), "--store-ca", c.CA, "--store-cert", c.Certificate, "--store-key", c.Key}
}
