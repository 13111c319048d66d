package shared

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/muster/muster/coordinator/internal/store"
)

// An object is a value of any size. It is gzipped, which also gives it a checksum, and cut into chunks under NAME/INDEX.
// The first chunk begins with their count and is written last, so an object exists either whole or not at all.

const (
	countSize = 4
	chunkSize = MaxValue - countSize
	// firstChunk ends the key of an object's first chunk.
	firstChunk = "/000000"
	// smallObject is the size below which compression would cost more than it saves.
	smallObject = 4 << 10
)

func chunkKey(name string, index int) string { return fmt.Sprintf("%s/%06d", name, index) }

// compressors are by level. Each has tables of about a megabyte.
var compressors = map[int]*sync.Pool{gzip.NoCompression: {}, gzip.BestSpeed: {}}

func pack(contents []byte) []byte {
	level := gzip.BestSpeed
	if len(contents) < smallObject {
		level = gzip.NoCompression
	}
	compressor, reused := compressors[level].Get().(*gzip.Writer)
	if !reused {
		compressor, _ = gzip.NewWriterLevel(nil, level) // fails only for an unknown level
	}
	defer compressors[level].Put(compressor)
	var packed bytes.Buffer
	compressor.Reset(&packed)
	_, _ = compressor.Write(contents) // a buffer cannot fail
	_ = compressor.Close()
	return packed.Bytes()
}

// putObject returns the room that the object takes. Only an object of one chunk may be written over.
func putObject(keys Keys, name string, contents []byte) (int, error) {
	packed := pack(contents)
	count := (len(packed) + chunkSize - 1) / chunkSize
	for index := count - 1; index >= 0; index-- {
		chunk := packed[index*chunkSize : min(len(packed), (index+1)*chunkSize)]
		if index == 0 {
			chunk = append(binary.BigEndian.AppendUint32(nil, uint32(count)), chunk...)
		}
		if err := keys.Put(chunkKey(name, index), chunk); err != nil {
			return 0, err
		}
	}
	return len(packed), nil
}

// deleteObject also removes what an unfinished write has left.
func deleteObject(keys Keys, name string) error { return keys.Delete(name+"/", name+"0") }

// listObjects returns the names of those below a prefix, in order.
func listObjects(keys Keys, prefix string) (names []string, err error) {
	all, err := keys.List(prefix)
	for _, key := range all {
		if name, isFirst := strings.CutSuffix(key, firstChunk); isFirst {
			names = append(names, name)
		}
	}
	return names, err
}

// chunks are values by key.
type chunks map[string][]byte

func readChunks(keys Keys, prefix string) (chunks, error) {
	read := chunks{}
	return read, keys.Scan(prefix, func(key string, value []byte) { read[key] = value })
}

// object also returns the room that it takes.
func (c chunks) object(name string) (contents []byte, size int, err error) {
	first := c[name+firstChunk]
	if len(first) < countSize {
		return nil, 0, store.Damaged(name + " is missing")
	}
	packed := bytes.NewBuffer(bytes.Clone(first[countSize:]))
	for index := 1; index < int(binary.BigEndian.Uint32(first)); index++ {
		chunk := c[chunkKey(name, index)]
		if chunk == nil {
			return nil, 0, store.Damaged(chunkKey(name, index) + " is missing")
		}
		packed.Write(chunk)
	}
	size = packed.Len()
	unpacked, err := gzip.NewReader(packed)
	if err == nil {
		contents, err = io.ReadAll(unpacked)
	}
	if err != nil {
		return nil, 0, store.Damaged(errors.New(name + " does not match its checksum"))
	}
	return contents, size, nil
}

func getObject(keys Keys, name string) (contents []byte, size int, err error) {
	read, err := readChunks(keys, name+"/")
	if err != nil {
		return nil, 0, err
	}
	return read.object(name)
}
