//go:build real

package ignition_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_3/types"
	"github.com/vincent-petithory/dataurl"
)

// generator makes configs for the root of seedRoot. About one in ten has a conflict that both engines must refuse.
type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func maybe[T any](g generator, from ...T) *T {
	if g.IntN(2) == 0 {
		return nil
	}
	return new(pick(g, from...))
}

func generate(seed uint64) string {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	config := g.config()
	config.Passwd, config.Storage = g.accounts(), g.storage()
	// The child overrides files of its parent, field by field.
	child := g.config()
	for _, file := range config.Storage.Files {
		if g.IntN(4) == 0 {
			over := types.File{Node: types.Node{Path: file.Path}}
			over.Mode, over.Append = maybe(g, 0o640), []types.Resource{g.resource([]byte("from the child"))}
			child.Storage.Files = append(child.Storage.Files, over)
		}
	}
	config.Ignition.Config.Merge = []types.Resource{g.resource(encode(child))}
	if g.IntN(8) == 0 {
		outer := g.config()
		outer.Ignition.Config.Replace = g.resource(encode(config))
		config = outer
	}
	return string(encode(config))
}

func encode(config types.Config) []byte {
	data, _ := json.Marshal(config)
	return data
}

func (g generator) config() types.Config {
	config := types.Config{Ignition: types.Ignition{Version: "3.3.0"}}
	for _, name := range []string{"a.service", "b.timer", "vendor.service", "running.service", "hidden.service"} {
		if g.IntN(2) == 0 {
			continue
		}
		unit := types.Unit{Name: name, Enabled: maybe(g, true, true, false), Mask: maybe(g, true, false, false, false)}
		unit.Contents = maybe(g, "", "[Unit]\n", "[Install]\nWantedBy=multi-user.target\n", "[Install]\nWantedBy=x.target y.target\nRequiredBy=z.target\n")
		for i := range g.IntN(3) {
			unit.Dropins = append(unit.Dropins, types.Dropin{Name: fmt.Sprint(i, ".conf"), Contents: maybe(g, "", "[Unit]\nDescription=x\n")})
		}
		config.Systemd.Units = append(config.Systemd.Units, unit)
	}
	return config
}

func (g generator) resource(data []byte) types.Resource {
	var r types.Resource
	r.Verification.Hash = maybe(g, fmt.Sprintf("sha256-%x", sha256.Sum256(data)), fmt.Sprintf("sha512-%x", sha512.Sum512(data)))
	if r.Compression = maybe(g, "gzip", ""); r.Compression != nil && *r.Compression != "" {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(data)
		_ = writer.Close()
		data = packed.Bytes()
	}
	r.Source = new(pick(g, "data:,"+dataurl.Escape(data), "data:;base64,"+base64.StdEncoding.EncodeToString(data)))
	return r
}

func (g generator) contents() types.Resource {
	data := make([]byte, pick(g, 0, 3, 40, 40))
	for i := range data {
		data[i] = byte(g.Uint32())
	}
	return g.resource(data)
}

func (g generator) accounts() types.Passwd {
	keys := func() []types.SSHAuthorizedKey {
		return []types.SSHAuthorizedKey{"ssh-ed25519 AAAA one", "ssh-ed25519 BBBB two"}[:g.IntN(3)]
	}
	return types.Passwd{
		Groups: []types.PasswdGroup{{Name: "team", Gid: maybe(g, 3000), System: maybe(g, true), PasswordHash: maybe(g, "$6$a$b")}},
		Users: []types.PasswdUser{{
			Name: "ann", UID: maybe(g, 2000), Gecos: maybe(g, "Ann"), HomeDir: maybe(g, "/home/other"), Shell: maybe(g, "/bin/bash"),
			PrimaryGroup: maybe(g, "team", "wheel"), Groups: []types.Group{"team", "docker"}[:g.IntN(3)], System: maybe(g, true, false),
			NoUserGroup: maybe(g, true), NoLogInit: maybe(g, true), PasswordHash: maybe(g, "", "$6$c$d"), SSHAuthorizedKeys: keys(),
		}, {
			Name: "core", Shell: maybe(g, "/bin/dash"), Groups: []types.Group{"wheel", "team"}[:g.IntN(3)], PasswordHash: maybe(g, "$6$e$f"),
			UID: maybe(g, 1500), HomeDir: maybe(g, "/home/moved"), SSHAuthorizedKeys: keys(), ShouldExist: maybe(g, true, true, true, false),
		}},
	}
}

func (g generator) node(path string) types.Node {
	return types.Node{
		Path:  path,
		User:  pick(g, types.NodeUser{}, types.NodeUser{ID: new(77)}, types.NodeUser{Name: new("ann")}),
		Group: pick(g, types.NodeGroup{}, types.NodeGroup{ID: new(88)}, types.NodeGroup{Name: new("team")}),
	}
}

func (g generator) storage() types.Storage {
	var s types.Storage
	var files []string
	for i := range 12 {
		node := g.node(fmt.Sprint(pick(g, "/etc", "/opt/a", "/opt/a/b c", "/lib", "/srv/abs", "/srv/dir"), "/", i))
		taken := i < 4 && g.IntN(2) == 0
		if node.Overwrite = maybe(g, true, false); taken {
			node.Path = []string{"/srv/file", "/srv/link", "/srv/tree", "/srv/other"}[i]
			node.Overwrite = new(g.IntN(15) > 0)
		}
		switch kind := g.IntN(6); {
		case kind == 0 && node.Path != "/srv/tree":
			s.Directories = append(s.Directories, types.Directory{Node: node, DirectoryEmbedded1: types.DirectoryEmbedded1{Mode: maybe(g, 0o700, 0o1777)}})
		case kind == 1:
			s.Links = append(s.Links, types.Link{Node: node, LinkEmbedded1: types.LinkEmbedded1{Target: new(pick(g, "/etc/passwd", "../none"))}})
		case kind == 2 && len(files) > 0:
			s.Links = append(s.Links, types.Link{Node: node, LinkEmbedded1: types.LinkEmbedded1{Target: new(pick(g, files...)), Hard: new(true)}})
		default:
			s.Files, files = append(s.Files, g.file(node, new(g.contents()))), append(files, node.Path)
		}
	}
	s.Files = append(s.Files, g.file(g.node("/etc/motd"), nil), g.file(g.node("/etc/absent"), nil))
	for _, path := range slices.Delete([]string{"/srv/dir", "/opt/a", "/opt"}, 0, g.IntN(3)) {
		s.Directories = append(s.Directories, types.Directory{Node: g.node(path), DirectoryEmbedded1: types.DirectoryEmbedded1{Mode: maybe(g, 0o750)}})
	}
	return s
}

func (g generator) file(node types.Node, contents *types.Resource) types.File {
	file := types.File{Node: node}
	if file.Mode = maybe(g, 0, 0o600, 0o755, 0o4755); contents != nil {
		file.Contents = *contents
	}
	for range g.IntN(3) {
		file.Append = append(file.Append, g.contents())
	}
	return file
}
