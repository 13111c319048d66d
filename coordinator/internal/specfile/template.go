package specfile

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"strconv"

	"github.com/muster/muster/pkg/cluster"
)

//go:embed templates
var templates embed.FS

// Template returns a commented cluster file for a provider. It is valid as it is, and names no other file.
func Template(provider, name string) ([]byte, error) {
	template, err := templates.ReadFile("templates/" + provider + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("cannot write a cluster file for provider %q: choose openstack, docker or process", provider)
	}
	named := func(value string) []byte {
		return bytes.Replace(template, []byte("\nname: demo\n"), []byte("\nname: "+value+"\n"), 1)
	}
	// In quotes, the name is judged as a name and never as YAML.
	quoted := named(strconv.QuoteToASCII(name))
	var mistakes *cluster.Error
	if _, err := cluster.Parse("", quoted); errors.As(err, &mistakes) {
		return nil, fmt.Errorf("cannot use that name for the cluster: %s", mistakes.Problems[0].Message)
	}
	if _, err := cluster.Parse("", named(name)); err != nil {
		return quoted, nil //nolint:nilerr // a cluster named null needs its quotes
	}
	return named(name), nil
}
