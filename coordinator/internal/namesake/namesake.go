// Package namesake tells a new cluster from one that runs already, and whose state this daemon lacks. It does no I/O.
package namesake

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

// validMark has no underscore, which ends the cluster's id in a mark on OpenStack.
var validMark = regexp.MustCompile(`^[0-9a-z-]{1,64}$`)

// CheckMark refuses what cannot be a cluster's id.
func CheckMark(mark string) error {
	if !validMark.MatchString(mark) {
		return fmt.Errorf("%.80q is not a mark: muster plan -f FILE names the marks of that cluster's servers", mark)
	}
	return nil
}

// Cluster is the servers that one other state directory has made under the same name.
type Cluster struct {
	// Mark is that state directory's cluster id.
	Mark  string
	Nodes []string
}

func (c Cluster) String() string {
	return fmt.Sprintf("mark %s: %s", c.Mark, text.Line(text.List(c.Nodes, 8), 1000))
}

// Find groups by their marks the servers that do not have this one.
func Find(servers []provider.MarkedServer, own string) []Cluster {
	nodes := map[string][]string{}
	for _, server := range servers {
		if server.ClusterID != own && CheckMark(server.ClusterID) == nil {
			nodes[server.ClusterID] = append(nodes[server.ClusterID], server.Node)
		}
	}
	var clusters []Cluster
	for _, mark := range slices.Sorted(maps.Keys(nodes)) {
		slices.Sort(nodes[mark])
		clusters = append(clusters, Cluster{Mark: mark, Nodes: slices.Compact(nodes[mark])})
	}
	return clusters
}

// Error refuses to plan beside one or more namesakes, and says what the operator can do.
type Error struct {
	// Spec has no name if no file was given.
	Spec     *cluster.Spec
	Clusters []Cluster
}

func (e *Error) Error() string {
	subject := "a cluster"
	if e.Spec.Name != "" {
		subject += " named " + e.Spec.Name
	}
	lines := []string{subject + " exists already, and this daemon's store does not hold it:"}
	var described []string
	for _, c := range e.Clusters {
		described = append(described, "  "+c.String())
	}
	mark := "MARK"
	if len(e.Clusters) == 1 {
		mark = e.Clusters[0].Mark
	}
	return strings.Join(slices.Concat(lines, text.Abridge(described, 8), []string{
		"If another daemon runs it, use that one: see --cluster and --state-dir.",
		"To take it back, stop this daemon and run: muster restore BACKUP --replace-store",
		"To delete it with all its data, run: muster destroy -f FILE --mark " + mark,
		"To build a second cluster beside it, " + e.secondCluster(),
	}), "\n")
}

func (e *Error) secondCluster() string {
	switch {
	case e.Spec.Provider.Docker != nil:
		return "give the file another name and other ranges: Docker holds each name once"
	case e.Spec.Provider.Process != nil:
		return "use another --state-dir, and give the file other ranges"
	}
	return "change the file's name, or pass --allow-namesake"
}
