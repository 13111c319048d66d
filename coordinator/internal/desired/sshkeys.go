package desired

import (
	"bytes"
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// maxRevoked bounds a role's revoked keys. Only a node that missed this many revocations keeps the oldest.
const maxRevoked = 1000

func loginsOf(role *cluster.Role) (logins []wire.Login) {
	for _, key := range role.SSHKeys {
		logins = append(logins, wire.Login{User: role.SSHUser, Key: key})
	}
	return logins
}

// except returns the logins that are not among the others.
func except(logins, others []wire.Login) []wire.Login {
	return slices.DeleteFunc(slices.Clone(logins), func(l wire.Login) bool { return slices.ContainsFunc(others, l.Same) })
}

// revokedUnder returns Revoked for the State that succeeds this live one.
func (s State) revokedUnder(spec *cluster.Spec) map[string][]wire.Login {
	var all map[string][]wire.Login
	for i := range spec.Roles {
		role := &spec.Roles[i]
		former, _ := FindRole(s.Spec(), role.Name)
		if former == nil {
			continue
		}
		had, has := loginsOf(former), loginsOf(role)
		revoked, changedBefore := s.Revoked[former.Name]
		if !changedBefore && len(except(had, has))+len(except(has, had)) == 0 {
			continue
		}
		revoked = except(slices.Concat(revoked, had), has)
		if all == nil {
			all = map[string][]wire.Login{}
		}
		all[role.Name] = revoked[max(0, len(revoked)-maxRevoked):]
	}
	return all
}

// sshKeys returns nil for a role whose keys have never changed, since each of its servers got them in its user-data.
func (s State) sshKeys(role *cluster.Role) *wire.SSHKeys {
	revoked, changed := s.Revoked[role.Name]
	if !changed {
		return nil
	}
	// A key that has moved to the operator's own user-data is still in the file.
	userData := slices.Concat(s.Spec().UserData, role.UserData)
	revoked = slices.DeleteFunc(slices.Clone(revoked), func(l wire.Login) bool {
		return slices.ContainsFunc(userData, func(f setting.File) bool { return bytes.Contains(s.Bundle.Files[f], []byte(l.Blob())) })
	})
	return &wire.SSHKeys{Granted: loginsOf(role), Revoked: revoked}
}
