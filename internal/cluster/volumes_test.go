package cluster_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cluster"
)

func TestTheKeyVolumeIsOneOfTheList(t *testing.T) {
	spec, err := parseWithRoleKeys("volume: {size: 1}\nstorage: /srv\nvolumes: [{name: log, size: 2, zone: [a, b], path: /srv/log}, {name: raw, size: 3}]")
	if err != nil {
		t.Fatal(err)
	}
	want := []cluster.NamedVolume{
		{Name: "data", Size: 1, Path: "/srv", Filesystem: "xfs"},
		{Name: "log", Size: 2, Zone: "a,b", Path: "/srv/log", Filesystem: "xfs"},
		{Name: "raw", Size: 3},
	}
	if got := spec.Roles[0].AllVolumes(); !reflect.DeepEqual(got, want) {
		t.Errorf("the volumes are %+v, want %+v", got, want)
	}
	written, err := spec.YAML()
	if err != nil {
		t.Fatal(err)
	}
	if again, err := cluster.Parse("again.yaml", written); err != nil || !reflect.DeepEqual(again, spec) {
		t.Errorf("the spec changed on its way through %s: %v", written, err)
	}
}

func TestAMistakeInVolumesHasItsLine(t *testing.T) {
	second := func(entry string) string { return "volumes:\n- {name: a, size: 1, path: /srv/a}\n- {" + entry + "}" }
	var sixteen []string
	for i := range 16 {
		sixteen = append(sixteen, fmt.Sprintf("{name: v%d, size: 1}", i))
	}
	full := "volumes: [" + strings.Join(sixteen, ", ") + "]"
	if _, err := parseWithRoleKeys(full); err != nil {
		t.Errorf("with as many as fit: %v", err)
	}
	for keys, want := range map[string]string{
		second("name: b, size: 1, path: /srv/a"):               `volume "a" is mounted at "/srv/a" too; give each volume its own path`,
		second("name: b, size: 1, path: /srv/a/"):              `volume "a" is mounted at "/srv/a" too`,
		second("name: b, size: 1, path: /srv//x/../a"):         `volume "a" is mounted at "/srv/a" too`,
		second("name: b, size: 1, path: /srv/b/"):              "has a slash too many; write /srv/b",
		second("name: b, size: 1, path: srv"):                  "is not a directory's whole path",
		second("name: b, size: 1, path: /"):                    "is not a directory's whole path",
		second("name: b, size: 1, path: /etc/db"):              "would hide the system's own files",
		second("name: b, size: 1, path: /var"):                 "would hide the system's own files",
		second("name: b, size: 1, filesystem: ext4"):           "say where the volume is mounted",
		second("name: b, size: 1, path: /b, options: ['a b']"): "is not a mount option",
		second("name: a, size: 1"):                             `named "a"`,
		second("name: Log/1, size: 1"):                         "is not a volume's name",
		second("size: 1"):                                      "name",
		second("name: b"):                                      "must be from 1 to 1024 GB",
		second("name: b, size: 1025"):                          "must be from 1 to 1024 GB",
		second("name: b, size: 1, zone: 'x,'"):                 "has an empty entry",

		second("name: data, size: 1") + "\nvolume: {size: 1}":                         "move their settings here",
		second("name: b, size: 1, path: /srv") + "\nvolume: {size: 1}\nstorage: /srv": `storage mounts its volume at "/srv" too`,
		"volume:\n  size: 1\n" + full:                                                 "would have 17 volumes, and the limit is 16",
	} {
		_, err := parseWithRoleKeys(keys)
		if err == nil || !strings.Contains(err.Error(), "cluster.yaml:10:") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want line 10 and %q", keys, err, want)
		}
	}
}
