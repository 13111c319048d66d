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

func readAccounts(root *tree.Tree) (accounts.Database, error) {
	var files [4][]byte
	for i, name := range []string{"/etc/passwd", "/etc/group", "/etc/shadow", "/etc/gshadow"} {
		var err error
		// Without root the hashes are hidden, so a dry run shows every password as set anew.
		files[i], err = root.ReadFollowing(name)
		if err != nil && (privileged() || !errors.Is(err, os.ErrPermission)) {
			return accounts.Database{}, fmt.Errorf("cannot read %s: %w", name, err)
		}
	}
	return accounts.Parse(files[0], files[1], files[2], files[3]), nil
}

func (p *plan) planAccounts() error {
	want := p.bundle.Config.Passwd
	if p.process() {
		if len(want.Users)+len(want.Groups) > 0 {
			p.remarks.note("left out %s and %s: a process node has no accounts", text.Count(len(want.Users), "user"), text.Count(len(want.Groups), "group"))
		}
		return nil
	}
	db, err := readAccounts(p.tree)
	if err != nil {
		return err
	}
	if err := findOthersHomes(p.tree, db, want.Users); err != nil {
		return err
	}
	planned := want
	if p.Hold {
		planned = p.ledger.Logins.withDroppedPasswords(db, want)
	}
	p.actions, p.owners.accounts, err = accounts.Plan(db, planned)
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			p.remarks.check("passwd", errors.New(line))
		}
	}
	if len(p.actions) == 0 || p.DryRun {
		return nil
	}
	if !privileged() {
		p.remarks.check("passwd", fmt.Errorf("only root can %s", p.actions[0].Summary))
		return nil
	}
	file := "/etc/group"
	if len(want.Users) > 0 {
		file = "/etc/passwd"
	}
	if data, _ := p.tree.ReadFollowing(file); data == nil {
		p.remarks.check("passwd", fmt.Errorf("the root has no %s to add accounts to", file))
	}
	return nil
}

// findOthersHomes marks each user that is to go, and whose home belongs to someone else, as / does.
func findOthersHomes(root *tree.Tree, db accounts.Database, users []types.PasswdUser) error {
	for _, want := range users {
		user, exists := db.Users[want.Name]
		if !exists || !util.IsFalse(want.ShouldExist) {
			continue
		}
		name, err := root.Follow(user.Home)
		if err != nil {
			return err
		}
		home, err := root.Stat(name)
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
			db, err := readAccounts(p.tree)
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
