package userdata

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
)

const (
	// maxUnpacked and maxParts bound all of a role's files together.
	maxUnpacked = 4 << 20
	maxParts    = 1000
	maxNesting  = 8

	cloudConfig = "text/cloud-config"
	shellScript = "text/x-shellscript"
	bootHook    = "text/cloud-boothook"
)

var (
	scriptTypes = []string{shellScript, shellScript + "-per-boot", shellScript + "-per-instance", shellScript + "-per-once"}
	// vagueTypes leave it to the contents to say what they are.
	vagueTypes = []string{"", "text/plain", "text/x-not-multipart", "application/octet-stream", shellScript,
		"application/gzip", "application/gzip-compressed", "application/gzipped", "application/x-compress", "application/x-compressed",
		"application/x-gunzip", "application/x-gzip", "application/x-gzip-compressed"}
	mimeStart  = regexp.MustCompile(`(?i)^(From .*\n)?([\w-]+:.*\n([ \t].*\n)*)*?Content-Type:`)
	configLine = regexp.MustCompile(`(?i)^\s*#cloud-config(\s|$)`)
)

// body is one part of a multipart.
type body struct {
	filename, mediaType string
	data                []byte
}

// unpacker turns one of the operator's files into cloud-configs and scripts. No error quotes the contents.
type unpacker struct {
	bodies []body
	// These count the earlier files too.
	unpacked, parts int
}

func (u *unpacker) addFile(data []byte) error {
	if err := u.count(data); err != nil {
		return err
	}
	return u.add(data, "", 0)
}

func (u *unpacker) add(data []byte, mediaType string, depth int) error {
	if depth > maxNesting {
		return fmt.Errorf("it is packed more than %d levels deep; flatten it", maxNesting)
	}
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		plain, err := gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			data, err = u.read(plain)
		}
		if err != nil {
			return fmt.Errorf("cannot decompress it: %w", err)
		}
		return u.add(data, mediaType, depth+1)
	}
	// A multipart may hold binary parts, so it is made plain text only if it is text throughout.
	plain, err := text.Saved(data)
	if err == nil {
		data = plain
	}
	vague := slices.Contains(vagueTypes, mediaType)
	switch {
	case vague && mimeStart.Match(data):
		// "cloud-init devel make-mime" has begun its output with a mailbox's first line.
		if bytes.HasPrefix(data, []byte("From ")) {
			_, data, _ = bytes.Cut(data, []byte("\n"))
		}
		message, err := mail.ReadMessage(bytes.NewReader(data))
		if err != nil {
			return errors.New("its MIME headers are damaged; a blank line must follow them")
		}
		return u.addEntity(textproto.MIMEHeader(message.Header), message.Body, depth+1)
	case err != nil:
		return err
	case len(bytes.TrimSpace(data)) == 0 && depth == 0:
		return errors.New("it is empty; fill it in, or take it off the list")
	case len(bytes.TrimSpace(data)) == 0:
		return nil // Heat makes such a part for each slot that is not used
	case bytes.HasPrefix(data, []byte("## template:")):
		return errors.New("it is a Jinja template, which muster cannot merge with the other parts; fill it in first, or use a hook and its variables")
	case mediaType == cloudConfig || vague && configLine.Match(data):
		mediaType = cloudConfig
	case mediaType == bootHook || vague && bytes.HasPrefix(data, []byte("#cloud-boothook")):
		mediaType = bootHook
	case !vague && !slices.Contains(scriptTypes, mediaType):
		return fmt.Errorf("it has the type %q; muster takes only cloud-configs, scripts and boothooks", text.Line(mediaType, 80))
	case !bytes.HasPrefix(data, []byte("#!")):
		return errors.New(`it is not a cloud-config, a script or a MIME multipart; start its first line with "#cloud-config" or "#!"`)
	case vague:
		mediaType = shellScript
	}
	if !utf8.Valid(data) {
		return errors.New("it is not UTF-8, and cloud-init would drop it; save it as UTF-8, with binary data in base64")
	}
	if u.parts++; u.parts > maxParts {
		return fmt.Errorf("the role's user-data has more than %d parts, the limit; join some", maxParts)
	}
	u.bodies = append(u.bodies, body{mediaType: mediaType, data: data})
	return nil
}

func (u *unpacker) addEntity(header textproto.MIMEHeader, content io.Reader, depth int) error {
	mediaType, params, err := mime.ParseMediaType(cmp.Or(header.Get("Content-Type"), "text/plain"))
	if err != nil {
		return fmt.Errorf("cannot read its Content-Type: %w", err)
	}
	if err := checkMergeRule(cmp.Or(header.Get("Merge-Type"), header.Get("X-Merge-Type"))); err != nil {
		return err
	}
	if header.Get("Launch-Index") != "" {
		return errors.New("it has a Launch-Index, and muster launches each server by itself; remove that header")
	}
	switch strings.ToLower(header.Get("Content-Transfer-Encoding")) {
	case "base64":
		content = base64.NewDecoder(base64.StdEncoding, content)
	case "quoted-printable":
		content = quotedprintable.NewReader(content)
	}
	if !strings.HasPrefix(mediaType, "multipart/") || depth > maxNesting {
		data, err := u.read(content)
		if errors.Is(err, errUnpacked) {
			return err
		} else if err != nil {
			return fmt.Errorf("cannot read it to its end (%w); check its encoding, and that a boundary line follows it", err)
		}
		return u.add(data, mediaType, depth)
	}
	parts := multipart.NewReader(content, params["boundary"])
	for number := 1; ; number++ {
		p, err := parts.NextRawPart()
		// A wrapped io.EOF means that the file ended before the multipart did.
		if err == io.EOF && number > 1 { //nolint:errorlint // see above
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot find its part %d; check the boundary lines and the headers", number)
		}
		if err := u.addEntity(p.Header, p, depth+1); err != nil {
			return fmt.Errorf("part %d: %w", number, err)
		}
	}
}

func (u *unpacker) read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(maxUnpacked-u.unpacked)+1))
	return data, cmp.Or(u.count(data), err)
}

var errUnpacked = fmt.Errorf("the role's user-data comes to more than %d MiB unpacked, the limit; move large files to a hook or an Ignition config", maxUnpacked>>20)

func (u *unpacker) count(data []byte) error {
	if u.unpacked += len(data); u.unpacked > maxUnpacked {
		return errUnpacked
	}
	return nil
}

// header also returns the data as that header describes it. cloud-init mangles what is beyond ASCII unless it is in base64.
func (b body) header() (textproto.MIMEHeader, []byte) {
	header := textproto.MIMEHeader{
		"Content-Type":        {b.mediaType + `; charset="us-ascii"`},
		"Content-Disposition": {`attachment; filename="` + b.filename + `"`},
	}
	if !slices.ContainsFunc(b.data, func(c byte) bool { return c > '~' || c == '\r' }) {
		return header, b.data
	}
	header.Set("Content-Type", b.mediaType+`; charset="utf-8"`)
	header.Set("Content-Transfer-Encoding", "base64")
	return header, base64.StdEncoding.AppendEncode(nil, b.data)
}
