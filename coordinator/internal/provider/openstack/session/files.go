package session

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

// configFile is a clouds.yaml, secure.yaml or clouds-public.yaml. The zero value stands for none.
type configFile struct {
	path string
	root *yamldoc.Value
}

// searchDirs returns where the openstack command looks for its files, in order.
func searchDirs() []string {
	var dirs []string
	if here, err := os.Getwd(); err == nil {
		dirs = append(dirs, here)
	}
	if config := os.Getenv("XDG_CONFIG_HOME"); config != "" {
		dirs = append(dirs, filepath.Join(config, "openstack"))
	}
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".config", "openstack"))
	}
	return append(dirs, "/etc/xdg/openstack", "/etc/openstack")
}

// findFile reads the named file, or else the first with that stem in dirs. Like the openstack command, it passes over
// one that belongs to another user.
func findFile(named, stem string, dirs []string) (configFile, error) {
	if named != "" {
		return readFile(named)
	}
	for _, dir := range dirs {
		for _, suffix := range []string{".yaml", ".yml", ".json"} {
			file, err := readFile(filepath.Join(dir, stem+suffix))
			if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
				return file, err
			}
		}
	}
	return configFile{}, nil
}

func readFile(path string) (configFile, error) {
	// To open a pipe is to wait for its writer.
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return configFile{}, fmt.Errorf("%s is a pipe, and the daemon reads it again for each plan: name a regular file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return configFile{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, yamldoc.MaxSize+1))
	if err != nil {
		return configFile{}, err
	}
	root, problems := yamldoc.ReadLastWins(data)
	file := configFile{path, root}
	if len(problems) > 0 {
		return configFile{}, file.mistake(problems[0].Line, problems[0].Message)
	}
	return file, nil
}

func (f configFile) mistake(line int, message string) error {
	return fmt.Errorf("%s:%d: %s", f.path, cmp.Or(line, 1), text.Line(message, maxMessage))
}

// entries returns what the file has under a top-level key, such as clouds.
func (f configFile) entries(section string) []*yamldoc.Value {
	if f.root == nil {
		return nil
	}
	if all := f.root.Entry(section); all != nil && all.Kind == yaml.MappingNode {
		return all.Children
	}
	return nil
}

// entry returns nil if the section has no such name.
func (f configFile) entry(section, name string) (*entry, error) {
	all := f.entries(section)
	at := slices.IndexFunc(all, func(v *yamldoc.Value) bool { return v.Key == name })
	if at < 0 {
		return nil, nil
	}
	return f.decode(all[at])
}

// decode takes each value as the text that is written, so a password such as 0123 or yes is not changed.
func (f configFile) decode(v *yamldoc.Value) (*entry, error) {
	if v.Kind != yaml.MappingNode && !v.Null {
		return nil, f.mistake(v.Line, v.Key+" must hold a set of keys, each indented on a line of its own")
	}
	e := newEntry()
	for _, child := range v.Children {
		key := canonicalKey(child.Key)
		switch {
		case child.Null:
		case key == "auth":
			auth, err := f.decode(child)
			if err != nil {
				return nil, err
			}
			e.auth = auth.keys
		case key == "regions", key == "region_name" && child.Kind == yaml.SequenceNode:
			if err := f.decodeRegions(child, e); err != nil {
				return nil, err
			}
		case child.Kind == yaml.ScalarNode:
			e.keys[key] = child.Text
		case v.Key == "auth" && slices.Contains(secretKeys, key):
			return nil, f.mistake(child.Line, key+" must be text: put it in quotes")
		}
	}
	return e, nil
}

func (f configFile) decodeRegions(v *yamldoc.Value, e *entry) error {
	items := v.Children
	if v.Kind != yaml.SequenceNode {
		items = []*yamldoc.Value{v}
	}
	for _, item := range items {
		name := cmp.Or(item.Entry("name"), item)
		if name.Null || name.Text == "" {
			return f.mistake(item.Line, "each of the regions must be a name, or have the keys name and values")
		}
		region := listedRegion{name: name.Text}
		if values := item.Entry("values"); values != nil {
			var err error
			region.values, err = f.decode(values)
			if err != nil {
				return err
			}
		}
		e.regions = append(e.regions, region)
	}
	return nil
}
