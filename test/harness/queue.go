package harness

import (
	"flag"
	"testing"
)

// Queue lets as many tests run at once as it has room for. It takes the place of -parallel, whose default suits tests that compute
// and not tests that wait.
type Queue chan struct{}

// Main is the function Main for a package whose tests join the queue.
func (Queue) Main(m *testing.M, agent AgentBuild) int {
	flag.Parse()
	setFlag("test.parallel", "1000")
	return Main(m, agent)
}

// JoinFirst is Join for a test that is much longer than the others, and so must start at once. The queue needs room for one more than those.
func (q Queue) JoinFirst(t *testing.T) {
	q <- struct{}{}
	t.Cleanup(func() { <-q })
	t.Parallel()
}

// Join makes a test parallel, and returns when there is room for it.
func (q Queue) Join(t *testing.T) {
	t.Parallel()
	q <- struct{}{}
	t.Cleanup(func() { <-q })
}
