//go:build bench

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const tofuProvider = "terraform-provider-openstack/openstack"

var mirror = flag.String("providers", filepath.Join(os.Getenv("HOME"), ".terraform.d", "plugins"),
	"a filesystem mirror that has OpenTofu's provider for OpenStack")

const tofuHead = `terraform {
  required_providers {
    openstack = { source = "` + tofuProvider + `" }
  }
}
provider "openstack" {
  cloud = "lab"
}
`

// tofuNode has the calls of the bare builder, in their order. With count, depends_on would make each server wait for every floating IP.
const tofuNode = `
resource "openstack_blockstorage_volume_v3" "node_N" {
  name = "NAME"
  size = 1
}
resource "openstack_networking_port_v2" "node_N" {
  name       = "NAME"
  network_id = "NETWORK"
}
resource "openstack_networking_floatingip_v2" "node_N" {
  pool    = "` + poolName + `"
  port_id = openstack_networking_port_v2.node_N.id
}
resource "openstack_compute_instance_v2" "node_N" {
  depends_on        = [openstack_networking_floatingip_v2.node_N]
  name              = "NAME"
  image_id          = "IMAGE"
  flavor_id         = "FLAVOR"
  availability_zone = "ZONE"
  network {
    port = openstack_networking_port_v2.node_N.id
  }
  block_device {
    uuid                  = "IMAGE"
    source_type           = "image"
    destination_type      = "local"
    boot_index            = 0
    delete_on_termination = true
  }
  block_device {
    uuid             = openstack_blockstorage_volume_v3.node_N.id
    source_type      = "volume"
    destination_type = "volume"
    boot_index       = -1
  }
}
`

// tofu is a directory with a configuration and its local state.
type tofu struct {
	dir string
	env []string
	// holding means that the state may have resources.
	holding bool
}

// findTofu says what is missing, if anything is.
func findTofu() error {
	if _, err := exec.LookPath("tofu"); err != nil {
		return errors.New("tofu is not on the PATH")
	}
	if found, _ := filepath.Glob(filepath.Join(*mirror, "*", tofuProvider, "*")); len(found) == 0 {
		return fmt.Errorf("%s lacks the provider %s: name a mirror that has it with -providers", *mirror, tofuProvider)
	}
	return nil
}

func startTofu(ctx context.Context, l *lab, count int) (builder, error) {
	providers, err := filepath.Abs(*mirror)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "muster-bench-")
	if err != nil {
		return nil, err
	}
	// The user's settings could lead to another cloud, or to a registry or a collector of traces.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		prefix, _, _ := strings.Cut(entry, "_")
		return slices.Contains([]string{"OS", "TF", "TOFU", "OTEL"}, prefix)
	})
	settings := filepath.Join(dir, "tofurc")
	t := &tofu{dir: dir, env: append(env, "OS_CLIENT_CONFIG_FILE="+l.cloudsFile, "TF_CLI_CONFIG_FILE="+settings, "CHECKPOINT_DISABLE=1", "TF_INPUT=0")}
	err = errors.Join(
		os.WriteFile(settings, fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", providers), 0o600),
		os.WriteFile(filepath.Join(dir, "main.tf"), []byte(tofuHead+l.forEachNode(tofuNode, withTofu, count)), 0o600))
	if err == nil {
		err = t.initialise(ctx)
	}
	if err != nil {
		t.Close(&err)
	}
	return t, err
}

func (t *tofu) initialise(ctx context.Context) error {
	if _, err := t.run(ctx, "init"); err != nil {
		return err
	}
	versions, err := t.run(ctx, "version")
	if err == nil {
		slog.Info("found", "versions", strings.Join(strings.Fields(versions), " "))
	}
	return err
}

func (t *tofu) run(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "tofu", append(args, "-no-color")...)
	// Ctrl-C must not reach it.
	command.Dir, command.Env, command.SysProcAttr = t.dir, t.env, &syscall.SysProcAttr{Setpgid: true}
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(os.Interrupt) }, time.Minute
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("cannot run tofu %s: %w\n%s", args[0], err, output)
	}
	return string(output), err
}

// walk runs a command that goes through the resources. It goes on after an interrupt, at which the provider would drop its calls
// and never learn what they made.
func (t *tofu) walk(ctx context.Context, args ...string) error {
	return finish(ctx, func(ctx context.Context) error {
		_, err := t.run(ctx, append(args, fmt.Sprint("-parallelism=", parallelism))...)
		return err
	})
}

func (t *tofu) build(ctx context.Context) error {
	t.holding = true
	return t.walk(ctx, "apply", "-auto-approve")
}

func (t *tofu) plan(ctx context.Context) error { return t.walk(ctx, "plan", "-detailed-exitcode") }

func (t *tofu) remove(ctx context.Context) error {
	err := t.walk(ctx, "destroy", "-auto-approve")
	t.holding = err != nil
	return err
}

func (t *tofu) Close(err *error) {
	if t.holding {
		*err = errors.Join(*err, fmt.Errorf("OpenTofu's state is kept in %s", t.dir))
		return
	}
	*err = errors.Join(*err, os.RemoveAll(t.dir))
}
