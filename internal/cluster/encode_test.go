package cluster_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// wantRoundTrip sends a valid Spec through the file's format and through the API's.
func wantRoundTrip(t interface{ Fatalf(string, ...any) }, spec *cluster.Spec) {
	asYAML, yamlErr := spec.YAML()
	asJSON, jsonErr := json.Marshal(spec)
	fromYAML, parseErr := cluster.Parse("f", asYAML)
	var fromJSON cluster.Spec
	if err := errors.Join(yamlErr, jsonErr, parseErr, json.Unmarshal(asJSON, &fromJSON)); err != nil {
		t.Fatalf("%v\nin:\n%s", err, asYAML)
	}
	if diff := cmp.Diff(spec, fromYAML, byAddress) + cmp.Diff(spec, &fromJSON, byAddress); diff != "" {
		t.Fatalf("%s\nin:\n%s", diff, asYAML)
	}
}

func TestYAMLIsBlockStyle(t *testing.T) {
	spec := validSpec(t, edited(fileHead, "process", "docker", "127.9", "10.9")+"- {name: a, count: 0, image: 1.10, metadata: {on: no}}")
	data, err := spec.YAML()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"apiVersion: muster/v1\nname: demo\n", "\nprovider:\n  docker: {}\n", "\n  tokenLifetime: 24h\n", "\nroles:\n  - name: a\n    count: 0\n",
		"\n    image: \"1.10\"\n", "\n      \"on\": \"no\"\n", "\n      timeout: 10m\n",
	} {
		if !strings.Contains(string(data), want) {
			t.Errorf("no %q in:\n%s", want, data)
		}
	}
}

func TestSpecRoundTrips(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	awkward := rapid.SampledFrom([]string{"null", "~", "<<", "010", "1.10", "yes", "a: b", "a #b", " a ", "“a”", "a\u00a0b", "- a", "*a", "%a", "a\n b\n\n", "a \nb", "\u2028", "\x7f"})
	anyText := rapid.OneOf(awkward, rapid.StringN(1, 20, -1), rapid.StringMatching(`[ -~\n]{1,20}`))
	oneLine := anyText.Filter(func(s string) bool { return !strings.ContainsFunc(s, unicode.IsControl) })
	rapid.Check(t, func(t *rapid.T) {
		b := cluster.Bundle{Files: map[setting.File][]byte{}, Spec: cluster.Spec{
			APIVersion: cluster.APIVersion,
			Name:       rapid.StringMatching(`null|no|[a-z0-9]{1,8}`).Draw(t, "name"),
			Provider:   cluster.Provider{Docker: &cluster.Docker{Egress: rapid.Bool().Draw(t, "egress")}},
			Metadata:   rapid.MapOfN(oneLine, oneLine, 1, 3).Draw(t, "metadata"),
		}}
		for i, cidr := range rapid.Permutation([]string{"10.9.0.0/24", "10.9.4.0/22", "fd00::/64"}).Draw(t, "ranges") {
			b.Spec.Networks = append(b.Spec.Networks, cluster.Network{Name: fmt.Sprint("n", i), CIDR: netip.MustParsePrefix(cidr)})
		}
		for i := range rapid.IntRange(1, 3).Draw(t, "roles") {
			port := rapid.IntRange(1, 65535).Draw(t, "port")
			role := cluster.Role{
				Name:        fmt.Sprint("r", i),
				Kind:        rapid.SampledFrom([]setting.Kind{"", setting.Master, setting.Worker}).Draw(t, "kind"),
				Count:       rapid.IntRange(0, 9).Draw(t, "count"),
				SkipIndexes: rapid.SliceOfN(rapid.IntRange(0, 9), 1, 3).Draw(t, "skip"),
				Networks:    rapid.SliceOf(rapid.SampledFrom([]string{"n0", "n1", "n2"})).Draw(t, "networks"),
				Image:       oneLine.Draw(t, "image"),
				Ports:       []cluster.Opening{{Port: setting.Port{From: port, To: rapid.IntRange(port, 65535).Draw(t, "to"), Protocol: "udp"}}},
				Ignition: cluster.Ignition{
					File:    setting.File(anyText.Draw(t, "file")),
					Timeout: setting.Duration(rapid.Int64Range(0, 1e6).Draw(t, "timeout") * rapid.SampledFrom([]int64{1, 1e9, 6e10}).Draw(t, "unit")),
				},
			}
			b.Files[role.Ignition.File] = nil
			b.Spec.Roles = append(b.Spec.Roles, role)
		}
		if err := b.Validate(); err != nil {
			t.Fatal(err)
		}
		wantRoundTrip(t, &b.Spec)
	})
}

func FuzzParse(f *testing.F) {
	for _, file := range []string{
		smallFile, fullFile, "a: &a {<<: *a}",
		smallFile + "extraConfig: {a: [1, 1.5, yes, '22:22', ~, {b: !!float 1e3}]}\ninventory: {vars: {c: !unsafe '{{ d }}'}}",
		oneRole("ports: [{port: 53, protocol: UDP, from: [cluster, 10.0.0.1, 'fd00::/64']}, {protocol: 112}, {protocol: 99}, 9/sctp]"),
		oneRole("ports: [80, 1-2/udp], ignition: {url: 'https://a.test', timeout: 1m}") + "defaults: &d {metadata: {a: b}, skipIndexes: 0}",
		edited(fullFile, "cloud: mycloud", "kuryr: , router: r, ingress: {ssh: 10.0.0.0/8}", "count: 3", "count: 1, fixedIPs: {ctlplane: [10.213.1.9]}"),
	} {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		spec, err := cluster.Parse("f", data)
		if err == nil {
			wantRoundTrip(t, spec)
			return
		}
		var mistakes *cluster.Error
		if !errors.As(err, &mistakes) || min(len(mistakes.Problems), 101) != strings.Count(err.Error(), "\n")+1 {
			t.Fatalf("want one line for each mistake, got %q", err)
		}
		if strings.ContainsFunc(err.Error(), func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Fatalf("the message has a control character: %q", err)
		}
	})
}
