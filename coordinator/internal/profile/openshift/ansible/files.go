package ansible

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

const (
	groupVarsDir = "group_vars"
	hostVarsDir  = "host_vars"
)

var (
	varsExtensions = []string{"", ".yml", ".yaml", ".json"}
	// ignoredExtensions are those that Ansible passes over in an inventory directory.
	ignoredExtensions = []string{".orig", ".ini", ".cfg", ".retry", ".pyc", ".pyo", ".swp", ".bak", ".rpm", ".md", ".txt", ".rst"}
	knownGroups       = []string{
		"all", "OSEv3", "masters", "nodes", "etcd", "lb", "glusterfs", "infra_hosts", "app", "cluster_hosts", "localhost",
	}
	groupSections = []string{"hosts", "vars", "children"}
	renamedFile   = regexp.MustCompile(`[-_.](all|OSEv3)\.(?i:ya?ml|json)$`)
	groupSection  = text.NewPattern(`\b(hosts|vars|children)["']?\s*:`)
)

// finder finds the files that Ansible would read.
type finder struct {
	importer.Reader
	notes []string
	dirs  int
	// seen has the files of variables that were read, as those beside an inventory may also be named.
	seen map[string]bool
	// parsed is the size of the YAML that was parsed to see whether it is an inventory.
	parsed int
}

// ReadFiles reads inventories with the group_vars and host_vars beside them, a directory of those, a group_vars
// directory, or one group's file or directory. The notes name what lies there and is not read.
func ReadFiles(paths []string) (files []importer.File, notes []string, err error) {
	r := finder{seen: map[string]bool{}}
	for _, path := range paths {
		if err := r.path(path); err != nil {
			return nil, nil, err
		}
	}
	if len(r.Files) == 0 {
		missing := fmt.Sprintf("there is no inventory and no .yml, .yaml or .json file in %s; "+
			"name the inventory, or the group_vars directory", strings.Join(paths, ", "))
		return nil, nil, errors.New(strings.Join(append(r.notes, missing), "\n"))
	}
	return r.Files, r.notes, nil
}

func (r *finder) path(path string) error {
	if _, inside := entryOf(path, groupVarsDir); inside {
		return r.variables(path, importer.File{Group: groupOf(path)})
	} else if host, inside := entryOf(path, hostVarsDir); inside {
		return r.hostVariables(path, host)
	} else if importer.IsDir(path) {
		return r.directory(path)
	}
	f, err := r.Load(path)
	if err != nil {
		return err
	} else if r.isInventory(f.Data) {
		f.Inventory = true
		r.Files = append(r.Files, f)
		return r.beside(filepath.Dir(path))
	}
	f.Group = groupOf(path)
	r.Files = append(r.Files, f)
	return nil
}

// directory reads one that has inventories or group_vars. Any other is taken for group_vars under another name.
func (r *finder) directory(dir string) error {
	files, notes := len(r.Files), len(r.notes)
	if err := r.inventories(dir); err != nil {
		return err
	} else if len(r.Files) > files || importer.IsDir(filepath.Join(dir, groupVarsDir)) {
		return r.beside(dir)
	}
	r.notes = r.notes[:notes]
	return r.variables(dir, importer.File{Group: groupOf(dir)})
}

// beside reads the variables that go with the inventories in a directory.
func (r *finder) beside(dir string) error {
	if path := filepath.Join(dir, groupVarsDir); importer.IsDir(path) {
		if err := r.variables(path, importer.File{}); err != nil {
			return err
		}
	}
	path := filepath.Join(dir, hostVarsDir)
	if !importer.IsDir(path) {
		return nil
	} else if !slices.ContainsFunc(r.Files, func(f importer.File) bool { return f.Inventory }) {
		r.skip(path, "there is no inventory beside it to list these hosts")
		return nil
	}
	return r.hostVariables(path, "")
}

// each visits what Ansible sees in a directory.
func (r *finder) each(dir string, visit func(path string, info os.FileInfo) error) error {
	r.dirs++
	if r.dirs > importer.MaxFiles {
		return fmt.Errorf("%s is past the limit of %d directories; name the inventory or group_vars itself", dir, importer.MaxFiles)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), ".") || strings.HasSuffix(e.Name(), "~") {
			continue
		}
		path := filepath.Join(dir, e.Name())
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			r.skip(path, "it is a link to nothing")
		} else if err != nil {
			return err
		} else if err := visit(path, info); err != nil {
			return err
		}
	}
	return nil
}

// inventories reads those in a directory. Other files are only looked at, as it may also hold playbooks and keys.
func (r *finder) inventories(dir string) error {
	return r.each(dir, func(path string, info os.FileInfo) error {
		name := filepath.Base(path)
		ignored := slices.Contains(ignoredExtensions, filepath.Ext(name))
		switch {
		case name == groupVarsDir || name == hostVarsDir:
			return nil
		case !info.Mode().IsRegular() || ignored || info.Size() > yamldoc.MaxSize:
			r.skip(path, "it was not read as an inventory; if it holds one, name it")
			return nil
		}
		f, err := r.Load(path)
		switch {
		case err != nil:
			return err
		case bytes.HasPrefix(f.Data, []byte("#!")):
			r.skip(path, "muster runs no inventory script; save what \"ansible-inventory --list --yaml\" prints, and import that")
		case r.isInventory(f.Data):
			f.Inventory = true
			r.Files = append(r.Files, f)
		default:
			r.skip(path, "it is no inventory")
		}
		return nil
	})
}

// variables reads a file or a directory of them for a group or a host. Given neither, it reads an entry for each group.
func (r *finder) variables(path string, owner importer.File) error {
	if importer.IsDir(path) {
		return r.each(path, func(path string, info os.FileInfo) error {
			extension := strings.ToLower(filepath.Ext(path))
			own := owner
			if own.Host == "" {
				own.Group = cmp.Or(own.Group, groupOf(path), stem(filepath.Base(path)))
			}
			if !info.IsDir() && (!info.Mode().IsRegular() || !slices.Contains(varsExtensions, extension)) {
				r.skip(path, "it is not a .yml, .yaml or .json file")
				return nil
			}
			return r.variables(path, own)
		})
	}
	if r.seen[absolute(path)] {
		return nil
	}
	r.seen[absolute(path)] = true
	f, err := r.Load(path)
	f.Group, f.Host = owner.Group, owner.Host
	r.Files = append(r.Files, f)
	return err
}

// hostVariables reads those of a host or, given none, an entry for each. A host's name has dots, so any name counts.
func (r *finder) hostVariables(path, host string) error {
	if host != "" {
		return r.variables(path, importer.File{Host: host})
	}
	return r.each(path, func(path string, info os.FileInfo) error {
		if !info.IsDir() && !info.Mode().IsRegular() {
			return nil
		}
		return r.variables(path, importer.File{Host: stem(filepath.Base(path))})
	})
}

func (r *finder) skip(path, reason string) {
	r.notes = append(r.notes, importer.Skipped(path, reason))
}

// isInventory tells one from a file of variables. Broken YAML that may be one counts, so that its mistake is reported.
func (r *finder) isInventory(data []byte) bool {
	file, _ := text.Saved(data)
	if isINI(file) {
		return true
	} else if !groupSection.Match(file) {
		return false
	} else if r.parsed > importer.MaxExpanded {
		return true // The import refuses so much.
	}
	root, _ := yamldoc.ReadLastWins(data, yamldoc.VaultTag, yamldoc.UnsafeTag)
	if root == nil {
		r.parsed += yamldoc.MaxExpandedSize
		return true
	}
	r.parsed += root.Size
	isGroup := func(v *yamldoc.Value) bool {
		return slices.ContainsFunc(groupSections, func(key string) bool { return v.Entry(key) != nil })
	}
	isVariable := func(v *yamldoc.Value) bool {
		return !isGroup(v) && !v.Null && (v.Kind != yaml.MappingNode || len(v.Children) > 0)
	}
	return root.Kind == yaml.MappingNode &&
		slices.ContainsFunc(root.Children, isGroup) && !slices.ContainsFunc(root.Children, isVariable)
}

func absolute(path string) string {
	whole, _ := filepath.Abs(path)
	return cmp.Or(whole, path)
}

// entryOf reports whether a path is, or lies in, a directory of that name, and returns the stem of the entry that it is in.
func entryOf(path, dir string) (entry string, inside bool) {
	parts := strings.Split(absolute(path), string(filepath.Separator))
	for i := len(parts) - 2; i >= 0; i-- {
		if parts[i] == dir {
			return stem(parts[i+1]), true
		}
	}
	return "", parts[len(parts)-1] == dir
}

// groupOf takes the group from a path under group_vars, as Ansible does, or else from a name such as prod-OSEv3.yml.
func groupOf(path string) string {
	if group, inside := entryOf(path, groupVarsDir); inside {
		return group
	}
	name := filepath.Base(absolute(path))
	if slices.Contains(knownGroups, stem(name)) {
		return stem(name)
	} else if found := renamedFile.FindStringSubmatch(name); found != nil {
		return found[1]
	}
	return ""
}

func stem(name string) string {
	if extension := filepath.Ext(name); slices.Contains(varsExtensions, strings.ToLower(extension)) {
		return strings.TrimSuffix(name, extension)
	}
	return name
}
