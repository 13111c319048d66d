package specfile_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/internal/cluster"
)

func TestGeneralTemplatesArePlain(t *testing.T) {
	commented := regexp.MustCompile(`(?m)^( *)# (quorum:|ports:)`)
	for _, provider := range providers {
		data, err := specfile.General(provider, "shop")
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range [][]byte{data, commented.ReplaceAll(data, []byte("$1$2"))} {
			spec, err := cluster.Parse(provider, filledIn(file))
			if err != nil {
				t.Fatal(err)
			}
			if spec.Name != "shop" || spec.Provider.Name() != provider || spec.Inventory.Style != cluster.StylePlain || !spec.IsGeneral() {
				t.Errorf("%s gives %+v", provider, spec)
			}
		}
	}
	if _, err := specfile.General("aws", "shop"); err == nil || !strings.Contains(err.Error(), `provider "aws"`) {
		t.Errorf("got %v", err)
	}
}
