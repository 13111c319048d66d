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
