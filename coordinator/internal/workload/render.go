package workload

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// unrendered is what Workload.Unrendered holds. It is stored with a role's former settings, so its format has to last.
type unrendered struct {
	Sources []source `json:"sources"`
	Values  Values   `json:"values"`
	Layout  layout   `json:"layout"`
	Role    string   `json:"role"`
	// Networks are the role's. Volume lacks its id, and is nil for a role with none.
	Networks []string `json:"networks"`
	Volume   *Volume  `json:"volume,omitempty"`
	// Volumes are those of the key volumes, by name. They lack their ids too.
	Volumes map[string]Volume `json:"volumes,omitempty"`
	// Size is that of all that the role's templates have given so far.
	Size int `json:"size"`
}

// place puts a template's result in a workload, within the limit.
func (u *unrendered) place(w *wire.Workload, s source, result []byte) error {
	u.Size += len(result)
	if u.Size > maxRendered {
		return errRendered
	}
	s.put(w, result)
	return nil
}

// Own is what a template knows of the node that it is for.
type Own struct {
	Member
	Volumes wire.CloudVolumes
}

// Renderer gives each of a role's nodes its workload. It is safe for concurrent use.
type Renderer struct {
	shared  *wire.Workload
	prepare func() (*prepared, error)
}

// prepared is what all nodes' runs have in common.
type prepared struct {
	unrendered
	templates []*parsed
	data      Data
}

// NewRenderer takes what Compile has returned. It does no work until that is needed.
func NewRenderer(shared *wire.Workload) Renderer {
	return Renderer{shared, sync.OnceValues(func() (*prepared, error) {
		var p prepared
		if err := json.Unmarshal(shared.Unrendered, &p.unrendered); err != nil {
			return nil, err
		}
		for _, s := range p.Sources {
			t, err := parseTemplate(s.Text)
			if err != nil {
				return nil, err
			}
			p.templates = append(p.templates, t)
		}
		p.data = p.Layout.data(p.Values)
		return &p, nil
	})}
}

// Varies reports whether the workload may differ from node to node.
func (r Renderer) Varies() bool { return r.shared != nil && len(r.shared.Unrendered) > 0 }

// For returns one node's workload, which must not be changed. If a template cannot be run, that says why.
func (r Renderer) For(own Own) *wire.Workload {
	if !r.Varies() {
		return r.shared
	}
	w := *r.shared
	w.Unrendered, w.Files, w.Units = nil, slices.Clone(w.Files), slices.Clone(w.Units)
	if w.Awaited != "" || w.Mistake != "" {
		return &w
	}
	p, err := r.prepare()
	if err != nil {
		w.Mistake = "cannot read the role's stored templates: " + err.Error()
		return &w
	}
	data, progress := p.data, p.unrendered
	data.Node, w.Awaited = p.nodeFor(own)
	for i := 0; i < len(p.Sources) && w.Awaited == "" && w.Mistake == ""; i++ {
		result, err := p.templates[i].execute(data, p.Values)
		if err == nil {
			err = progress.place(&w, p.Sources[i], result)
		}
		if err != nil {
			w.Mistake = failure(p.Sources[i], err)
		}
	}
	return &w
}

// nodeFor returns a template's .Node, or what that has to wait for.
func (u *unrendered) nodeFor(own Own) (node Node, awaited string) {
	adopted := own.Index < 0
	addresses := map[string]netip.Addr{}
	for i, network := range u.Networks {
		if address := own.Addresses[network]; address.IsValid() {
			addresses[network] = address
		} else if i == 0 || !adopted {
			return node, fmt.Sprintf("its address on %s", network)
		}
	}
	node = u.Layout.node(u.Role, Member{own.Name, own.Index, addresses})
	if adopted {
		return node, ""
	}
	node.Volumes = maps.Clone(u.Volumes)
	if u.Volume != nil {
		node.Volumes = map[string]Volume{setting.DataVolume: *u.Volume}
		maps.Copy(node.Volumes, u.Volumes)
	}
	for _, name := range slices.Sorted(maps.Keys(node.Volumes)) {
		volume := node.Volumes[name]
		volume.ID = own.Volumes[name].ID
		if volume.ID == "" {
			return node, "its volume " + name
		}
		node.Volumes[name] = volume
	}
	return node, ""
}

// Sample returns a few items from both ends of a list, where nodes tend to differ. It is for work that costs too much on all.
func Sample[T any](all []T) []T {
	const each = 8
	if len(all) <= 2*each {
		return all
	}
	return slices.Concat(all[:each], all[len(all)-each:])
}
