package ignition

import (
	"maps"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/muster/muster/agent/internal/ignition/accounts"
)

// logins are the ways in that held configs have given, so that each can go when a config drops it. Accounts stay.
type logins struct {
	// Keys has the users with SSH keys.
	Keys map[string]bool `json:"keys,omitempty"`
	// Passwords has the digests of the password hashes of each "user NAME" and "group NAME".
	Passwords map[string][]string `json:"passwords,omitempty"`
}

func (l *logins) add(passwd types.Passwd) {
	for _, user := range passwd.Users {
		if len(user.SSHAuthorizedKeys) > 0 {
			if l.Keys == nil {
				l.Keys = map[string]bool{}
			}
			l.Keys[user.Name] = true
		}
		l.addPassword("user "+user.Name, user.PasswordHash)
	}
	for _, group := range passwd.Groups {
		l.addPassword("group "+group.Name, group.PasswordHash)
	}
}

func (l *logins) addPassword(account string, hash *string) {
	// A hash that begins with ! or * lets nobody in, and taking it away could unlock the account.
	if util.NilOrEmpty(hash) || strings.ContainsAny((*hash)[:1], "!*") || l.gave(account, *hash) {
		return
	}
	if l.Passwords == nil {
		l.Passwords = map[string][]string{}
	}
	l.Passwords[account] = append(l.Passwords[account], digest([]byte(*hash)))
}

func (l *logins) gave(account, hash string) bool {
	return slices.Contains(l.Passwords[account], digest([]byte(hash)))
}

// droppedUsers returns, by name alone, the users that had keys from a held config and that this one does not name.
func (l *logins) droppedUsers(wanted []types.PasswdUser) []types.PasswdUser {
	var users []types.PasswdUser
	for _, name := range slices.Sorted(maps.Keys(l.Keys)) {
		if indexOf(wanted, name) < 0 {
			users = append(users, types.PasswdUser{Name: name})
		}
	}
	return users
}

// withDroppedPasswords adds to want that each password goes which only an earlier held config gave. One that someone
// has changed since is theirs. The password from before muster does not come back: it may be an image's default.
func (l *logins) withDroppedPasswords(db accounts.Database, want types.Passwd) types.Passwd {
	want.Users, want.Groups = slices.Clone(want.Users), slices.Clone(want.Groups)
	for _, account := range slices.Sorted(maps.Keys(l.Passwords)) {
		switch kind, name, _ := strings.Cut(account, " "); {
		case kind == "user" && l.gave(account, db.Users[name].Hash):
			if i := indexOf(want.Users, name); i < 0 {
				want.Users = append(want.Users, types.PasswdUser{Name: name, PasswordHash: new("")})
			} else if want.Users[i].PasswordHash == nil {
				want.Users[i].PasswordHash = new("")
			}
		case kind == "group" && l.gave(account, db.Groups[name].Hash):
			if i := indexOf(want.Groups, name); i < 0 {
				want.Groups = append(want.Groups, types.PasswdGroup{Name: name, PasswordHash: new("")})
			} else if want.Groups[i].PasswordHash == nil {
				want.Groups[i].PasswordHash = new("")
			}
		}
	}
	return want
}

func indexOf[T interface{ Key() string }](accounts []T, name string) int {
	return slices.IndexFunc(accounts, func(account T) bool { return account.Key() == name })
}
