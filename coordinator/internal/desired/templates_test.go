package desired

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/muster/muster/internal/wire"
)

func compiled(t *testing.T, s State, earlier *Templates) *Templates {
	t.Helper()
	templates, err := Compile(s, earlier)
	if err != nil {
		t.Fatal(err)
	}
	return templates
}

func TestEarlierTemplatesSaveWorkAndChangeNothing(t *testing.T) {
	const same = "{name: same, count: 1, ignition: {file: own.ign}}, "
	first := after(t, State{}, same+"{name: w, count: 1, ignition: {file: own.ign}}")
	before := compiled(t, first, nil)
	old := before.Latest["w"]
	for name, ports := range map[string]string{"settings": "", "settings and an urgent part": ", ports: [80]"} {
		second := after(t, first, same+"{name: w, count: 1, ignition: {file: w.ign}"+ports+"}")
		second.Former = map[string]*wire.Assignment{old.Version: old.Shared()}
		got, want := compiled(t, second, before), compiled(t, second, nil)
		ids := func(all *Templates) (list []any) {
			for _, t := range []*Template{all.Latest["same"], all.Latest["w"], all.Latest["w"].Adopted, all.Former("w", old.Version), all.Former("same", old.Version)} {
				list = append(list, t.Version, t.ID(Particulars{}), t.Shared())
			}
			return list
		}
		if !reflect.DeepEqual(ids(got), ids(want)) || got.Former("w", "unknown") != nil {
			t.Errorf("%s: got %v, want %v", name, ids(got), ids(want))
		}
		if former := got.Former("w", old.Version); former.Version != old.Version || (former.ID(Particulars{}) == old.ID(Particulars{})) != (ports == "") {
			t.Errorf("%s: a node on the former settings gets %+v", name, former.Shared())
		}
		if &got.Latest["same"].hash[0] != &before.Latest["same"].hash[0] || got.Latest["same"].own != old.own {
			t.Errorf("%s: an unchanged role is hashed again, or a config is parsed twice", name)
		}
	}
}

func TestShareKeepsOneCopyOfEachFile(t *testing.T) {
	var files Files
	first, second := files.Share(after(t, State{}, worker)), after(t, State{}, worker)
	second.Bundle.Files["w.ign"] = []byte("other")
	shared := files.Share(second)
	if !reflect.DeepEqual(shared, second) || &shared.Bundle.Files["own.ign"][0] != &first.Bundle.Files["own.ign"][0] || len(files) != 3 {
		t.Errorf("got %+v, with the files %s", shared, bytes.Join(files, []byte(", ")))
	}
}
