// Package kubeletenv keeps the role's AWS credentials in a file that an Ignition config may write too.
package kubeletenv

import (
	"bytes"
	"fmt"
	"regexp"
)

// Path is the file, and Mode its mode while it holds the credentials.
const (
	Path = "/etc/kubernetes/kubelet-env"
	Mode = 0o600
)

const heading = "# The next two lines are kept by muster.\n"

var block = regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(heading) + `(AWS_.*\n){0,2}`)

// Block returns muster's lines.
func Block(id string, secret []byte) []byte {
	return fmt.Appendf(nil, "%sAWS_ACCESS_KEY_ID=%s\nAWS_SECRET_ACCESS_KEY=%s\n", heading, id, secret)
}

// Split separates muster's lines, which are nil if there are none, from the rest of the file.
func Split(file []byte) (rest, own []byte) { return block.ReplaceAll(file, nil), block.Find(file) }

// Join puts muster's lines last, where they override any others.
func Join(rest, own []byte) []byte {
	if len(rest) == 0 {
		return own
	}
	return fmt.Appendf(nil, "%s\n%s", bytes.TrimSuffix(rest, []byte("\n")), own)
}
