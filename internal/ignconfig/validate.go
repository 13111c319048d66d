package ignconfig

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	ignerrors "github.com/coreos/ignition/v2/config/shared/errors"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/coreos/ignition/v2/config/validate"
	"golang.org/x/net/http/httpguts"
)

// check validates a config that was built rather than read, except for the sections that muster never applies.
func check(config types.Config, tolerated ...error) []problem {
	config.Ignition.Version = types.MaxVersion.String()
	config.Storage = types.Storage{Directories: config.Storage.Directories, Files: config.Storage.Files, Links: config.Storage.Links}
	config.KernelArguments = types.KernelArguments{}
	var problems []problem
	for _, entry := range validate.ValidateWithContext(config, nil).Entries {
		if entry.Kind.IsFatal() && !among(entry.Message, tolerated...) {
			problems = append(problems, fromReport(entry.Context.Path, entry.Message))
		}
	}
	return append(problems, checkNames(config)...)
}

func among(message string, errs ...error) bool {
	return slices.ContainsFunc(errs, func(err error) bool { return err.Error() == message })
}

// fromReport takes one of Ignition's findings. The messages of its unit and data URL parsers quote contents, and are replaced.
func fromReport(path []any, message string) problem {
	var parts []string
	for _, part := range path {
		parts = append(parts, fmt.Sprint(part))
	}
	at := strings.Join(parts, ".")
	isURL := strings.HasSuffix(at, ".source") ||
		len(parts) > 1 && slices.Contains([]string{"merge", "certificateAuthorities"}, parts[len(parts)-2])
	switch {
	case strings.HasPrefix(message, "invalid unit content") && !strings.Contains(message, "line too long"):
		message = "this is not in the syntax of a systemd unit"
	case isURL && !among(message, ignerrors.ErrInvalidUrl, ignerrors.ErrInvalidScheme, ignerrors.ErrSourceRequired, ignerrors.ErrDuplicate):
		message = "this URL is malformed; check its base64 or percent-encoding"
	}
	return problem{at, message}
}

// findings gathers problems.
type findings []problem

func (f *findings) unless(ok bool, cause, format string, args ...any) {
	if !ok {
		*f = append(*f, problem{fmt.Sprintf(format, args...), cause})
	}
}

const (
	badFileName = "must be a plain file name"
	badAccount  = "is not a valid account name"
	badField    = "must not hold a colon or a control character"
	badID       = "must be from 0 to 4294967294"
)

// checkNames refuses what Ignition lets through, but would mean something else in a path, a request, an argument or /etc/passwd.
func checkNames(config types.Config) []problem {
	var f findings
	node := func(n types.Node, list string, i int) {
		f.unless(n.Path != "/" && !strings.ContainsRune(n.Path, 0), "must name something below /", "storage.%s.%d.path", list, i)
		f.unless(isID(n.User.ID), badID, "storage.%s.%d.user.id", list, i)
		f.unless(isID(n.Group.ID), badID, "storage.%s.%d.group.id", list, i)
	}
	for i, reference := range config.Ignition.Config.Merge {
		f.headers(reference, "ignition.config.merge.%d", i)
	}
	f.headers(config.Ignition.Config.Replace, "ignition.config.replace")
	for i, authority := range config.Ignition.Security.TLS.CertificateAuthorities {
		f.headers(authority, "ignition.security.tls.certificateAuthorities.%d", i)
	}
	for i, file := range config.Storage.Files {
		node(file.Node, "files", i)
		f.headers(file.Contents, "storage.files.%d.contents", i)
		for j, piece := range file.Append {
			f.headers(piece, "storage.files.%d.append.%d", i, j)
		}
	}
	for i, directory := range config.Storage.Directories {
		node(directory.Node, "directories", i)
	}
	for i, link := range config.Storage.Links {
		node(link.Node, "links", i)
		f.unless(link.Target == nil || !strings.ContainsRune(*link.Target, 0), "must not hold a NUL", "storage.links.%d.target", i)
	}
	for i, unit := range config.Systemd.Units {
		f.unless(isFileName(unit.Name) && !strings.Contains(unit.Name, " "), badFileName, "systemd.units.%d.name", i)
		for j, dropin := range unit.Dropins {
			f.unless(isFileName(dropin.Name), badFileName, "systemd.units.%d.dropins.%d.name", i, j)
		}
	}
	for i, group := range config.Passwd.Groups {
		f.unless(isAccount(group.Name), badAccount, "passwd.groups.%d.name", i)
		f.unless(isField(group.PasswordHash), badField, "passwd.groups.%d.passwordHash", i)
		f.unless(isID(group.Gid), badID, "passwd.groups.%d.gid", i)
	}
	for i, user := range config.Passwd.Users {
		f.unless(isAccount(user.Name), badAccount, "passwd.users.%d.name", i)
		f.unless(isID(user.UID), badID, "passwd.users.%d.uid", i)
		f.unless(isField(user.PasswordHash), badField, "passwd.users.%d.passwordHash", i)
		f.unless(isField(user.Gecos), badField, "passwd.users.%d.gecos", i)
		f.unless(isField(user.HomeDir), badField, "passwd.users.%d.homeDir", i)
		f.unless(isField(user.Shell), badField, "passwd.users.%d.shell", i)
		f.unless(isField(user.PrimaryGroup), badField, "passwd.users.%d.primaryGroup", i)
		for j, group := range user.Groups {
			f.unless(isAccount(string(group)), badAccount, "passwd.users.%d.groups.%d", i, j)
		}
	}
	return f
}

// headers refuses those that no request can carry, which would otherwise be tried for ever.
func (f *findings) headers(resource types.Resource, format string, args ...any) {
	for i, header := range resource.HTTPHeaders {
		at := fmt.Sprintf(format, args...)
		f.unless(httpguts.ValidHeaderFieldName(header.Name), "is not a header's name; leave out spaces and the colon", "%s.httpHeaders.%d.name", at, i)
		f.unless(header.Value == nil || httpguts.ValidHeaderFieldValue(*header.Value), "must be one line, with no newline at its end", "%s.httpHeaders.%d.value", at, i)
	}
}

func isID(id *int) bool { return id == nil || *id >= 0 && int64(*id) < math.MaxUint32 }

func isField(s *string) bool {
	return s == nil || !strings.Contains(*s, ":") && !strings.ContainsFunc(*s, unicode.IsControl)
}

func isAccount(name string) bool {
	return isFileName(name) && name[0] != '-' && !strings.ContainsAny(name, ":, ")
}

func isFileName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= 255 &&
		!strings.Contains(name, "/") && !strings.ContainsFunc(name, unicode.IsControl)
}
