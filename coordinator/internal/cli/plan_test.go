package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/daemon"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/test/markers"
)

// cloudSite is a daemon on the fake OpenStack, whose servers never call.
type cloudSite struct {
	t       *testing.T
	dir     string
	cloud   *fakecloud.Cloud
	daemon  *daemon.Daemon
	markers markers.Set
	// input is what the operator types.
	input string
}

func newCloudSite(t *testing.T) *cloudSite {
	if testing.Short() {
		t.Skip("it runs a daemon on real timers")
	}
	dir, err := os.MkdirTemp("", "plan") // a socket's path must be short
	s := &cloudSite{t: t, dir: dir, cloud: fakecloud.New(t), markers: markers.Set{Origin: "https://a.test"}}
	s.must(err)
	t.Cleanup(func() { s.must(os.RemoveAll(dir)) })
	t.Setenv("OS_CLIENT_CONFIG_FILE", s.cloud.WriteClouds(dir))
	s.write("release/VERSION", "1")
	s.write("release/"+runtime.GOARCH+"/muster-agent", "agent")
	s.daemon, err = daemon.Start(daemon.Options{StateDir: dir, Agent: dir + "/release"})
	s.must(err)
	t.Cleanup(func() {
		if s.daemon != nil {
			s.must(s.daemon.Close())
		}
	})
	return s
}

func (s *cloudSite) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *cloudSite) write(name, contents string) {
	name = filepath.Join(s.dir, name)
	s.must(os.MkdirAll(filepath.Dir(name), 0o700))
	s.must(os.WriteFile(name, []byte(contents), 0o600))
}

// writeMarked writes a cluster file with new markers, and returns its path.
func (s *cloudSite) writeMarked(environment string) string {
	spec, err := cluster.Parse("test", fmt.Appendf(nil, `{apiVersion: muster/v1, name: c, environment: %s,
	  coordinator: {address: "127.%d.50.1"}, provider: {openstack: {cloud: %s}}, networks: [{name: lab, cidr: 10.213.0.0/24}],
	  roles: [{name: m, kind: master, count: 1, image: blank, flavor: m1.tiny, userData: [part],
	    repos: [{name: r, url: "https://a.test/"}], aws: {accessKeyID: AKIA, secretAccessKeyFile: aws}}]}`,
		environment, 96+os.Getpid()%30, fakecloud.Entry))
	s.must(err)
	s.markers.Fill(spec)
	data, err := spec.YAML()
	s.must(err)
	s.write("cluster.yaml", string(data))
	s.write("aws", s.markers.New("the AWS secret"))
	s.write("part", "#!/bin/sh\necho "+s.markers.New("user-data"))
	return filepath.Join(s.dir, "cluster.yaml")
}

func (s *cloudSite) try(args ...string) (string, error) {
	var out bytes.Buffer
	root := rootCommand()
	root.SilenceUsage, root.SilenceErrors = true, true
	root.PersistentFlags().String("state-dir", s.dir, "")
	root.SetIn(strings.NewReader(s.input))
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetArgs(args)
	err := root.ExecuteContext(s.t.Context())
	return out.String(), err
}

func (s *cloudSite) run(args ...string) string {
	s.t.Helper()
	out, err := s.try(args...)
	s.must(err)
	return out
}

func (s *cloudSite) page(path string) string {
	base, key, _ := strings.Cut(s.daemon.PageURL, "#key=")
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, base+path, nil)
	s.must(err)
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.must(err)
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("/%s: %s", path, response.Status)
	}
	return string(body)
}

func (s *cloudSite) says(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestNoMarkerIsShownOnOpenStack(t *testing.T) {
	s := newCloudSite(t)
	shown := map[string]string{}
	var file string
	for _, round := range []string{"creation", "change"} {
		file = s.writeMarked("dev")
		shown["the plan of "+round] = s.run("plan", "-f", file)
		shown["the JSON plan of "+round] = s.run("plan", "-f", file, "-o", "json")
		shown["the apply of "+round] = s.run("apply", "-f", file, "--yes", "--allow-delete", "--no-wait", "--skip-membership")
		for _, command := range []string{"events", "events -o json", "why c-m-0", "why c-m-0 -o json", "nodes -o json"} {
			shown[command] += s.run(strings.Fields(command)...)
		}
		for _, path := range []string{"", "metrics", "v1/status", "v1/timeline", "v1/events", "v1/nodes/c-m-0/why"} {
			shown["the page's /"+path] += s.page(path)
		}
	}
	for where, text := range shown {
		if keys := s.markers.In(text); len(keys) > 0 {
			t.Errorf("%s shows %v", where, keys)
		}
	}
	s.says(shown["the plan of change"], "server c-m-0", "metadata.marked_metadata: (not shown) -> (not shown)",
		"schedulerHints: (not shown) -> (not shown) (forces replacement)")

	t.Log("the search finds the markers where they belong, and one in a public key")
	s.says(fmt.Sprint(s.markers.In(fmt.Sprint(s.cloud.Objects("servers")))), "roles.metadata", "roles.serviceMetadata", "roles.nodeLabels")
	keys := s.markers.In(s.run("plan", "-f", s.writeMarked(s.markers.New("environment"))))
	if !slices.Equal(keys, []string{"environment"}) {
		t.Errorf("the search finds %v", keys)
	}
}

func TestAPlanNamesAServerThatIsOff(t *testing.T) {
	s := newCloudSite(t)
	file := s.writeMarked("dev")
	s.run("apply", "-f", file, "--yes", "--no-wait")
	s.run("plan", "-f", file, "--detailed-exitcode")
	s.cloud.Set(fmt.Sprint(s.cloud.Objects("servers")["servers"][0]["id"]), "status", "SHUTOFF")
	out, err := s.try("plan", "-f", file, "--detailed-exitcode")
	if !errors.Is(err, program.Exit(2)) {
		t.Errorf("got %v, want exit status 2", err)
	}
	s.says(out, "No changes.", "c-m-0: its server is not running")
}
