package specfile_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/internal/cluster"
)

var providers = []string{"openstack", "docker", "process"}

func filledIn(template []byte) []byte {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIIqI4910CfGV/VLbLTy6XXLKZwm/HZQSG/N0iAG0D29c"
	return []byte(strings.NewReplacer("sshKeys: [CHANGE-ME]", "sshKeys: ["+key+"]", "[CHANGE-ME]", "[10.0.0.0/8]").Replace(string(template)))
}

func TestOpenStackTemplateAsksWhoMayConnect(t *testing.T) {
	data, err := specfile.Template("openstack", "demo")
	if err != nil {
		t.Fatal(err)
	}
	_, err = specfile.Load(write(t, map[string]string{"cluster.yaml": string(data)}))
	mistakes, refused := errors.AsType[*cluster.Error](err)
	if !refused || !mistakes.OnlyPlaceholders() {
		t.Fatalf("the template gives %v, want only placeholders", err)
	}
	var paths []string
	for _, p := range mistakes.Problems {
		paths = append(paths, p.Path)
	}
	want := []string{"provider.openstack.ingress.ssh[0]", "provider.openstack.ingress.api[0]", "defaults.sshKeys[0]"}
	if !slices.Equal(paths, want) {
		t.Errorf("the placeholders are %q, want %q", paths, want)
	}
}

func TestTemplatesAreValidAlone(t *testing.T) {
	for _, provider := range providers {
		for _, name := range []string{"prod-1", "null", "no", "010"} {
			data, err := specfile.Template(provider, name)
			if err != nil {
				t.Fatal(err)
			}
			b, err := specfile.Load(write(t, map[string]string{"cluster.yaml": string(filledIn(data))}))
			if err != nil {
				t.Fatalf("%s: %v", provider, err)
			}
			if b.Spec.Name != name || b.Spec.Provider.Name() != provider || len(b.Spec.Nodes()) != 3 {
				t.Errorf("Template(%q, %q) gives %+v", provider, name, b.Spec)
			}
		}
	}
}

func TestTemplatesCommentedKeysWork(t *testing.T) {
	// sshKeys stays out, as its sample is no key.
	commented := regexp.MustCompile(`(?m)^( *)# (- name:|  \w+:|domain:|nodeGroup:|hostnameFormat:|sshUser:|keyName:|ports:)`)
	for _, provider := range providers {
		data, err := specfile.Template(provider, "demo")
		if err != nil {
			t.Fatal(err)
		}
		spec, err := cluster.Parse(provider, commented.ReplaceAll(filledIn(data), []byte("$1$2")))
		if err != nil {
			t.Fatal(err)
		}
		if role := spec.BootstrapRole(); role == nil || role.Serve.Worker != "worker.ign" || spec.Domain != "example.test" {
			t.Errorf("%s with its comments taken out gives %+v", provider, spec)
		}
	}
}

func TestTemplateRefuses(t *testing.T) {
	for _, tc := range []struct{ provider, name, want string }{
		{"aws", "demo", "choose openstack, docker or process"},
		{"", "demo", "choose openstack, docker or process"},
		{"openstack", "My Cluster", "cannot be part of a host name"},
		{"openstack", "CHANGE-ME", "is a placeholder"},
		{"process", "", "give the cluster a name"},
		{"process", "My Cluster", "cannot be part of a host name"},
		{"process", "a\ndomain: b", "cannot be part of a host name"},
		{"process", strings.Repeat("a", 60), "shorten it to 63"},
	} {
		if _, err := specfile.Template(tc.provider, tc.name); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("Template(%q, %q) = %v, want %q", tc.provider, tc.name, err, tc.want)
		}
	}
}
