package accounts

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"
)

// noPassword matches no password. Unlike useradd's own "!", it does not make sshd refuse keys as well.
const noPassword = "*"

// Action is one run of a program from shadow-utils. Only Stdin can hold a secret.
type Action struct {
	Summary string
	Program string
	Args    []string
	Stdin   string
}

type planner struct {
	Database
	actions []Action
}

// Plan returns what is still to do, and the accounts as they will be afterwards. It finds beforehand the mistakes
// that would stop those programs half way, such as a missing group or an id that is taken.
func Plan(db Database, want types.Passwd) ([]Action, Database, error) {
	p := planner{Database: Database{maps.Clone(db.Users), maps.Clone(db.Groups)}}
	var errs []error
	note := func(kind, name string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %w", kind, name, err))
		}
	}
	for _, group := range want.Groups {
		if !util.IsFalse(group.ShouldExist) {
			note("group", group.Name, p.ensureGroup(group))
		}
	}
	for _, user := range want.Users {
		if util.IsFalse(user.ShouldExist) {
			note("user", user.Name, p.removeUser(user.Name))
		} else {
			note("user", user.Name, p.ensureUser(user))
		}
	}
	for _, group := range want.Groups {
		if util.IsFalse(group.ShouldExist) {
			note("group", group.Name, p.removeGroup(group.Name))
		}
	}
	return p.actions, p.Database, errors.Join(errs...)
}

func (p *planner) run(summary, program string, args ...string) {
	p.actions = append(p.actions, Action{Summary: summary, Program: program, Args: args})
}

func (p *planner) setHash(kind, program, name, have string, want *string) {
	if want == nil {
		return
	}
	verb, hash := "set", cmp.Or(*want, noPassword)
	if hash == noPassword {
		verb = "remove"
	}
	if hash != have {
		summary := verb + " the password of " + kind + " " + name
		p.actions = append(p.actions, Action{summary, program, []string{"--encrypted"}, name + ":" + hash + "\n"})
	}
}

func (p *planner) removeUser(name string) error {
	user, exists := p.Users[name]
	if !exists {
		return nil
	}
	if user.UID == 0 {
		return errors.New("muster does not remove a user with id 0")
	}
	delete(p.Users, name)
	// userdel would keep such a home too, but fail once the account has gone.
	shared := slices.ContainsFunc(slices.Collect(maps.Values(p.Users)), func(other User) bool {
		return strings.HasPrefix(other.Home+"/", user.Home+"/")
	})
	if shared || user.OthersHome {
		p.run("remove user "+name+", and keep its home, which is not its alone", "userdel", name)
	} else {
		p.run("remove user "+name+" and its home", "userdel", "--remove", name)
	}
	return nil
}

func (p *planner) removeGroup(name string) error {
	group, exists := p.Groups[name]
	if !exists {
		return nil
	}
	for _, member := range slices.Sorted(maps.Keys(p.Users)) {
		if p.Users[member].GID == group.GID {
			return fmt.Errorf("it is the primary group of user %s, so it cannot be removed", member)
		}
	}
	p.run("remove group "+name, "groupdel", name)
	delete(p.Groups, name)
	return nil
}

func (p *planner) ensureGroup(want types.PasswdGroup) error {
	group, exists := p.Groups[want.Name]
	if exists && want.Gid != nil && *want.Gid != group.GID {
		return fmt.Errorf("it has id %d on this host, not %d, and a new id would orphan its files; change or remove gid", group.GID, *want.Gid)
	}
	if !exists {
		group = Group{GID: Pending, Hash: noPassword}
		args := []string{"--password", noPassword}
		if want.Gid != nil {
			group.GID = *want.Gid
			if other, taken := p.group(strconv.Itoa(group.GID)); taken {
				return fmt.Errorf("id %d belongs to group %s on this host; choose another", group.GID, other)
			}
			args = append(args, "--gid", strconv.Itoa(group.GID))
		}
		if util.IsTrue(want.System) {
			args = append(args, "--system")
		}
		p.run("create group "+want.Name, "groupadd", append(args, want.Name)...)
		p.Groups[want.Name] = group
	}
	p.setHash("group", "chgpasswd", want.Name, group.Hash, want.PasswordHash)
	return nil
}

func (p *planner) ensureUser(want types.PasswdUser) error {
	user, exists := p.Users[want.Name]
	if !exists {
		user = User{UID: Pending, GID: Pending, Hash: noPassword}
		// useradd stops if the group that it would make for the user is there already.
		if _, taken := p.Groups[want.Name]; taken && util.NilOrEmpty(want.PrimaryGroup) && !util.IsTrue(want.NoUserGroup) {
			want.PrimaryGroup = &want.Name
		}
	}
	args, err := p.differences(&user, want, exists)
	if err != nil {
		return err
	}
	if !exists {
		user.Home = cmp.Or(user.Home, "/home/"+want.Name)
		if util.NilOrEmpty(want.PrimaryGroup) && !util.IsTrue(want.NoUserGroup) {
			p.Groups[want.Name] = Group{GID: Pending}
		}
		p.run("create user "+want.Name, "useradd", slices.Concat(args, creationFlags(want), []string{want.Name})...)
	} else if len(args) > 0 {
		p.run(fmt.Sprintf("change user %s (%s)", want.Name, strings.Join(args, " ")), "usermod", append(args, want.Name)...)
	}
	p.Users[want.Name] = user
	p.setHash("user", "chpasswd", want.Name, user.Hash, want.PasswordHash)
	return nil
}

// differences brings user up to date, and returns the flags that do the same to the host.
func (p *planner) differences(user *User, want types.PasswdUser, exists bool) ([]string, error) {
	var args []string
	set := func(have, want *string, flags ...string) {
		if util.NotEmpty(want) && *want != *have {
			*have, args = *want, append(append(args, flags...), *want)
		}
	}
	set(&user.gecos, want.Gecos, "--comment")
	set(&user.shell, want.Shell, "--shell")
	if exists {
		set(&user.Home, want.HomeDir, "--move-home", "--home")
	} else {
		set(&user.Home, want.HomeDir, "--home-dir")
	}
	if want.UID != nil && *want.UID != user.UID {
		for name, other := range p.Users {
			if other.UID == *want.UID {
				return nil, fmt.Errorf("id %d belongs to user %s on this host; choose another", other.UID, name)
			}
		}
		user.UID, args = *want.UID, append(args, "--uid", strconv.Itoa(*want.UID))
	}
	if util.NotEmpty(want.PrimaryGroup) {
		name, ok := p.group(*want.PrimaryGroup)
		if !ok {
			return nil, noGroup(*want.PrimaryGroup)
		}
		if gid := p.Groups[name].GID; !exists || gid != user.GID {
			user.GID, args = gid, append(args, "--gid", name)
		}
	}
	var wanted, held []string
	for _, group := range want.Groups {
		name, ok := p.group(string(group))
		if !ok {
			return nil, noGroup(string(group))
		}
		wanted = append(wanted, name)
	}
	for name, group := range p.Groups {
		if exists && slices.Contains(group.members, want.Name) {
			held = append(held, name)
		}
	}
	slices.Sort(wanted)
	slices.Sort(held)
	wanted = slices.Compact(wanted)
	if len(wanted) > 0 && !slices.Equal(wanted, held) {
		args = append(args, "--groups", strings.Join(wanted, ","))
	}
	return args, nil
}

func creationFlags(want types.PasswdUser) []string {
	flags := []string{"--password", noPassword}
	add := func(on bool, flag string) {
		if on {
			flags = append(flags, flag)
		}
	}
	add(!util.IsTrue(want.NoCreateHome), "--create-home")
	add(util.IsTrue(want.NoCreateHome), "--no-create-home")
	add(util.IsTrue(want.NoUserGroup), "--no-user-group")
	add(util.IsTrue(want.System), "--system")
	add(util.IsTrue(want.NoLogInit), "--no-log-init")
	return flags
}

func noGroup(name string) error {
	return fmt.Errorf("this host has no group %s; add it under passwd.groups", name)
}
