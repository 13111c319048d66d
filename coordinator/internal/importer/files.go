package importer

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/yamldoc"
)

const (
	maxFiles     = 256
	maxTotalSize = 64 << 20
	groupVarsDir = "group_vars"
)

// ReadFiles reads TripleO's files.
func ReadFiles(paths []string) ([]File, error) {
	var r reader
	for _, path := range paths {
		if err := r.file(path, ""); err != nil {
			return nil, err
		}
	}
	return r.files, nil
}

// ReadGroupVars reads group_vars files, and directories: an inventory's, its group_vars, or one group's.
// The notes name what lies there and is not read.
func ReadGroupVars(paths []string) (files []File, notes []string, err error) {
	var r reader
	for _, path := range paths {
		if isDir(filepath.Join(path, groupVarsDir)) {
			if hostVars := filepath.Join(path, "host_vars"); isDir(hostVars) {
				r.skip(hostVars, "muster has variables for roles, and none for single hosts")
			}
			path = filepath.Join(path, groupVarsDir)
		}
		if isDir(path) {
			err = r.directory(path, groupOf(path))
		} else {
			err = r.file(path, groupOf(path))
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if len(r.files) == 0 {
		return nil, nil, fmt.Errorf("there is no .yml, .yaml or .json file in %s; name the group_vars directory", strings.Join(paths, ", "))
	}
	return r.files, r.notes, nil
}

var (
	varsExtensions = []string{"", ".yml", ".yaml", ".json"}
	knownGroups    = []string{"all", "OSEv3", "masters", "nodes", "etcd", "lb", "glusterfs", "infra_hosts", "app", "cluster_hosts", "localhost"}
	renamedFile    = regexp.MustCompile(`[-_.](all|OSEv3)\.(?i:ya?ml|json)$`)
)

// groupOf takes the group from a path under group_vars, as Ansible does, or else from a name such as prod-OSEv3.yml.
func groupOf(path string) string {
	whole, _ := filepath.Abs(path)
	parts := strings.Split(cmp.Or(whole, path), string(filepath.Separator))
	for i := len(parts) - 2; i >= 0; i-- {
		if parts[i] == groupVarsDir {
			return stem(parts[i+1])
		}
	}
	name := parts[len(parts)-1]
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

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

type reader struct {
	files []File
	notes []string
	dirs  int
	size  int
}

func (r *reader) skip(path, reason string) {
	r.notes = append(r.notes, note{file: path, message: "not carried over: " + reason}.String())
}

// directory reads the files of a group or, given none, an entry for each group.
func (r *reader) directory(dir, group string) error {
	if r.dirs++; r.dirs > maxFiles {
		return fmt.Errorf("%s is past the limit of %d directories; name the group_vars directory itself", dir, maxFiles)
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		name, path := e.Name(), filepath.Join(dir, e.Name())
		if err != nil || strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") {
			continue
		}
		own := cmp.Or(group, groupOf(path), stem(name))
		var info os.FileInfo
		if info, err = os.Stat(path); err == nil && info.IsDir() {
			err = r.directory(path, own)
		} else if err == nil && info.Mode().IsRegular() && slices.Contains(varsExtensions, strings.ToLower(filepath.Ext(name))) {
			err = r.file(path, own)
		} else if err == nil {
			r.skip(path, "it is not a .yml, .yaml or .json file")
		}
	}
	return err
}

func (r *reader) file(path, group string) error {
	if len(r.files) == maxFiles {
		return fmt.Errorf("%s is past the limit of %d files; import fewer", path, maxFiles)
	} else if isDir(path) {
		return fmt.Errorf("%s is a directory; name the files in it, with the environments in the order of their -e options", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, yamldoc.MaxSize+1))
	if r.size += len(data); r.size > maxTotalSize {
		return fmt.Errorf("%s takes the files past %d MiB, the limit; import fewer", path, maxTotalSize>>20)
	}
	r.files = append(r.files, File{Name: path, Data: data, Group: group})
	return err
}
