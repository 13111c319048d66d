package wire

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
)

// FileMapper gives what is to stand in the place of a file's contents. Its methods pass over empty files.
type FileMapper func(contents []byte) []byte

func (m FileMapper) file(contents []byte) []byte {
	if len(contents) == 0 {
		return contents
	}
	return m(contents)
}

// Assignment returns a copy of an assignment with each file replaced.
func (m FileMapper) Assignment(original *Assignment) *Assignment {
	a := *original
	a.Files = MapFiles(a.Files, m)
	if a.Serve != nil {
		a.Serve = &Serve{a.Serve.Endpoint, MapFiles(a.Serve.Configs, m)}
	}
	if a.Workload != nil {
		a.Workload = new(*a.Workload)
		a.Workload.Unrendered = m.file(a.Workload.Unrendered)
		a.Workload.Files = slices.Clone(a.Workload.Files)
		for i, file := range a.Workload.Files {
			a.Workload.Files[i].Contents = m.file(file.Contents)
		}
		a.Workload.Units = slices.Clone(a.Workload.Units)
		for i, unit := range a.Workload.Units {
			a.Workload.Units[i].Contents = m.file(unit.Contents)
		}
	}
	if a.Ignition != nil {
		a.Ignition = new(*a.Ignition)
		a.Ignition.Config, a.Ignition.CA = m.file(a.Ignition.Config), m.file(a.Ignition.CA)
		if stored := a.Ignition.Stored; stored != nil {
			a.Ignition.Stored = &Stored{stored.Endpoint, m.file(stored.Config)}
		}
	}
	return &a
}

// MapFiles returns a copy of a map with each file replaced.
func MapFiles[K comparable](files map[K][]byte, m FileMapper) map[K][]byte {
	if files == nil {
		return nil
	}
	mapped := make(map[K][]byte, len(files))
	for name, contents := range files {
		mapped[name] = m.file(contents)
	}
	return mapped
}

// Encode writes what a json.Encoder would, without holding the encoded files in memory.
func (a *Assignment) Encode(w io.Writer) error {
	return encode(w, func(m FileMapper) any { return m.Assignment(a) })
}

// HasFiles reports whether the message may be large, and can be written with Encode.
func (d Down) HasFiles() bool { return d.Assignment != nil }

// Encode is as Assignment.Encode, for a message that HasFiles.
func (d Down) Encode(w io.Writer) error {
	return encode(w, func(m FileMapper) any {
		d.Assignment = m.Assignment(d.Assignment)
		return d
	})
}

// placeholder never leaves the process, so no assignment has it.
var placeholder = rand.Text()

// encode marshals a value with a placeholder for each file, and writes the files where their placeholders come out.
func encode(to io.Writer, mapped func(FileMapper) any) error {
	files := map[string][]byte{}
	outline, err := json.Marshal(mapped(func(contents []byte) []byte {
		name := fmt.Append(nil, placeholder, len(files))
		files[base64.StdEncoding.EncodeToString(name)+`"`] = contents
		return name
	}))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(to) // it keeps its first error for Flush
	for piece := range strings.SplitAfterSeq(string(outline)+"\n", `"`) {
		if contents, isFile := files[piece]; isFile {
			encoder := base64.NewEncoder(base64.StdEncoding, w)
			_, _ = encoder.Write(contents)
			_ = encoder.Close()
			piece = `"`
		}
		_, _ = w.WriteString(piece)
	}
	return w.Flush()
}
