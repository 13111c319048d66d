package userdata

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/muster/muster/pkg/cluster"
)

// spare is room for what differs between a role's nodes: their names, and how well their tokens compress.
const spare = 256

// File is one of the operator's user-data files.
type File struct {
	Name cluster.File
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

// CheckFiles finds what would keep the files from joining the user and keys of in. It reads nothing else of in.
func CheckFiles(in Input) error {
	_, err := render(nil, values{Input: in})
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

// render returns one cloud-config for the admin user and all files, then muster's own scripts, then the files' in their order.
func render(own []part, v values) ([]body, error) {
	execute := func(p part) (body, error) {
		var data bytes.Buffer
		err := templates.ExecuteTemplate(&data, p.template, v)
		return body{p.filename, p.mediaType, data.Bytes()}, err
	}
	var bodies []body
	for _, p := range own {
		script, err := execute(p)
		if err != nil {
			return nil, err
		}
		bodies = append(bodies, script)
	}
	config := body{filename: userPart.filename, mediaType: cloudConfig}
	if v.SSHUser != "" || len(v.SSHKeys) > 0 {
		var err error
		if config, err = execute(userPart); err != nil {
			return nil, err
		}
	}

	merged, err := newMerger(config.data, v.SSHUser)
	if err != nil {
		return nil, err
	}
	var u unpacker
	for i, file := range v.Files {
		u.bodies = nil
		err := u.addFile(file.Data)
		for j, b := range u.bodies {
			if b.mediaType != cloudConfig {
				b.filename = fmt.Sprintf("10-part-%05d-%03d", i, j)
				bodies = append(bodies, b)
			} else if err == nil {
				err = merged.add(b.data)
			}
		}
		if err != nil {
			return nil, &FileError{i, fmt.Errorf("cannot use %s: %w", file.Name, err)}
		}
	}
	if merged.added {
		config.data, err = merged.encode()
	}
	if config.data != nil {
		bodies = slices.Insert(bodies, 0, config)
	}
	return bodies, err
}
