package wire

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// The steps of a workload. Its files and units are part of the steps "ignition" and "units".
const (
	AfterStep   = "after"
	SetupStep   = "setup"
	PublishStep = "publish"
	HealthStep  = "health"
)

// MaxPublished is the most that a published file may hold.
const MaxPublished = 64 << 10

// Workload is the service that a node runs. The coordinator has worked out its templates, so a node evaluates nothing.
type Workload struct {
	Files   []File            `json:"files,omitempty"`
	Units   []Unit            `json:"units,omitempty"`
	Setup   setting.Setup     `json:"setup,omitzero"`
	Publish map[string]string `json:"publish,omitempty"`
	Health  setting.Health    `json:"health,omitzero"`

	// Gated means that the node begins only once Directory.Awaited is empty.
	Gated bool `json:"gated,omitempty"`
	// Awaited says which value a template lacks, and Mistake why one has failed. With either, the node leaves its files as they are.
	Awaited string `json:"awaited,omitempty"`
	Mistake string `json:"mistake,omitempty"`
	// Deferred has the paths that are left out of Files until the node's own role has published what they need.
	// A node that has such a file keeps it meanwhile.
	Deferred []string `json:"deferred,omitempty"`
	// Unrendered is the coordinator's own, and is never sent: the templates that differ from node to node, and all that they read.
	Unrendered []byte `json:"unrendered,omitempty"`
}

// File is one of a workload's.
type File struct {
	Path     string `json:"path"`
	Contents []byte `json:"contents,omitempty"`
	Mode     int    `json:"mode"`
	Owner    string `json:"owner,omitempty"`
	Group    string `json:"group,omitempty"`
	Notify
}

// Notify names the units that a change of a file bears on.
type Notify struct {
	Restart []string `json:"restart,omitempty"`
	Reload  []string `json:"reload,omitempty"`
}

// Unit is one of a workload's. It has no contents if the node has its file already.
type Unit struct {
	Name     string `json:"name"`
	Contents []byte `json:"contents,omitempty"`
	Enabled  bool   `json:"enabled,omitempty"`
}

// Service returns the assignment's workload, or an empty one.
func (a *Assignment) Service() *Workload {
	if a.Workload == nil {
		return &Workload{}
	}
	return a.Workload
}

// HasConfig reports whether there are files or units.
func (w *Workload) HasConfig() bool { return len(w.Files)+len(w.Units)+len(w.Deferred) > 0 }

// Notifications returns each file's Notify, by path, unless it is empty.
func (w *Workload) Notifications() map[string]Notify {
	all := map[string]Notify{}
	for _, file := range w.Files {
		if len(file.Restart)+len(file.Reload) > 0 {
			all[file.Path] = file.Notify
		}
	}
	return all
}

// Config returns the files and units as an Ignition config. The files' contents are left out, as they may be large.
func (w *Workload) Config() []byte {
	type object = map[string]any
	account := func(name string) object {
		if id, err := strconv.Atoi(name); err == nil || name == "" {
			return object{"id": id}
		}
		return object{"name": name}
	}
	files, units := []object{}, map[string]object{}
	for _, file := range w.Files {
		entry := object{"path": file.Path, "mode": file.Mode, "overwrite": true, "contents": object{"source": "data:,"}}
		if file.Owner != "" || file.Group != "" {
			entry["user"] = account(file.Owner)
			entry["group"] = account(file.Group)
		}
		files = append(files, entry)
		for _, name := range slices.Concat(file.Restart, file.Reload) {
			units[name] = object{"name": name}
		}
	}
	for _, unit := range w.Units {
		units[unit.Name] = object{"name": unit.Name, "enabled": unit.Enabled}
		if len(unit.Contents) > 0 {
			units[unit.Name]["contents"] = string(unit.Contents)
		}
		if w.lacksInstall(unit) {
			units[unit.Name]["dropins"] = []object{{"name": "muster-enable.conf", "contents": "[Install]\nWantedBy=multi-user.target\n"}}
		}
	}
	listed := []object{}
	for _, name := range slices.Sorted(maps.Keys(units)) {
		listed = append(listed, units[name])
	}
	config, _ := json.Marshal(object{ // text, numbers and switches always encode
		"ignition": object{"version": "3.4.0"},
		"storage":  object{"files": files},
		"systemd":  object{"units": listed},
	})
	return config
}

// lacksInstall reports whether a unit is enabled, and yet no boot would start it, nor any timer, socket or path of the workload.
func (w *Workload) lacksInstall(unit Unit) bool {
	stem := strings.TrimSuffix(unit.Name, path.Ext(unit.Name))
	namesIt := func(line string) bool { return line == "Unit="+unit.Name || line == "Service="+unit.Name }
	triggers := func(other Unit) bool {
		kind := path.Ext(other.Name)
		return other.Name != unit.Name && slices.Contains([]string{".timer", ".socket", ".path"}, kind) && path.Ext(unit.Name) == ".service" &&
			(other.Name == stem+kind || slices.ContainsFunc(strings.Fields(string(other.Contents)), namesIt))
	}
	return unit.Enabled && len(unit.Contents) > 0 && !bytes.Contains(unit.Contents, []byte("[Install]")) &&
		!strings.HasSuffix(stem, "@") && !slices.ContainsFunc(w.Units, triggers)
}
