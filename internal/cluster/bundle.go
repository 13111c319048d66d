package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/internal/secrecy"
	"github.com/muster/muster/internal/setting"
)

// Check looks for further mistakes, which join the same list and get their lines from their paths.
// A problem's Line, if set, counts within the key's text. A Check also runs on a bundle that has other mistakes, so any of the files may be missing.
type Check func(*Bundle) []Problem

// Load reads and checks a cluster file and the files that it names. Mistakes in them come as an *Error.
func Load(path string, checks ...Check) (*Bundle, error) {
	file, err := ReadInput(path)
	if err != nil {
		return nil, err
	}
	b, _, err := Inputs{Files: []Input{file}}.Load(checks...)
	return b, err
}

// Load merges and checks the inputs, and reads the files that they name. Mistakes in them come as an *Error.
func (in Inputs) Load(checks ...Check) (*Bundle, Places, error) {
	spec, src := decodeSpec(in)
	if spec == nil {
		return nil, Places{}, src.report(nil)
	}
	b := &Bundle{Spec: *spec}
	p := check(&b.Spec)
	b.readFiles(src, p)
	b.readEnv()
	b.checkSecretValues(p)
	if err := src.report(b.runChecks(p.list, checks)); err != nil {
		return nil, Places{}, err
	}
	return b, Places{src}, nil
}

// Validate fills in the defaults of a bundle that did not come from Load, and checks it as Load does. Any error is an *Error.
func (b *Bundle) Validate(checks ...Check) error {
	if found := b.Spec.placeholders(); len(found) > 0 {
		return &Error{Problems: found}
	}
	p := check(&b.Spec)
	walkFiles(b.Spec, func(path string, name setting.File) {
		if data, ok := b.Files[name]; !ok {
			p.add(path, "the contents of %s were not sent; send each file that the cluster file names", quoted(name))
		} else if len(data) > maxFileSize {
			p.add(path, "cannot use %s: %v", quoted(name), errFileSize)
		}
	})
	total := 0
	for _, data := range b.Files {
		total += len(data)
	}
	if total > maxFilesSize {
		p.add("", "%v", errFilesSize)
	}
	b.checkSecretValues(p)
	return new(source).report(b.runChecks(p.list, checks))
}

func (b *Bundle) runChecks(found []Problem, checks []Check) []Problem {
	for _, check := range checks {
		found = append(found, check(b)...)
	}
	return found
}

var (
	errFileSize  = fmt.Errorf("it is larger than %d MiB, the limit for one file; make it smaller", maxFileSize>>20)
	errFilesSize = fmt.Errorf("the files come to more than %d MiB, the limit for one cluster; make them smaller", maxFilesSize>>20)
)

func (b *Bundle) readFiles(src *source, p *problems) {
	total := 0
	walkFiles(b.Spec, func(path string, name setting.File) {
		if _, ok := b.Files[name]; ok {
			return
		}
		location := src.location(name)
		data, err := readRegular(location, maxFilesSize-total)
		var pathErr *fs.PathError
		switch {
		case errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(string(name), "~"):
			p.add(path, "cannot read %s: ~ is not expanded; write the whole path", name)
		case errors.Is(err, fs.ErrNotExist):
			p.add(path, "cannot read %s: there is no such file; paths are relative to %s", location, src.baseOf(path))
		case errors.As(err, &pathErr):
			p.add(path, "cannot read %s: %v", location, pathErr.Err)
		case err != nil:
			p.add(path, "cannot read %s: %v", location, err)
		default:
			if b.Files == nil {
				b.Files = map[setting.File][]byte{}
			}
			b.Files[name] = data
			total += len(data)
		}
	})
}

func readRegular(path string, room int) ([]byte, error) {
	// Look before opening: to open a pipe is to wait for its writer.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is a directory, a pipe or a device; name a regular file")
	case sizeError(info.Size(), room) != nil:
		return nil, sizeError(info.Size(), room)
	}
	// The file may have grown, or be one of those in /proc that have no size.
	data, err := readAtMost(path, min(room, maxFileSize)+1)
	return data, cmp.Or(err, sizeError(int64(len(data)), room))
}

func sizeError(size int64, room int) error {
	if size > maxFileSize {
		return errFileSize
	} else if size > int64(room) {
		return errFilesSize
	}
	return nil
}

func readAtMost(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, int64(limit)))
}

// NodeFiles returns the files that go to the role's nodes, sorted, each once.
func (r *Role) NodeFiles() []setting.File {
	var files []setting.File
	for _, keys := range []any{r.Prepare, r.Steps, r.Setup} {
		walkFiles(keys, func(_ string, name setting.File) { files = append(files, name) })
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// walkFiles visits each File that is set, anywhere in root.
func walkFiles(root any, visit func(path string, name setting.File)) {
	Each(root, "", func(path string, name setting.File) {
		if name != "" {
			visit(path, name)
		}
	})
}

// Each visits every value of type T in root, which is the part of a Spec at the given path.
func Each[T any](root any, path string, visit func(path string, value T)) {
	walk(reflect.ValueOf(root), path, func(path string, v reflect.Value) {
		if v.Type() == reflect.TypeFor[T]() {
			visit(path, v.Interface().(T))
		}
	})
}

// walk visits v and every value within it.
func walk(v reflect.Value, path string, visit func(path string, v reflect.Value)) {
	if v.IsValid() {
		visit(path, v)
	}
	switch v.Kind() {
	case reflect.Pointer:
		walk(v.Elem(), path, visit)
	case reflect.Struct:
		for _, key := range secrecy.Keys(v.Type()) {
			walk(v.FieldByIndex(key.Index), keyPath(path, key.Name), visit)
		}
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), itemPath(path, i), visit)
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			walk(v.MapIndex(key), keyPath(path, key.String()), visit)
		}
	}
}

var roleKeys = secrecy.Keys(reflect.TypeFor[Role]())

// SecrecyOfField returns the level of a field of a cloud's resource. A provider names a field that carries a role's key after that key,
// as in schedulerHints or metadata.team.
func SecrecyOfField(name string) secrecy.Level {
	key, _, _ := strings.Cut(name, ".")
	if at := slices.IndexFunc(roleKeys, func(k secrecy.Key) bool { return k.Name == key }); at >= 0 {
		return roleKeys[at].Level
	}
	return secrecy.Public
}
