package ignition

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/agent/internal/ignition/accounts"
	"github.com/muster/muster/agent/internal/ignition/tree"
	"github.com/muster/muster/internal/text"
)

// The lines around the config's keys in authorized_keys. The others there, such as cloud-init's, stay.
const (
	keysBegin = "# BEGIN muster: keys from the Ignition config\n"
	keysEnd   = "# END muster\n"
)

var anyOwner = tree.Owner{UID: -1, GID: -1}

func (p *plan) readAccounts() (accounts.Database, error) {
	var files [4][]byte
	for i, name := range []string{"/etc/passwd", "/etc/group", "/etc/shadow", "/etc/gshadow"} {
		var err error
		// Without root the hashes are hidden, so a dry run shows every password as set anew.
		if files[i], err = p.tree.ReadFollowing(name); err != nil && (p.privileged || !errors.Is(err, os.ErrPermission)) {
			return accounts.Database{}, fmt.Errorf("cannot read %s: %w", name, err)
		}
	}
	return accounts.Parse(files[0], files[1], files[2], files[3]), nil
}

func (p *plan) planAccounts() error {
	want := p.bundle.Config.Passwd
	if p.process {
		if len(want.Users)+len(want.Groups) > 0 {
			p.note("left out %s and %s: a process node has no accounts", text.Count(len(want.Users), "user"), text.Count(len(want.Groups), "group"))
		}
		return nil
	}
	db, err := p.readAccounts()
	if err != nil {
		return err
	}
	p.actions, p.accounts, err = accounts.Plan(db, want)
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			p.check("passwd", errors.New(line))
		}
	}
	if len(p.actions) == 0 || p.DryRun {
		return nil
	}
	if !p.privileged {
		p.check("passwd", fmt.Errorf("only root can %s", p.actions[0].Summary))
	} else if passwd, _ := p.tree.ReadFollowing("/etc/passwd"); passwd == nil {
		p.check("passwd", errors.New("the root has no /etc/passwd to add accounts to"))
	}
	return nil
}

func (p *plan) makeAccounts(ctx context.Context) ([]accounts.Action, error) {
	var done []accounts.Action
	for _, action := range p.actions {
		if action.Program == "groupdel" {
			// userdel takes the user's own group with it.
			db, err := p.readAccounts()
			if err != nil {
				return nil, err
			}
			if _, exists := db.Groups[action.Args[0]]; !exists {
				continue
			}
		}
		args := action.Args
		if root := p.Host.Root(); root != "/" {
			args = append([]string{"--root", root}, args...)
		}
		if err := p.run(ctx, action.Summary, action.Program, args, action.Stdin); err != nil {
			return nil, err
		}
		done = append(done, action)
	}
	return done, nil
}

func (p *plan) defaultOwner() tree.Owner {
	if p.privileged && !p.process {
		return tree.Owner{}
	}
	return anyOwner
}

func namesOwner(n types.Node) bool {
	return n.User != (types.NodeUser{}) || n.Group != (types.NodeGroup{})
}

// owner lays the entry's user and group over base. Without root, whoever runs the engine stands in for root.
func (p *plan) owner(n types.Node, base tree.Owner) (tree.Owner, error) {
	if p.process {
		if namesOwner(n) {
			p.note("left out the owners of files: a process node has no accounts")
		}
		return base, nil
	}
	uid, gid := n.User.ID, n.Group.ID
	if util.NotEmpty(n.User.Name) {
		user, ok := p.accounts.Users[*n.User.Name]
		if !ok {
			return base, fmt.Errorf("this host has no user %s; add it under passwd.users", *n.User.Name)
		}
		uid = &user.UID
	}
	if util.NotEmpty(n.Group.Name) {
		group, ok := p.accounts.Groups[*n.Group.Name]
		if !ok {
			return base, fmt.Errorf("this host has no group %s; add it under passwd.groups", *n.Group.Name)
		}
		gid = &group.GID
	}
	set := func(id, want *int, own int) error {
		switch {
		case want == nil || !p.privileged && *want == 0:
		case p.privileged || p.DryRun || *want == own:
			*id = *want
		default:
			return errors.New("only root can give it that owner")
		}
		return nil
	}
	if err := set(&base.UID, uid, os.Geteuid()); err != nil {
		return base, err
	}
	err := set(&base.GID, gid, os.Getegid())
	return base, err
}

// keyHolder is a user of the config. dir is the resolved path of its .ssh, in which no link is followed.
type keyHolder struct {
	dir   string
	owner tree.Owner
	keys  string
}

func (p *plan) eachKeyHolder(stage func(keyHolder) error) {
	for _, want := range p.bundle.Config.Passwd.Users {
		user, exists := p.accounts.Users[want.Name]
		if !exists || len(p.problems) > 0 {
			continue
		}
		var holder keyHolder
		for _, key := range want.SSHAuthorizedKeys {
			holder.keys += strings.TrimRight(string(key), "\n") + "\n"
		}
		home, err := p.tree.Follow(user.Home)
		holder.dir = path.Join(home, ".ssh")
		if err == nil && holder.keys != "" {
			holder.owner, err = p.owner(types.Node{User: types.NodeUser{ID: &user.UID}, Group: types.NodeGroup{ID: &user.GID}}, anyOwner)
		}
		if err == nil {
			err = stage(holder)
		}
		p.check("the SSH keys of "+want.Name, err)
	}
}

// stageKeyDirectories comes before the config's files, which would otherwise make these directories as root's.
func (p *plan) stageKeyDirectories(h keyHolder) error {
	if h.keys == "" {
		return nil
	}
	for _, dir := range []string{path.Dir(h.dir), h.dir, h.dir + "/authorized_keys.d"} {
		if err := ensureDirectory(p.tree, dir, h.owner); err != nil {
			return err
		}
	}
	return nil
}

// stageKeys writes Ignition's own file, and authorized_keys too, which is the only one that stock sshd reads.
func (p *plan) stageKeys(h keyHolder) error {
	if dir, err := p.tree.Stat(h.dir); err != nil || dir.Kind != tree.Dir {
		return err
	}
	name, fragment := h.dir+"/authorized_keys", h.dir+"/authorized_keys.d/ignition"
	node, err := p.tree.Stat(name)
	if err != nil {
		return err
	}
	current, err := p.tree.Read(name)
	if err != nil {
		return err
	}
	before, rest, hadBlock := strings.Cut(string(current), keysBegin)
	_, after, closed := strings.Cut(rest, keysEnd)
	switch {
	case h.keys == "" && !hadBlock:
		return nil
	case hadBlock && !closed:
		return fmt.Errorf("%s has lost the line %q; put it back after muster's keys", name, strings.TrimSpace(keysEnd))
	case strings.Contains(h.keys, keysEnd):
		return errors.New("a key holds the line that ends muster's block")
	case node.Kind == tree.Absent:
		node = tree.Node{Kind: tree.File, Mode: 0o600, Owner: h.owner}
	case node.Kind != tree.File:
		return fmt.Errorf("%s is a %s, not a regular file", name, node.Kind)
	}
	if before != "" && !strings.HasSuffix(before, "\n") {
		before += "\n"
	}
	own := tree.Node{}
	if h.keys != "" {
		before += keysBegin + h.keys + keysEnd
		own = tree.Node{Kind: tree.File, Mode: 0o600, Owner: h.owner, Data: []byte(h.keys)}
	}
	// The fragment goes first: the block is what tells a resumed run that there are keys to withdraw.
	if dir, err := p.tree.Stat(path.Dir(fragment)); err != nil {
		return err
	} else if dir.Kind == tree.Dir {
		if err := p.tree.Put(fragment, own); err != nil {
			return err
		}
	}
	node.Data = append([]byte{}, before+after...)
	return p.tree.Put(name, node)
}
