package prepare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/wire"
)

// kernelSettings are a role's, with the defaults worked in.
type kernelSettings struct {
	SwapOff  bool
	Modules  []string
	Sysctls  map[string]string
	Booleans map[string]bool
}

func settingsOf(a *wire.Assignment) kernelSettings {
	k, usual := a.Prepare.Kernel, a.Kind != "" && a.Ignition != nil
	s := kernelSettings{SwapOff: switchedOn(k.DisableSwap, usual), Sysctls: map[string]string{}, Booleans: map[string]bool{}}
	if switchedOn(k.Overlay, usual) && !slices.Contains(k.Modules, "overlay") {
		s.Modules = []string{"overlay"}
	}
	if switchedOn(k.IPForward, usual) {
		s.Sysctls["net.ipv4.ip_forward"] = "1"
	}
	if switchedOn(k.ContainerManageCgroup, usual) {
		s.Booleans["container_manage_cgroup"] = true
	}
	s.Modules = append(s.Modules, k.Modules...)
	maps.Copy(s.Sysctls, k.Sysctls)
	maps.Copy(s.Booleans, k.SELinuxBooleans)
	return s
}

func kernelNeeds(in steps.Input) any {
	s := settingsOf(in.Assignment)
	if !s.SwapOff && len(s.Modules)+len(s.Sysctls)+len(s.Booleans) == 0 {
		return nil
	}
	s.Booleans = booleansOf(in, "kernel")
	return s
}

func runKernel(ctx context.Context, in steps.Input, job steps.Job) error {
	h, s := in.Host, settingsOf(in.Assignment)
	// Each setting is tried before it is kept, so that a wrong one does not spoil the next boot. Modules bring sysctls.
	var modules, sysctls strings.Builder
	for _, module := range s.Modules {
		// This spares an image without modprobe whose kernel has the module built in.
		if !host.Exists(h, "/sys/module/"+strings.ReplaceAll(module, "-", "_")) {
			if err := run(ctx, h, job, "modprobe", "--", module); err != nil {
				return fmt.Errorf("cannot load the module %s: %w", module, err)
			}
		}
		modules.WriteString(module + "\n")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Sysctls)) {
		if err := setSysctl(h, name, s.Sysctls[name]); err != nil {
			return fmt.Errorf("cannot set the sysctl %s; check its name and value, and the module that brings it: %w", name, err)
		}
		sysctls.WriteString(name + " = " + s.Sysctls[name] + "\n")
	}
	files := map[string][]byte{}
	if modules.Len() > 0 {
		files["/etc/modules-load.d/muster.conf"] = []byte(generated + modules.String())
	}
	if sysctls.Len() > 0 {
		// The name sorts after 99-sysctl.conf, where hardened images turn forwarding off.
		files["/etc/sysctl.d/99-zz-muster.conf"] = []byte(generated + sysctls.String())
	}
	if err := replaceFiles(h, job, files); err != nil {
		return err
	}
	if s.SwapOff {
		if err := disableSwap(ctx, h, job); err != nil {
			return fmt.Errorf("cannot turn swap off: %w", err)
		}
	}
	return setBooleans(ctx, in, job, "kernel")
}

func setSysctl(h host.Host, name, value string) error {
	path, err := host.Path(h, "/proc/sys/"+strings.ReplaceAll(name, ".", "/"))
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value + "\n")
	return errors.Join(err, file.Close())
}

func disableSwap(ctx context.Context, h host.Host, job steps.Job) error {
	if _, err := host.EditFile(h, fstab, withoutSwap); err != nil {
		return err
	}
	// zram and GPT swap partitions come without fstab, but only through this target.
	dir, err := host.Path(h, "/etc/systemd/system")
	if err != nil {
		return err
	}
	if err := os.Symlink("/dev/null", filepath.Join(dir, "swap.target")); err != nil && !os.IsExist(err) {
		return err
	}
	swaps, err := host.ReadFile(h, "/proc/swaps")
	if err != nil || strings.Count(string(swaps), "\n") < 2 { // the first line is a heading
		return err
	}
	return run(ctx, h, job, "swapoff", "--all")
}

// booleansOf returns the SELinux booleans that a step sets. They all fall to the last step that the role has of
// kernel, runtime and node-packages, because packages bring booleans: container-selinux comes with the runtime.
func booleansOf(in steps.Input, step string) map[string]bool {
	last := "kernel"
	if role := &in.Assignment.Prepare; len(role.NodePackages) > 0 {
		last = "node-packages"
	} else if role.Runtime.Name != "" {
		last = "runtime"
	}
	if step != last {
		return nil
	}
	return settingsOf(in.Assignment).Booleans
}

func setBooleans(ctx context.Context, in steps.Input, job steps.Job, step string) error {
	booleans := booleansOf(in, step)
	if len(booleans) == 0 || in.Host.Kind() != wire.Machine {
		return nil
	}
	if !host.Exists(in.Host, "/sys/fs/selinux/enforce") {
		job.Note("skipped SELinux booleans: SELinux is off")
		return nil
	}
	args := []string{"-P"}
	for _, name := range slices.Sorted(maps.Keys(booleans)) {
		_, named := in.Assignment.Prepare.Kernel.SELinuxBooleans[name]
		switch {
		case host.Exists(in.Host, "/sys/fs/selinux/booleans/"+name):
			args = append(args, fmt.Sprintf("%s=%t", name, booleans[name]))
		case named:
			return fmt.Errorf("cannot set the SELinux boolean %s: the policy has none of that name; check it, or install the package that brings it", name)
		default:
			job.Note("skipped the SELinux boolean %s: the policy has none of that name", name)
		}
	}
	if len(args) == 1 {
		return nil
	}
	return run(ctx, in.Host, job, "setsebool", args...)
}
