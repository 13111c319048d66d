package ignition

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/agent/internal/ignition/accounts"
	"github.com/muster/muster/agent/internal/ignition/tree"
	"github.com/muster/muster/internal/text"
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
	if err := p.findOthersHomes(db, want.Users); err != nil {
		return err
	}
	p.actions, p.accounts, err = accounts.Plan(db, p.withDroppedPasswords(db, want))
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
		return nil
	}
	file := "/etc/group"
	if len(want.Users) > 0 {
		file = "/etc/passwd"
	}
	if data, _ := p.tree.ReadFollowing(file); data == nil {
		p.check("passwd", fmt.Errorf("the root has no %s to add accounts to", file))
	}
	return nil
}

// findOthersHomes marks each user that is to go, and whose home belongs to someone else, as / does.
func (p *plan) findOthersHomes(db accounts.Database, users []types.PasswdUser) error {
	for _, want := range users {
		user, exists := db.Users[want.Name]
		if !exists || !util.IsFalse(want.ShouldExist) {
			continue
		}
		name, err := p.tree.Follow(user.Home)
		if err != nil {
			return err
		}
		home, err := p.tree.Stat(name)
		if err != nil {
			return err
		}
		user.OthersHome = home.Kind != tree.Absent && home.UID != user.UID
		db.Users[want.Name] = user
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
