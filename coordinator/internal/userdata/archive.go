package userdata

import (
	"cmp"
	"errors"
	"fmt"
	"net/textproto"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	headerName    = regexp.MustCompile(`^[\w-]+$`)
	mediaTypeForm = regexp.MustCompile(`^[\w.+-]+/[\w.+-]+$`)
)

// addArchive takes a cloud-config-archive, which is a multipart written as a YAML list.
func (u *unpacker) addArchive(data []byte, depth int) error {
	entries, err := u.configs.parse(data)
	if err != nil || entries == nil {
		return err
	}
	if entries.Kind != yaml.SequenceNode {
		return errors.New("its archive is not a list; write one such as - {type: text/cloud-config, content: ...}")
	}
	for _, entry := range entries.Content {
		b, err := archiveEntry(entry)
		if err == nil {
			err = u.add(b, depth)
		}
		if err != nil {
			return fmt.Errorf("the entry on line %d: %w", entry.Line, err)
		}
	}
	return nil
}

func archiveEntry(entry *yaml.Node) (body, error) {
	fields := []*yaml.Node{{Value: "content"}, entry}
	if entry.Kind == yaml.MappingNode {
		fields = entry.Content
	}
	b := body{headers: textproto.MIMEHeader{}}
	for i := 0; i < len(fields); i += 2 {
		key := fields[i].Value
		var value string
		if fields[i+1].Decode(&value) != nil || !headerName.MatchString(key) {
			return b, errors.New(`cloud-init takes only text here; write "content: |", with the part below it`)
		}
		switch key {
		case "content":
			b.data = []byte(value)
		case "type":
			b.mediaType = strings.ToLower(value)
		case "filename":
			b.filename = value
		default:
			b.headers.Set(key, strings.Join(strings.Fields(value), " "))
		}
	}
	b.headers = ownHeaders(b.headers)
	b.mediaType = cmp.Or(b.mediaType, typeOf(b.data), cloudConfig)
	if !mediaTypeForm.MatchString(b.mediaType) {
		return b, errors.New("its type is not a MIME type; write one such as text/cloud-config")
	}
	return b, nil
}
