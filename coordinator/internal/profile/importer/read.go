package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/yamldoc"
)

const (
	// MaxExpanded is the most that all the files may come to, with their aliases written out.
	MaxExpanded = 4 * yamldoc.MaxExpandedSize
	// MaxListed bounds the keys given twice, and the broken lines, that an import lists.
	MaxListed = 1000
)

// Open returns the place of a whole file, and its text. That is nil if it cannot be used.
func (j *Job) Open(f File) (whole *Setting, saved []byte) {
	j.order[f.Name] = len(j.order)
	whole = j.Setting(f.Name, &yamldoc.Value{})
	if j.expanded > MaxExpanded {
		return whole, nil
	}
	saved, problem := yamldoc.Saved(f.Data)
	if problem != nil {
		whole.Fail("%s", problem.Message)
	} else if bytes.HasPrefix(saved, []byte("$ANSIBLE_VAULT;")) {
		whole.Skip("the file is encrypted with ansible-vault; keep it beside the inventory")
		return whole, nil
	}
	return whole, saved
}

// Spend counts text towards MaxExpanded, and reports whether that is still kept.
func (j *Job) Spend(s *Setting, size int) bool {
	if j.expanded <= MaxExpanded && j.expanded+size > MaxExpanded {
		s.Fail("this takes the files past %d MiB with their aliases written out, the limit; import fewer", MaxExpanded>>20)
	}
	j.expanded += size
	return j.expanded <= MaxExpanded
}

// Read returns a file's document, or nil if it has none that can be used.
func (j *Job) Read(f File, tags ...string) *Setting {
	whole, saved := j.Open(f)
	if saved == nil {
		return nil
	}
	root, problems := yamldoc.ReadLastWins(f.Data, tags...)
	for _, p := range problems {
		j.mistakes = append(j.mistakes, note{f.Name, p.Line, p.Path, p.Message})
	}
	if len(problems) > 0 {
		// The import has failed, and goes on only to list more mistakes. So that this ends soon, a file counts at what it may have cost.
		j.expanded += cmp.Or(root, &yamldoc.Value{Size: yamldoc.MaxExpandedSize}).Size
		return nil
	} else if root == nil || root.Kind != yaml.ScalarNode && len(root.Children) == 0 {
		whole.Warn("the file is empty")
		return nil
	}
	j.Spend(whole, root.Size)
	document := j.Setting(f.Name, root)
	j.CollectPasswords(document)
	document.Walk(func(s *Setting) {
		if fix := yamldoc.Typography(s.Text); s.Plain && fix != "" {
			s.Fail("%s", fix)
		}
		for _, value := range s.Replaced {
			earlier := j.Setting(s.File, value)
			j.CollectPasswords(earlier)
			if j.duplicates <= MaxListed {
				j.Duplicate(earlier, s.Peek(value.Key))
			}
		}
	})
	return document
}

// Duplicate warns of a key that is given again, and returns the later value, which Heat and Ansible take.
func (j *Job) Duplicate(earlier, later *Setting) *Setting {
	j.duplicates++
	if j.duplicates <= MaxListed {
		earlier.Warn("duplicate key; the later value, on line %d, replaces this one", later.Line)
	} else if j.duplicates == MaxListed+1 {
		earlier.Warn("duplicate key; after %d of them, no more are listed", MaxListed)
	}
	return later
}

const (
	// MaxFiles is the most that one import reads.
	MaxFiles     = 256
	maxTotalSize = 64 << 20
)

// ReadFiles reads the named files, none of which may be a directory.
func ReadFiles(paths []string) ([]File, error) {
	var r Reader
	for _, path := range paths {
		f, err := r.Load(path)
		if err != nil {
			return nil, err
		}
		r.Files = append(r.Files, f)
	}
	return r.Files, nil
}

// IsDir reports whether a path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Reader keeps the files of an import within the limits.
type Reader struct {
	Files []File
	size  int
}

// Load reads a file. The caller adds it to Files, if it is of use.
func (r *Reader) Load(path string) (File, error) {
	if len(r.Files) == MaxFiles {
		return File{}, fmt.Errorf("%s is past the limit of %d files; import fewer", path, MaxFiles)
	} else if IsDir(path) {
		return File{}, fmt.Errorf("%s is a directory; name the files in it, with the environments in the order of their -e options", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, yamldoc.MaxSize+1))
	r.size += len(data)
	if r.size > maxTotalSize {
		return File{}, fmt.Errorf("%s takes the files past %d MiB, the limit; import fewer", path, maxTotalSize>>20)
	}
	return File{Name: path, Data: data}, err
}
