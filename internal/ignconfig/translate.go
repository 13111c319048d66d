package ignconfig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"strings"

	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/muster/muster/internal/text"
)

// allowedIn2 are the rules that came with spec 3. Supported names the schemes, such as oem, that only 2.x has.
var allowedIn2 = []error{
	ignerrors.ErrDuplicate, ignerrors.ErrPathConflictsSystemd, ignerrors.ErrInvalidScheme,
	ignerrors.ErrFileUsedSymlink, ignerrors.ErrDirectoryUsedSymlink, ignerrors.ErrLinkUsedSymlink,
}

// namesIn2 turns a place in the translation back into the place in the file.
var namesIn2 = strings.NewReplacer(".merge", ".append", ".append.0", ".contents")

// parse2 translates entry by entry and validates before it folds repeats, so that a problem's place is the one in the file.
func parse2(data []byte) (types.Config, []problem) {
	var old config2
	if err := json.Unmarshal(data, &old); err != nil {
		return types.Config{}, []problem{{cause: err.Error()}}
	}
	var f findings
	config := types.Config{
		Ignition: types.Ignition{
			Config:   types.IgnitionConfig{Merge: old.Ignition.Config.Append, Replace: old.Ignition.Config.Replace},
			Timeouts: old.Ignition.Timeouts, Security: old.Ignition.Security, Proxy: old.Ignition.Proxy,
		},
		Storage: f.storage(old),
		Passwd:  types.Passwd{Groups: old.Passwd.Groups},
	}
	for _, unit := range old.Systemd.Units {
		config.Systemd.Units = append(config.Systemd.Units, unit.translate())
	}
	for i, user := range old.Passwd.Users {
		if user.Create != nil {
			f.unless(reflect.ValueOf(user.account2).IsZero(), "give the account's details here or beside it, not both", "passwd.users.%d.create", i)
			user.account2 = *user.Create
		}
		config.Passwd.Users = append(config.Passwd.Users, user.translate())
	}
	for _, p := range check(config, allowedIn2...) {
		f = append(f, problem{namesIn2.Replace(p.at), p.cause})
	}
	config.Storage.Files = append(config.Storage.Files, f.networkd(old.Networkd.Units)...)
	return fold(config), f
}

func (f *findings) storage(old config2) types.Storage {
	// Only the presence of these three matters.
	storage := types.Storage{
		Disks:       append([]types.Disk(nil), make([]types.Disk, len(old.Storage.Disks))...),
		Raid:        append([]types.Raid(nil), make([]types.Raid, len(old.Storage.Raid))...),
		Filesystems: append([]types.Filesystem(nil), make([]types.Filesystem, len(old.Storage.Filesystems))...),
	}
	for i, file := range old.Storage.Files {
		out := types.File{Node: f.node(file.node2, "files", i)}
		out.Mode = file.Mode
		if util.NilOrEmpty(file.Contents.Source) {
			file.Contents.Source = new("data:,")
		}
		if file.Append {
			f.unless(!util.IsTrue(file.Overwrite), "cannot be true on a file that appends", "storage.files.%d.overwrite", i)
			out.Append, out.Overwrite = []types.Resource{file.Contents}, nil
		} else {
			out.Contents, out.Overwrite = file.Contents, cmp.Or(file.Overwrite, new(true))
		}
		storage.Files = append(storage.Files, out)
	}
	for i, directory := range old.Storage.Directories {
		out := types.Directory{Node: f.node(directory.node2, "directories", i)}
		out.Mode = directory.Mode
		storage.Directories = append(storage.Directories, out)
	}
	for i, link := range old.Storage.Links {
		out := types.Link{Node: f.node(link.node2, "links", i)}
		out.Hard, out.Target = link.Hard, link.Target
		storage.Links = append(storage.Links, out)
	}
	return storage
}

func (f *findings) node(n node2, list string, i int) types.Node {
	f.unless(n.Filesystem == "root", fmt.Sprintf(`muster writes only to the filesystem "root", not %q`, text.Line(n.Filesystem, 40)),
		"storage.%s.%d.filesystem", list, i)
	return types.Node{Path: path.Clean(n.Path), Overwrite: n.Overwrite, User: n.User, Group: n.Group}
}

func (f *findings) networkd(units []networkUnit2) []types.File {
	var files []types.File
	add := func(name, contents string) {
		if contents != "" {
			file := types.File{Node: types.Node{Path: "/etc/systemd/network/" + name, Overwrite: new(true)}}
			file.Contents.Source, file.Mode = new("data:,"+dataurl.EscapeString(contents)), new(0o644)
			files = append(files, file)
		}
	}
	for i, unit := range units {
		kind := path.Ext(unit.Name)
		f.unless(isFileName(unit.Name) && (kind == ".link" || kind == ".netdev" || kind == ".network"),
			badFileName+" that ends in .link, .netdev or .network", "networkd.units.%d.name", i)
		add(unit.Name, unit.Contents)
		for j, dropin := range unit.Dropins {
			f.unless(isFileName(dropin.Name) && path.Ext(dropin.Name) == ".conf",
				badFileName+" that ends in .conf", "networkd.units.%d.dropins.%d.name", i, j)
			add(unit.Name+".d/"+dropin.Name, *cmp.Or(dropin.Contents, new("")))
		}
	}
	return files
}

// translate leaves unset what 2.x cannot tell from empty or false, so that a repeat does not undo an earlier entry.
func (u unit2) translate() types.Unit {
	out := types.Unit{Name: u.Name, Contents: nonZero(u.Contents), Enabled: cmp.Or(u.Enabled, nonZero(u.Enable)), Mask: nonZero(u.Mask)}
	for _, dropin := range u.Dropins {
		out.Dropins = append(out.Dropins, types.Dropin{Name: dropin.Name, Contents: nonZero(*cmp.Or(dropin.Contents, new("")))})
	}
	return out
}

func (u user2) translate() types.PasswdUser {
	return types.PasswdUser{
		Name: u.Name, PasswordHash: u.PasswordHash, SSHAuthorizedKeys: u.SSHAuthorizedKeys,
		UID: u.UID, Gecos: u.Gecos, HomeDir: u.HomeDir, NoCreateHome: u.NoCreateHome, PrimaryGroup: u.PrimaryGroup,
		Groups: u.Groups, NoUserGroup: u.NoUserGroup, System: u.System, NoLogInit: u.NoLogInit, Shell: u.Shell,
	}
}

func nonZero[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}
