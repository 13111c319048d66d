package secrecy

import (
	"testing"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

func TestHideURLs(t *testing.T) {
	a := &wire.Assignment{Ignition: &wire.Ignition{URL: "https://[fd00::1]:22623/TOKEN"}}
	a.Prepare.Repos = []setting.Repo{{URL: "https://a.test/TOKEN/el$releasever/"}, {URL: "https://a.test/other"}, {URL: "file:///srv/TOKEN"}}
	for message, want := range map[string]string{
		"Failed to fetch https://a.test/TOKEN/el9/repomd.xml  404": "Failed to fetch https://a.test/(not shown)  404",
		"The repository 'https://A.test:443/TOKEN Release' is not": "The repository 'https://A.test:443/(not shown) Release' is not",
		"https://u:TOKEN@[fd00::1]:22623/TOKEN: it answered 404":   "https://[fd00::1]:22623/(not shown): it answered 404",
		"Err:1 file:/srv/TOKEN ./ Packages":                        "Err:1 file:///(not shown) ./ Packages",
		"https://a.test.example/path and https://b.test/path":      "https://a.test.example/path and https://b.test/path",
	} {
		if got := HideURLs(message, a); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
