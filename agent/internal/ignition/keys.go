package ignition

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/agent/internal/ignition/tree"
)

const authorizedKeys = "authorized_keys"

// The lines around the config's keys in authorized_keys. The others there, such as cloud-init's, stay.
const (
	anyBegin  = "# BEGIN muster"
	keysBegin = anyBegin + ": keys from the Ignition config\n"
	keysEnd   = "# END muster\n"
)

// keyHolder is a user of the config, or one that it has dropped.
// dir is the resolved path of its .ssh, in which no link is followed.
type keyHolder struct {
	tree  *tree.Tree
	dir   string
	owner tree.Owner
	keys  string
	// given says that a held config has given it keys.
	given bool
}

func (p *plan) eachKeyHolder(stage func(keyHolder) error) {
	users := p.bundle.Config.Passwd.Users
	if p.Hold {
		users = append(p.ledger.Logins.droppedUsers(users), users...)
	}
	for _, want := range users {
		user, exists := p.owners.accounts.Users[want.Name]
		if !exists || len(p.remarks.problems) > 0 {
			continue
		}
		holder := keyHolder{tree: p.tree, given: p.Hold && p.ledger.Logins.Keys[want.Name]}
		for _, key := range want.SSHAuthorizedKeys {
			holder.keys += strings.TrimRight(string(key), "\n") + "\n"
		}
		home, err := p.tree.Follow(user.Home)
		holder.dir = path.Join(home, ".ssh")
		if err == nil && holder.keys != "" {
			holder.owner, err = p.owners.owner(types.Node{User: types.NodeUser{ID: &user.UID}, Group: types.NodeGroup{ID: &user.GID}}, anyOwner)
		}
		if err == nil {
			err = stage(holder)
		}
		p.remarks.check("the SSH keys of "+want.Name, err)
	}
}

// stageDirectories comes before the config's files, which would otherwise make these directories as root's.
func (h keyHolder) stageDirectories() error {
	if h.keys == "" {
		return nil
	}
	for _, dir := range []string{path.Dir(h.dir), h.dir, h.dir + "/authorized_keys.d"} {
		if err := ensureDirectory(h.tree, dir, h.owner); err != nil {
			return err
		}
	}
	return nil
}

// stageKeys writes Ignition's own file, and authorized_keys too, which is the only one that stock sshd reads.
func (h keyHolder) stageKeys() error {
	if dir, err := h.tree.Stat(h.dir); err != nil || dir.Kind != tree.Dir {
		return err
	}
	name := h.dir + "/" + authorizedKeys
	node, err := h.tree.Stat(name)
	if err != nil {
		return err
	}
	current, err := h.tree.Read(name)
	if err != nil {
		return err
	}
	before, after, hadBlock, err := cutKeys(string(current))
	switch {
	case err != nil:
		return fmt.Errorf("%s %w", name, err)
	case h.keys == "" && !hadBlock && h.given:
		return h.stageFragment()
	case h.keys == "" && !hadBlock:
		return nil
	case strings.Contains(h.keys, keysEnd) || strings.Contains(h.keys, anyBegin):
		return errors.New("a key holds a line that begins or ends a block of muster's")
	case node.Kind == tree.Absent:
		node = tree.Node{Kind: tree.File, Mode: 0o600, Owner: h.owner}
	case node.Kind != tree.File:
		return fmt.Errorf("%s is a %s, not a regular file", name, node.Kind)
	}
	if before != "" && !strings.HasSuffix(before, "\n") {
		before += "\n"
	}
	if h.keys != "" {
		before += keysBegin + h.keys + keysEnd
	}
	// The fragment goes first: the block is what tells a resumed run that there are keys to withdraw.
	if err := h.stageFragment(); err != nil {
		return err
	}
	node.Data, node.Edited = append([]byte{}, before+after...), true
	return h.tree.Put(name, node)
}

// stageFragment writes or removes Ignition's own file of keys.
func (h keyHolder) stageFragment() error {
	name := h.dir + "/authorized_keys.d/ignition"
	if dir, err := h.tree.Stat(path.Dir(name)); err != nil || dir.Kind != tree.Dir {
		return err
	}
	if h.keys == "" {
		return h.tree.Put(name, tree.Node{})
	}
	return h.tree.Put(name, tree.Node{Kind: tree.File, Mode: 0o600, Owner: h.owner, Data: []byte(h.keys)})
}

// cutKeys returns what stands before and after the config's block in authorized_keys.
func cutKeys(file string) (before, after string, found bool, err error) {
	before, rest, found := strings.Cut(file, keysBegin)
	block, after, closed := strings.Cut(rest, keysEnd)
	if found && (!closed || strings.Contains(block, anyBegin)) {
		err = fmt.Errorf("has lost the line %q; put it back after muster's keys", strings.TrimSpace(keysEnd))
	}
	return before, after, found, err
}
