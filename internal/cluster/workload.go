package cluster

import (
	"cmp"

	"github.com/muster/muster/internal/setting"
)

// Workload holds a role's keys for the service that it runs. docs/run-a-service.md describes them.
type Workload struct {
	// Quorum says that the role's nodes need a majority. They change one at a time, never fall below a majority, and may have the
	// hooks leave and join. Masters have that already.
	Quorum bool `json:"quorum,omitempty"`
	// After names the roles that must be ready before this one's files, setup and units begin, and before a change to it rolls out.
	After []string `json:"after,omitempty" public:"true"`
	// ManagedBy names the role, such as a control plane, whose nodes run this one's setup.invite and hooks.leave. A change to that
	// role rolls out before one to this.
	ManagedBy string `json:"managedBy,omitempty" public:"true"`
	// Files are written on each node, up to 256 of them. One that leaves the list is removed, or put back as it was.
	Files []File `json:"files,omitempty"`
	// Units are systemd units, up to 256. One restarts when it changes, or a file that it names does.
	Units []Unit `json:"units,omitempty"`
	// Setup runs once: on one node for the whole role, and then on each other server.
	Setup setting.Setup `json:"setup,omitzero"`
	// Publish gives names to up to 16 files on the role's nodes, each of at most 64 KiB. The coordinator keeps them as secrets, for the
	// templates that ask for them.
	Publish map[string]string `json:"publish,omitempty" public:"true"`
	// Health says whether the service works.
	Health setting.Health `json:"health,omitzero"`
}

// Manager returns the name of the role whose nodes run the scripts about this one's: setup.invite, and the hooks leave and join.
func (r *Role) Manager() string { return cmp.Or(r.ManagedBy, r.Name) }

// Templated is text that muster works out, with Go's text/template. docs/write-templates.md says what it can use.
type Templated struct {
	// Template is the template itself.
	Template string `json:"template,omitempty"`
	// TemplateFile is a file that has it, of up to 1 MiB.
	TemplateFile setting.File `json:"templateFile,omitempty"`
}

// IsTemplate reports whether either key is set.
func (t Templated) IsTemplate() bool { return t.Template != "" || t.TemplateFile != "" }

// Source is where the contents of a file or a unit come from. At most one field is set.
type Source struct {
	// Content is the text itself.
	Content *string `json:"content,omitempty"`
	// File is a file that has the contents.
	File setting.File `json:"file,omitempty"`
	Templated
}

// File is a file on each of a role's nodes. Give one of Content, File, Template and TemplateFile.
type File struct {
	// Path is its whole path on the node. Missing directories are made.
	Path string `json:"path" public:"true"`
	Source
	// Mode is its permissions, as in "0640". Default: "0644", or "0600" if its template uses a secret or a published value.
	Mode setting.Mode `json:"mode,omitempty"`
	// Owner is a user that the node has by then, from its image or a package. Default: root.
	Owner string `json:"owner,omitempty" public:"true"`
	// Group is such a group. Default: root.
	Group string `json:"group,omitempty" public:"true"`
	// Restart names the units to restart when it changes, besides those whose own lines name the file.
	Restart []string `json:"restart,omitempty" public:"true"`
	// Reload names the units to reload when it changes, in place of a restart.
	Reload []string `json:"reload,omitempty" public:"true"`
}

// Unit is a systemd unit on each of a role's nodes. With none of Content, File, Template and TemplateFile, it is one that the
// image or a package has.
type Unit struct {
	// Name has the unit's type, as in db.service.
	Name string `json:"name" public:"true"`
	Source
	// Enabled says whether it runs, now and after each boot. Default: true.
	Enabled *bool `json:"enabled,omitempty"`
}

// Secret is a value that stays out of the cluster file. Give one of its keys.
type Secret struct {
	// Generate is a number of random bytes, from 8 to 4096. The value is their hex. It is made once, and kept until "muster rotate".
	Generate int `json:"generate,omitempty"`
	// File has the value, of up to 64 KiB. A value of one line loses its line ending.
	File setting.File `json:"file,omitempty"`
	// Env is the variable that has the value, in the environment of the command that reads the cluster file.
	Env string `json:"env,omitempty" public:"true"`
}

// Output is text that "muster output" prints. Give one of its keys.
type Output struct {
	Templated
}
