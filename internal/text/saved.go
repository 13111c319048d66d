package text

import (
	"bytes"
	"errors"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Saved returns a text file as a Unix program wants it: no byte order mark, no UTF-16, and lines that end in LF.
func Saved(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not text; save it as UTF-8")
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), nil
}
