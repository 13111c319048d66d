// Package kernel has the step that sets modules, sysctls, swap and SELinux booleans.
package kernel

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/storage"
	"github.com/muster/muster/internal/wire"
)

// kernelSettings are a role's, with the defaults worked in.
type kernelSettings struct {
	SwapOff  bool
	Modules  []string
	Sysctls  map[string]string
	Booleans map[string]bool
}

func settingsOf(in step.Input) kernelSettings {
	k, usual := in.Assignment.Prepare.Kernel, in.Profile.RunsContainers
	s := kernelSettings{SwapOff: step.SwitchedOn(k.DisableSwap, usual), Sysctls: map[string]string{}, Booleans: map[string]bool{}}
	if step.SwitchedOn(k.Overlay, usual) && !slices.Contains(k.Modules, "overlay") {
		s.Modules = []string{"overlay"}
	}
	if step.SwitchedOn(k.IPForward, usual) {
		s.Sysctls["net.ipv4.ip_forward"] = "1"
	}
	if step.SwitchedOn(k.ContainerManageCgroup, usual) {
		s.Booleans["container_manage_cgroup"] = true
	}
	s.Modules = append(s.Modules, k.Modules...)
	maps.Copy(s.Sysctls, k.Sysctls)
	maps.Copy(s.Booleans, k.SELinuxBooleans)
	return s
}

// Step returns the step "kernel", which applies the role's kernel settings.
func Step() step.Step {
	return step.Step{Name: "kernel", Configures: true, Needs: kernelNeeds, Run: step.WithKernel(runKernel), Undo: step.RemoveFiles}
}

func kernelNeeds(in step.Input) any {
	s := settingsOf(in)
	if !s.SwapOff && len(s.Modules)+len(s.Sysctls)+len(s.Booleans) == 0 {
		return nil
	}
	s.Booleans = Booleans(in, "kernel")
	return s
}

func runKernel(ctx context.Context, in step.Input, job step.Job) error {
	h, s := in.Host, settingsOf(in)
	// Each setting is tried before it is kept, so that a wrong one does not spoil the next boot. Modules bring sysctls.
	var modules, sysctls strings.Builder
	for _, module := range s.Modules {
		// This spares an image without modprobe whose kernel has the module built in.
		if !host.Exists(h, "/sys/module/"+strings.ReplaceAll(module, "-", "_")) {
			if err := step.Exec(ctx, h, job, "modprobe", "--", module); err != nil {
				return fmt.Errorf("cannot load the module %s: %w", module, err)
			}
		}
		modules.WriteString(module + "\n")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Sysctls)) {
		if err := host.WriteControl(h, "/proc/sys/"+strings.ReplaceAll(name, ".", "/"), s.Sysctls[name]+"\n"); err != nil {
			return fmt.Errorf("cannot set the sysctl %s; check its name and value, and the module that brings it: %w", name, err)
		}
		sysctls.WriteString(name + " = " + s.Sysctls[name] + "\n")
	}
	files := map[string][]byte{}
	if modules.Len() > 0 {
		files["/etc/modules-load.d/muster.conf"] = []byte(step.Generated + modules.String())
	}
	if sysctls.Len() > 0 {
		// The name sorts after 99-sysctl.conf, where hardened images turn forwarding off.
		files["/etc/sysctl.d/99-zz-muster.conf"] = []byte(step.Generated + sysctls.String())
	}
	if err := step.ReplaceFiles(h, job, files); err != nil {
		return err
	}
	if s.SwapOff {
		if err := storage.DisableSwap(ctx, h, job); err != nil {
			return fmt.Errorf("cannot turn swap off: %w", err)
		}
	}
	return SetBooleans(ctx, in, job, "kernel")
}

// Booleans returns the SELinux booleans that a step sets. They all fall to the last step that the role has of
// kernel, runtime and node-packages, because packages bring booleans: container-selinux comes with the runtime.
func Booleans(in step.Input, stepName string) map[string]bool {
	last := "kernel"
	if role := &in.Assignment.Prepare; len(role.NodePackages) > 0 {
		last = "node-packages"
	} else if role.Runtime.Name != "" {
		last = "runtime"
	}
	if stepName != last {
		return nil
	}
	return settingsOf(in).Booleans
}

// SetBooleans sets those that fall to the named step.
func SetBooleans(ctx context.Context, in step.Input, job step.Job, stepName string) error {
	booleans := Booleans(in, stepName)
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
	return step.Exec(ctx, in.Host, job, "setsebool", args...)
}
