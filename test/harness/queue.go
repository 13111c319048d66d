package harness

import (
	"flag"
	"testing"
)

// Queue lets as many tests run at once as it has room for. It takes the place of -parallel, whose default suits tests that compute
// and not tests that wait. A test that is much longer than the others calls t.Parallel itself, so that it starts at once.
type Queue chan struct{}

// Main is the function Main for a package whose tests join the queue.
func (Queue) Main(m *testing.M, agent AgentBuild) int {
	flag.Parse()
	setFlag("test.parallel", "1000")
	return Main(m, agent)
}

// Join makes a test parallel, and returns when there is room for it.
func (q Queue) Join(t *testing.T) {
	t.Parallel()
	q <- struct{}{}
	t.Cleanup(func() { <-q })
}
