package userdata

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// spare is room for what differs between a role's nodes: their names, and how well their tokens compress.
const spare = 256

var unfitForName = regexp.MustCompile(`[^\w.-]`)

// File is one of the operator's user-data files.
type File struct {
	Name setting.File
	Data []byte
}

// FilesOf returns the cluster's files and then the role's.
func FilesOf(b *cluster.Bundle, role *cluster.Role) []File {
	var files []File
	for _, name := range slices.Concat(b.Spec.UserData, role.UserData) {
		files = append(files, File{name, b.Files[name]})
	}
	return files
}

// FileError is a mistake in the file at Index of Input.Files.
type FileError struct {
	Index int
	error
}

// CheckFiles finds what cloud-init would drop or fail on, as far as that can be known away from the node.
func CheckFiles(files []File) error {
	_, err := unpackFiles(files)
	return err
}

// CheckRoom says whether every node of a role will fit, given what Build returned for one of them.
func CheckRoom(packed []byte) error {
	if err := checkSize(packed, spare); err != nil {
		return fmt.Errorf("its user-data leaves no room for the differences between nodes: %w", err)
	}
	return nil
}

func checkSize(packed []byte, spare int) error {
	if size := base64.StdEncoding.EncodedLen(len(packed)) + spare; size > novaLimit {
		return fmt.Errorf("it is %d bytes once compressed and in base64, and Nova takes %d; shorten userData or sshKeys, or move large files to a hook or an Ignition config", size, novaLimit)
	}
	return nil
}

// unpackFiles returns the parts of all files, in order.
func unpackFiles(files []File) ([]body, error) {
	var u unpacker
	for i, file := range files {
		first := len(u.bodies)
		if err := u.addFile(file.Data); err != nil {
			return nil, &FileError{i, fmt.Errorf("cannot use %s: %w", file.Name, err)}
		}
		// cloud-init runs scripts in the order of their names, and names the ones that fail.
		label := unfitForName.ReplaceAllString(path.Base(string(file.Name)), "_")
		for j := first; j < len(u.bodies); j++ {
			u.bodies[j].filename = cmp.Or(u.bodies[j].filename, fmt.Sprintf("10-part-%03d-%.60s", j, label))
		}
	}
	return u.bodies, nil
}
