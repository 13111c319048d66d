package userdata

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/textproto"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

var unfitForName = regexp.MustCompile(`[^\w.-]`)

// File is one of the operator's user-data files.
type File struct {
	Name setting.File
	Data []byte
}

// FilesOf returns the cluster's files and then the role's.
func FilesOf(b *cluster.Bundle, role *cluster.Role) []File {
	var files []File
	for _, name := range slices.Concat(b.Spec.UserData, role.UserData) {
		files = append(files, File{name, b.Files[name]})
	}
	return files
}

// FileError is a mistake in the file at Index of Input.Files.
type FileError struct {
	Index int
	error
}

// CheckFiles finds what cloud-init would drop or fail on, as far as that can be known away from the node.
func CheckFiles(files []File) error {
	_, err := unpackFiles(files)
	return err
}

// unpackFiles returns the parts of all files, in order.
func unpackFiles(files []File) ([]body, error) {
	var u unpacker
	for i, file := range files {
		first := len(u.bodies)
		if err := u.addFile(file.Data); err != nil {
			return nil, &FileError{i, fmt.Errorf("cannot use %s: %w", file.Name, err)}
		}
		// cloud-init runs scripts in the order of their names, and names the ones that fail.
		label := unfitForName.ReplaceAllString(path.Base(string(file.Name)), "_")
		for j := first; j < len(u.bodies); j++ {
			u.bodies[j].filename = cmp.Or(u.bodies[j].filename, fmt.Sprintf("10-part-%03d-%.60s", j, label))
		}
	}
	return u.bodies, nil
}

const (
	// maxUnpacked and maxParts bound all of a role's files together.
	maxUnpacked = 4 << 20
	maxParts    = 1000
	maxNesting  = 8
)

// The types of part that cloud-init knows.
const (
	cloudConfig = "text/cloud-config"
	archive     = "text/cloud-config-archive"
	jsonPatch   = "text/cloud-config-jsonp"
	jinja       = "text/jinja2"
	shellScript = "text/x-shellscript"
	perBoot     = "text/x-shellscript-per-boot"
	perInstance = "text/x-shellscript-per-instance"
	perOnce     = "text/x-shellscript-per-once"
	bootHook    = "text/cloud-boothook"
	partHandler = "text/part-handler"
	include     = "text/x-include-url"
	includeOnce = "text/x-include-once-url"
	// ownInclude is an include that handler.py fetches, so that its failure cannot take muster's parts with it.
	ownInclude = "text/x-muster-include"
)

var (
	knownTypes = []string{cloudConfig, archive, jsonPatch, jinja, shellScript, perBoot, perInstance, perOnce, bootHook,
		partHandler, include, includeOnce}
	// vagueTypes leave it to the contents to say what they are.
	vagueTypes = []string{"", "text/plain", "text/x-not-multipart", "application/octet-stream", "message/rfc822", shellScript,
		"application/gzip", "application/gzip-compressed", "application/gzipped", "application/x-compress", "application/x-compressed",
		"application/x-gunzip", "application/x-gzip", "application/x-gzip-compressed"}
	// firstWords say what a part is. One that begins with another comes before it.
	firstWords = []struct{ prefix, mediaType string }{
		{"#cloud-config-archive", archive}, {"#cloud-config-jsonp", jsonPatch}, {"#cloud-config", cloudConfig},
		{"#cloud-boothook", bootHook}, {"#part-handler", partHandler}, {"#include", include}, {"#!", shellScript},
	}
	jinjaLine = regexp.MustCompile(`(?i)^\s*##[ \t]*template:[ \t]*jinja[ \t]*(\n|$)`)

	errUnpacked = fmt.Errorf("the role's user-data comes to more than %d MiB unpacked, the limit; "+
		"move large files to a hook or an Ignition config", maxUnpacked>>20)
	errNesting = fmt.Errorf("it is packed more than %d levels deep; flatten it", maxNesting)
)

// body is one part of a multipart.
type body struct {
	filename, mediaType string
	// headers are those that the operator gave it, without the ones that describe its contents.
	headers textproto.MIMEHeader
	data    []byte
}

// unpacker turns a role's files into a flat list of parts. No error quotes the contents.
type unpacker struct {
	bodies   []body
	unpacked int
	configs  configReader
	// anyType means that an earlier part can bring a handler for a type of its own.
	anyType bool
}

func (u *unpacker) addFile(data []byte) error {
	if err := u.count(data); err != nil {
		return err
	}
	return u.add(body{data: data}, 0)
}

// add takes a part with the type that it claims, if any, and opens it if it holds others.
func (u *unpacker) add(b body, depth int) error {
	if depth > maxNesting {
		return errNesting
	}
	if err := checkLaunchIndex(b.headers.Get("Launch-Index")); err != nil {
		return err
	}
	vague := slices.Contains(vagueTypes, b.mediaType)
	if !vague && !slices.Contains(knownTypes, b.mediaType) {
		return u.addForeign(b)
	}
	if bytes.HasPrefix(b.data, []byte{0x1f, 0x8b}) {
		plain, err := gzip.NewReader(bytes.NewReader(b.data))
		if err == nil {
			b.data, err = u.read(plain)
		}
		if err != nil {
			return fmt.Errorf("cannot decompress it: %w", err)
		}
		return u.add(b, depth+1)
	}
	// A multipart may hold binary parts, so it is made plain text only if it is text throughout.
	data, err := text.Saved(b.data)
	if err != nil {
		data = b.data
	}
	mediaType := b.mediaType
	if vague {
		mediaType = typeOf(data)
	}
	switch {
	case vague && mimeStart.Match(data):
		return u.addMessage(data, depth+1)
	case mediaType == "" && b.mediaType != "" && b.mediaType != shellScript && u.anyType:
		return u.addForeign(b)
	case err != nil:
		return err
	case len(bytes.TrimSpace(data)) == 0:
		return nil // Heat makes such a part for each slot that is not used
	case !utf8.Valid(data):
		return errors.New("it is not UTF-8, and cloud-init would drop it; save it as UTF-8, with binary data in base64")
	case mediaType == archive:
		return u.addArchive(data, depth+1)
	}
	return u.addText(body{mediaType: mediaType, headers: b.headers, data: data})
}

// typeOf reads a part's type from its first words, as cloud-init does.
func typeOf(data []byte) string {
	if jinjaLine.Match(data) {
		return jinja
	}
	start := bytes.TrimSpace(data)
	for _, words := range firstWords {
		if len(start) >= len(words.prefix) && strings.EqualFold(string(start[:len(words.prefix)]), words.prefix) {
			return words.mediaType
		}
	}
	return ""
}

// addText checks a part that cloud-init has a handler for.
func (u *unpacker) addText(b body) error {
	rule := cmp.Or(b.headers.Get("Merge-Type"), b.headers.Get("X-Merge-Type"))
	err := checkMergeRule(rule)
	if err != nil {
		return err
	}
	switch b.mediaType {
	case "":
		err = errors.New(`it is not a cloud-config, a script or anything else that cloud-init knows; ` +
			`start its first line with "#cloud-config" or "#!"`)
	case cloudConfig:
		b.data, err = u.configs.rewrite(b.data, rule != "")
	case jsonPatch:
		u.configs.forgetForms()
		b.data, err = checkPatch(b.data)
	case jinja:
		u.configs.forgetForms()
		b.data = bytes.TrimLeft(b.data, " \t\n")
		err = checkTemplate(b.data)
	case include, includeOnce:
		u.configs.forgetForms()
		u.anyType = true
		b.mediaType, b.data = ownInclude, append([]byte("#include\n"), b.data...)
	case partHandler:
		u.anyType = true
	case shellScript, perBoot, perInstance, perOnce:
		if !bytes.HasPrefix(b.data, []byte("#!")) {
			err = errors.New(`cloud-init could not run this script; start its first line with "#!"`)
		}
	}
	if err != nil {
		return err
	}
	return u.keep(b)
}

// addForeign keeps a part for the operator's own handler as it is, file name included.
func (u *unpacker) addForeign(b body) error {
	if u.anyType {
		return u.keep(b)
	} else if len(b.data) == 0 {
		return nil
	}
	return fmt.Errorf("it has the type %q, which cloud-init would pass over; correct the type, or put its part handler first",
		text.Line(b.mediaType, 80))
}

func (u *unpacker) keep(b body) error {
	if len(u.bodies) == maxParts {
		return fmt.Errorf("the role's user-data has more than %d parts, the limit; join some", maxParts)
	}
	u.bodies = append(u.bodies, b)
	return nil
}

// checkTemplate looks only at what a template is to become, since its variables exist only on the node.
func checkTemplate(data []byte) error {
	first := jinjaLine.Find(data)
	if first == nil {
		return errors.New(`cloud-init would not fill this template in; make its first line "## template: jinja"`)
	}
	rest := bytes.TrimSpace(data[len(first):])
	if !bytes.HasPrefix(rest, []byte("{")) && !slices.Contains([]string{cloudConfig, shellScript, bootHook}, typeOf(rest)) {
		return errors.New(`line 2: cloud-init would pass over this template; start that line with "#cloud-config", "#!" or "#cloud-boothook"`)
	}
	return nil
}

// checkLaunchIndex refuses a part that no node would get.
func checkLaunchIndex(index string) error {
	if index != "" && index != "0" {
		return errors.New("its launch index is not 0, and muster launches each server by itself, so none would get it; " +
			"remove the index, and give the part to a role")
	}
	return nil
}

func (u *unpacker) read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(maxUnpacked-u.unpacked)+1))
	return data, cmp.Or(u.count(data), err)
}

func (u *unpacker) count(data []byte) error {
	u.unpacked += len(data)
	if u.unpacked > maxUnpacked {
		return errUnpacked
	}
	return nil
}
