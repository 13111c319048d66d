//go:build real

package docker

import (
	"regexp"
	"syscall"
	"testing"
)

func TestRealAnEmptyStateBesideMarkedContainers(t *testing.T) {
	queue.Join(t)
	lost, l := start(t, "orphan"), start(t, "orphan")
	file := l.file("\nnetworks: [{name: ctlplane, cidr: 10.213.48.0/24}]\nroles: [{name: w, count: 1, image: %s}]", image)
	lost.Apply(file, "--no-wait")
	lost.Stop(syscall.SIGTERM)

	l.Write("cluster.yaml", file)
	refusal := l.Refuses([]string{"plan", "-f", "cluster.yaml"}, "orphan-w-0", "muster restore", "another name").Stderr
	mark := regexp.MustCompile(`--mark (\w+)`).FindStringSubmatch(refusal)[1]
	l.Run("destroy", "-f", "cluster.yaml", "--mark", mark, "--yes")
	filter := "--filter=label=muster.cluster-id=" + mark
	if left := l.program("docker", "ps", "--all", "--quiet", filter) + l.program("docker", "network", "ls", "--quiet", filter); left != "" {
		t.Errorf("Docker still has %s", left)
	}
	l.Run("plan", "-f", "cluster.yaml")
}
