// Package accounts works out the commands that give a host the users and groups of an Ignition config. It does no I/O.
package accounts

import (
	"strconv"
	"strings"
)

// Pending is the id of an account that is not made yet, and whose id the host will choose.
const Pending = -2

// User is a line of /etc/passwd.
type User struct {
	UID, GID int
	Home     string
	// Hash is the password's.
	Hash string
	// OthersHome says that someone else owns Home. Parse cannot tell, and leaves it false.
	OthersHome bool

	gecos, shell string
}

// Group is a line of /etc/group.
type Group struct {
	GID int
	// Hash is the password's.
	Hash string

	members []string
}

// Database holds a host's local accounts, by name.
type Database struct {
	Users  map[string]User
	Groups map[string]Group
}

// Parse reads the contents of /etc/passwd, /etc/group and their shadow files, any of which may be empty.
func Parse(passwd, group, shadow, gshadow []byte) Database {
	db := Database{Users: map[string]User{"root": {Home: "/root"}}, Groups: map[string]Group{"root": {}}}
	userHashes, groupHashes := records(shadow, 2), records(gshadow, 2)
	hash := func(fields []string, shadowed map[string][]string) string {
		if entry := shadowed[fields[0]]; entry != nil {
			return entry[1]
		}
		return fields[1]
	}
	for name, fields := range records(passwd, 7) {
		uid, uidErr := strconv.Atoi(fields[2])
		if gid, err := strconv.Atoi(fields[3]); err == nil && uidErr == nil {
			db.Users[name] = User{UID: uid, GID: gid, gecos: fields[4], Home: fields[5], shell: fields[6], Hash: hash(fields, userHashes)}
		}
	}
	for name, fields := range records(group, 4) {
		if gid, err := strconv.Atoi(fields[2]); err == nil {
			db.Groups[name] = Group{GID: gid, members: strings.Split(fields[3], ","), Hash: hash(fields, groupHashes)}
		}
	}
	return db
}

// records keeps the first line for each name, as the C library does.
func records(file []byte, width int) map[string][]string {
	byName := map[string][]string{}
	for line := range strings.SplitSeq(string(file), "\n") {
		if fields := strings.Split(line, ":"); len(fields) >= width && byName[fields[0]] == nil {
			byName[fields[0]] = fields
		}
	}
	return byName
}

// group finds a group by name or number, as useradd does.
func (db Database) group(nameOrID string) (string, bool) {
	if _, ok := db.Groups[nameOrID]; ok {
		return nameOrID, true
	}
	for name, group := range db.Groups {
		if strconv.Itoa(group.GID) == nameOrID {
			return name, true
		}
	}
	return "", false
}
