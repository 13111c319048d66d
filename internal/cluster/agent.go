package cluster

// AgentSource is where a new server gets its agent. The zero value means FromCoordinator.
type AgentSource string

// The sources of an agent.
const (
	FromCoordinator AgentSource = "coordinator"
	FromRepository  AgentSource = "repository"
	FromImage       AgentSource = "image"
)

func (a AgentSource) check(path string, p *problems) {
	switch a {
	case "", FromCoordinator, FromRepository, FromImage:
	default:
		p.add(path, "%s is not a source of the agent; write coordinator, repository or image", quoted(a))
	}
}
