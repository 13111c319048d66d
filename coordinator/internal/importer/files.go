package importer

import (
	"fmt"
	"io"
	"os"

	"github.com/muster/muster/internal/yamldoc"
)

const (
	maxFiles     = 256
	maxTotalSize = 64 << 20
)

// ReadFiles reads TripleO's files.
func ReadFiles(paths []string) ([]File, error) {
	var r reader
	for _, path := range paths {
		f, err := r.load(path)
		if err != nil {
			return nil, err
		}
		r.files = append(r.files, f)
	}
	return r.files, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// reader keeps the files of an import within the limits.
type reader struct {
	files []File
	size  int
}

func (r *reader) load(path string) (File, error) {
	if len(r.files) == maxFiles {
		return File{}, fmt.Errorf("%s is past the limit of %d files; import fewer", path, maxFiles)
	} else if isDir(path) {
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
