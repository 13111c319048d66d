package importer

import (
	"bytes"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/yamldoc"
)

// maxExpanded is the most that all the files may come to, with their aliases written out.
const maxExpanded = 4 * yamldoc.MaxExpandedSize

// open returns the place of a whole file, and its text. That is nil if it cannot be used.
func (j *job) open(f File) (whole *setting, saved []byte) {
	j.order[f.Name] = len(j.order)
	whole = &setting{Value: &yamldoc.Value{}, file: f.Name}
	if j.expanded > maxExpanded {
		return whole, nil
	}
	saved, problem := yamldoc.Saved(f.Data)
	if problem != nil {
		j.fail(whole, "%s", problem.Message)
	} else if bytes.HasPrefix(saved, []byte("$ANSIBLE_VAULT;")) {
		j.skip(whole, "the file is encrypted with ansible-vault; keep it beside the inventory")
		return whole, nil
	}
	return whole, saved
}

// spend counts text towards maxExpanded, and reports whether that is still kept.
func (j *job) spend(s *setting, size int) bool {
	if j.expanded <= maxExpanded && j.expanded+size > maxExpanded {
		j.fail(s, "this takes the files past %d MiB with their aliases written out, the limit; import fewer", maxExpanded>>20)
	}
	j.expanded += size
	return j.expanded <= maxExpanded
}

// read returns a file's document, or nil if it has none that can be used.
func (j *job) read(f File, tags ...string) *setting {
	whole, saved := j.open(f)
	if saved == nil {
		return nil
	}
	root, problems := yamldoc.ReadLastWins(f.Data, tags...)
	for _, p := range problems {
		j.mistakes = append(j.mistakes, note{f.Name, p.Line, p.Path, p.Message})
	}
	if len(problems) > 0 {
		// The import has failed, and goes on only to list more mistakes. So that this ends soon, a file counts at what it may have cost.
		if root == nil {
			j.expanded += yamldoc.MaxExpandedSize
		} else {
			j.expanded += root.Size
		}
		return nil
	} else if root == nil || root.Kind != yaml.ScalarNode && len(root.Children) == 0 {
		j.warn(whole, "the file is empty")
		return nil
	}
	j.spend(whole, root.Size)
	s := newSetting(f.Name, root)
	j.checkTypography(s)
	j.collectPasswords(s)
	s.walk(j.noteDuplicates)
	return s
}

// maxListed bounds the keys given twice, and the broken lines, that an import lists.
const maxListed = 1000

func (j *job) noteDuplicates(s *setting) {
	for _, value := range s.Replaced {
		earlier := newSetting(s.file, value)
		j.collectPasswords(&setting{Value: &yamldoc.Value{}, children: []*setting{earlier}})
		if j.duplicates <= maxListed {
			j.duplicate(earlier, s.Entry(value.Key).Line)
		}
	}
}

// duplicate warns of a key that is given again. Heat and Ansible take the last value.
func (j *job) duplicate(earlier *setting, lastLine int) {
	j.duplicates++
	if j.duplicates <= maxListed {
		j.warn(earlier, "duplicate key; the later value, on line %d, replaces this one", lastLine)
	} else if j.duplicates == maxListed+1 {
		j.warn(earlier, "duplicate key; after %d of them, no more are listed", maxListed)
	}
}

func (j *job) checkTypography(s *setting) {
	if fix := yamldoc.Typography(s.Text); s.Plain && fix != "" {
		j.fail(s, "%s", fix)
	}
	for _, child := range s.children {
		j.checkTypography(child)
	}
}
