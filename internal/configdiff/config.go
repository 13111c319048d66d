package configdiff

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/unitfile"
	"github.com/muster/muster/internal/wire"
)

const (
	// maxNesting bounds configs within configs, and maxUnpacked the bytes that one config's data URLs are unpacked to.
	maxNesting  = 10
	maxUnpacked = 2 * ignconfig.MaxSize
)

// entry is a path or an account.
type entry struct {
	kind string
	// aspects are compared by name, such as "contents" or "mode".
	aspects map[string]string
}

// unit is what a config says of one, in its unit section or by files and links.
type unit struct {
	// on and off are both false when the config leaves that to the image.
	on, off bool
	// files are its own and its drop-ins.
	files []string
}

// Config is flattened, so that two spellings of the same thing compare equal.
type Config struct {
	entries map[string]entry
	units   map[string]*unit
	// notify is by path.
	notify map[string]wire.Notify
	// partial means that it leads to a config which is not at hand.
	partial bool

	chain ignconfig.Chain
	room  int64
}

// Load takes nil for no config.
func Load(data []byte) (*Config, error) {
	c := &Config{entries: map[string]entry{}, units: map[string]*unit{}, room: maxUnpacked}
	if data == nil {
		return c, nil
	}
	whole, err := c.resolve(data, 0)
	if err != nil {
		return nil, err
	}
	c.addStorage(whole.Storage)
	c.addUnits(whole.Systemd.Units)
	c.addAccounts(whole.Passwd)
	for name, e := range c.entries {
		c.noteUnit(name, e)
	}
	return c, nil
}

// With returns a copy of the config with a role's files and units laid over it.
func (c *Config) With(w *wire.Workload) *Config {
	whole := &Config{entries: maps.Clone(c.entries), units: map[string]*unit{}, notify: w.Notifications(), partial: c.partial}
	for name, u := range c.units {
		whole.units[name] = &unit{u.on, u.off, slices.Clone(u.files)}
	}
	for _, file := range w.Files {
		aspects := map[string]string{"contents": string(file.Contents), "mode": modeOf(&file.Mode, 0), "owner": file.Owner + ":" + file.Group}
		whole.entries[file.Path] = entry{"file", aspects}
		for _, name := range slices.Concat(file.Restart, file.Reload) {
			whole.unit(name)
		}
	}
	for _, u := range w.Units {
		whole.addUnits([]types.Unit{{Name: u.Name, Enabled: &u.Enabled, Contents: new(string(u.Contents))}})
	}
	for name, e := range whole.entries {
		if _, had := c.entries[name]; !had {
			whole.noteUnit(name, e)
		}
	}
	return whole
}

// resolve merges in the configs that are written inside this one.
func (c *Config) resolve(data []byte, depth int) (types.Config, error) {
	if depth > maxNesting {
		return types.Config{}, errors.New("its configs are nested too deeply")
	}
	whole, err := c.chain.Parse(data)
	if err != nil {
		return whole, err
	}
	references := whole.Ignition.Config
	if references.Replace.Source != nil {
		if inner, inline := c.unpack(references.Replace); inline {
			return c.resolve(inner, depth+1)
		}
		c.partial = true
		return types.Config{}, nil
	}
	for _, reference := range references.Merge {
		inner, inline := c.unpack(reference)
		if !inline {
			c.partial = true
			continue
		}
		child, err := c.resolve(inner, depth+1)
		if err != nil {
			return whole, err
		}
		whole, err = ignconfig.Merge(whole, child)
		if err != nil {
			return whole, err
		}
	}
	return whole, nil
}

// unpack returns the contents of a data URL.
func (c *Config) unpack(r types.Resource) (data []byte, inline bool) {
	data, err := ignconfig.Embedded(r, c.room)
	if util.NilOrEmpty(r.Source) || util.NilOrEmpty(r.Compression) {
		return data, err == nil
	}
	c.room -= int64(len(data))
	return data, err == nil && c.room > 0
}

// contents stands in for what must be fetched with where it comes from.
func (c *Config) contents(r types.Resource) string {
	if data, inline := c.unpack(r); inline {
		return string(data)
	}
	return spell([]any{r.Source, r.Verification})
}

func spell(value any) string {
	data, _ := json.Marshal(value) // each value has come from JSON
	return string(data)
}

func modeOf(mode *int, usual int) string {
	if mode != nil {
		usual = *mode
	}
	return fmt.Sprintf("%04o", usual)
}

func (c *Config) addNode(node types.Node, kind string, aspects map[string]string) {
	aspects["owner"] = spell([]any{node.User, node.Group})
	c.entries[path.Clean(node.Path)] = entry{kind, aspects}
}

func (c *Config) addStorage(storage types.Storage) {
	for _, f := range storage.Files {
		contents := c.contents(f.Contents)
		for _, piece := range f.Append {
			contents += c.contents(piece)
		}
		c.addNode(f.Node, "file", map[string]string{"contents": contents, "mode": modeOf(f.Mode, 0o644)})
	}
	for _, d := range storage.Directories {
		c.addNode(d.Node, "directory", map[string]string{"mode": modeOf(d.Mode, 0o755)})
	}
	for _, l := range storage.Links {
		if l.Target != nil {
			c.addNode(l.Node, "link", map[string]string{"target": *l.Target, "hard": spell(util.IsTrue(l.Hard))})
		}
	}
}

func (c *Config) unit(name string) *unit {
	if c.units[name] == nil {
		c.units[name] = &unit{}
	}
	return c.units[name]
}

func (c *Config) addUnits(units []types.Unit) {
	addFile := func(name, contents string) {
		c.addNode(types.Node{Path: name}, "file", map[string]string{"contents": contents, "mode": modeOf(nil, 0o644)})
	}
	for _, u := range units {
		file, masked := path.Join(ignconfig.UnitDir, u.Name), util.IsTrue(u.Mask)
		c.unit(u.Name).on = util.IsTrue(u.Enabled) && !masked
		c.unit(u.Name).off = util.IsFalse(u.Enabled) || masked
		if masked {
			c.addNode(types.Node{Path: file}, "link", map[string]string{"target": "/dev/null", "hard": spell(false)})
		} else if util.NotEmpty(u.Contents) {
			addFile(file, *u.Contents)
		}
		for _, dropin := range u.Dropins {
			if dropin.Contents != nil {
				addFile(file+".d/"+dropin.Name, *dropin.Contents)
			}
		}
	}
}

// noteUnit enters a path with the unit that it belongs to, or that it enables.
func (c *Config) noteUnit(name string, e entry) {
	if owner := unitfile.Owner(name); owner != "" && e.kind == "file" {
		c.unit(owner).files = append(c.unit(owner).files, name)
	}
	dir, base := path.Dir(name), path.Base(name)
	pulls := slices.Contains([]string{".wants", ".requires", ".upholds"}, path.Ext(dir))
	if pulls && slices.Contains(unitfile.Dirs, path.Dir(dir)) && unitfile.IsName(base) {
		c.unit(base).on = !c.unit(base).off
	}
}

func (c *Config) addAccounts(passwd types.Passwd) {
	add := func(kind, name string, account any) {
		var keys map[string]json.RawMessage
		_ = json.Unmarshal([]byte(spell(account)), &keys) // it is an object
		e := entry{kind, map[string]string{}}
		for key, value := range keys {
			e.aspects[key] = string(value)
		}
		c.entries[kind+" "+name] = e
	}
	for _, user := range passwd.Users {
		add("user", user.Name, user)
	}
	for _, group := range passwd.Groups {
		add("group", group.Name, group)
	}
}

// follow returns the config's files that a word in a unit stands for, and the links that lead to them.
func (c *Config) follow(word string) (files, links []string) {
	const maxLinks = 40
	names := []string{path.Clean(word)}
	if strings.ContainsAny(word, "*?[") {
		for name := range c.entries {
			if match, _ := path.Match(word, name); match {
				names = append(names, name)
			}
		}
	}
	for _, name := range names {
		for hops := 0; c.entries[name].kind == "link" && hops < maxLinks; hops++ {
			links = append(links, name)
			target := c.entries[name].aspects["target"]
			if !path.IsAbs(target) {
				target = path.Join(path.Dir(name), target)
			}
			name = path.Clean(target)
		}
		files = append(files, name)
	}
	return files, links
}

func (c *Config) read(name string) []byte { return []byte(c.entries[name].aspects["contents"]) }
