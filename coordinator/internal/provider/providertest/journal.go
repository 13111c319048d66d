package providertest

import (
	"maps"
	"net/netip"
	"sync"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
)

// Journal is an apply.Journal in memory.
type Journal struct {
	boot provider.BootFunc

	mu        sync.Mutex // guards the rest
	known     map[plan.Key]string
	addresses map[string]map[string]netip.Addr
	tasks     []plan.Task
	boots     []string
}

// NewJournal returns an empty journal whose servers start from what boot gives.
func NewJournal(boot provider.BootFunc) *Journal {
	return &Journal{boot: boot, known: map[plan.Key]string{}}
}

// Known implements apply.Journal.
func (j *Journal) Known() map[plan.Key]string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.known)
}

// Addresses returns those of the nodes that the last survey wanted.
func (j *Journal) Addresses() map[string]map[string]netip.Addr {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.addresses
}

// Surveyed implements apply.Journal.
func (j *Journal) Surveyed(view apply.View) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	clear(j.known)
	wanted, existing := view.Resources()
	j.addresses = map[string]map[string]netip.Addr{}
	for _, resource := range wanted {
		if resource.Kind == plan.Server {
			j.addresses[resource.Node] = view.Server(resource.Node).Addresses
		}
	}
	for _, resource := range existing {
		if _, duplicate := j.known[resource.Key]; !duplicate {
			j.known[resource.Key] = resource.ID
		}
	}
	return nil
}

// Boot implements apply.Journal.
func (j *Journal) Boot(node string) (provider.Boot, error) {
	j.mu.Lock()
	j.boots = append(j.boots, node)
	j.mu.Unlock()
	return j.boot(node)
}

// Started implements apply.Journal.
func (j *Journal) Started(task plan.Task) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.tasks = append(j.tasks, task)
}

// Finished implements apply.Journal.
func (j *Journal) Finished(_ provider.Survey, task plan.Task, id string, err error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case task.Action != plan.Delete && id != "":
		j.known[task.Key] = id
	case task.Action == plan.Delete && err == nil && j.known[task.Key] == task.ID:
		delete(j.known, task.Key)
	}
	return nil
}

// Drain returns the tasks started, and the nodes booted, since the last call.
func (j *Journal) Drain() (tasks []plan.Task, boots []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	tasks, boots = j.tasks, j.boots
	j.tasks, j.boots = nil, nil
	return tasks, boots
}
