package userdata

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var mimeStart = regexp.MustCompile(`(?i)^(From .*\n)?([\w-]+:.*\n([ \t].*\n)*)*?(Content-Type|MIME-Version):`)

func (u *unpacker) addMessage(data []byte, depth int) error {
	// "cloud-init devel make-mime" has begun its output with a mailbox's first line.
	if bytes.HasPrefix(data, []byte("From ")) {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	message, err := mail.ReadMessage(bytes.NewReader(data))
	if err != nil {
		return errors.New("its MIME headers are damaged; a blank line must follow them")
	}
	return u.addEntity(textproto.MIMEHeader(message.Header), message.Body, depth)
}

func (u *unpacker) addEntity(header textproto.MIMEHeader, content io.Reader, depth int) error {
	if depth > maxNesting {
		return errNesting
	}
	mediaType, params, err := mime.ParseMediaType(cmp.Or(header.Get("Content-Type"), "text/plain"))
	if err != nil && !errors.Is(err, mime.ErrInvalidMediaParameter) {
		return fmt.Errorf("cannot read its Content-Type: %w", err)
	}
	switch strings.ToLower(header.Get("Content-Transfer-Encoding")) {
	case "base64":
		content = base64.NewDecoder(base64.StdEncoding, content)
	case "quoted-printable":
		content = quotedprintable.NewReader(content)
	}
	if strings.HasPrefix(mediaType, "multipart/") {
		return u.addMultipart(multipart.NewReader(content, params["boundary"]), depth+1)
	}
	data, err := u.read(content)
	if errors.Is(err, errUnpacked) {
		return err
	} else if err != nil {
		return fmt.Errorf("cannot read it to its end (%w); check its encoding, and that a boundary line follows it", err)
	}
	_, disposition, _ := mime.ParseMediaType(header.Get("Content-Disposition")) // a part need not have one
	return u.add(body{filename: disposition["filename"], mediaType: mediaType, headers: ownHeaders(header), data: data}, depth)
}

func (u *unpacker) addMultipart(parts *multipart.Reader, depth int) error {
	for number := 1; ; number++ {
		p, err := parts.NextRawPart()
		// A wrapped io.EOF means that the file ended before the multipart did.
		if err == io.EOF && number > 1 { //nolint:errorlint // see above
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot find its part %d; check the boundary lines and the headers", number)
		}
		if err := u.addEntity(p.Header, p, depth); err != nil {
			return fmt.Errorf("part %d: %w", number, err)
		}
	}
}

// ownHeaders leaves out the headers that muster writes afresh.
func ownHeaders(header textproto.MIMEHeader) textproto.MIMEHeader {
	own := maps.Clone(header)
	maps.DeleteFunc(own, func(name string, _ []string) bool {
		return strings.HasPrefix(name, "Content-") || name == "Mime-Version"
	})
	return own
}

// header also returns the data as that header describes it. cloud-init mangles what is beyond ASCII unless it is in base64.
func (b body) header() (textproto.MIMEHeader, []byte) {
	header := textproto.MIMEHeader{
		"Content-Type":        {b.mediaType + `; charset="us-ascii"`},
		"Content-Disposition": {mime.FormatMediaType("attachment", map[string]string{"filename": b.filename})},
	}
	maps.Copy(header, b.headers)
	if !slices.ContainsFunc(b.data, func(c byte) bool { return c > '~' || c == '\r' }) {
		return header, b.data
	}
	header.Set("Content-Type", b.mediaType+`; charset="utf-8"`)
	header.Set("Content-Transfer-Encoding", "base64")
	return header, base64.StdEncoding.AppendEncode(nil, b.data)
}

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
