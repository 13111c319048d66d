package session

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// whoseEnvironment ends each message about something that the operator may have set in the wrong shell.
const whoseEnvironment = "only the environment that muster serve was started with counts, not this command's"

var secretKeys = []string{"password", "token", "application_credential_secret"}

// entry is a cloud's settings, from one source or from several laid over each other.
type entry struct {
	keys, auth map[string]string
	regions    []listedRegion
}

type listedRegion struct {
	name string
	// values, which may be nil, apply in this region alone.
	values *entry
}

func newEntry() *entry { return &entry{keys: map[string]string{}, auth: map[string]string{}} }

func canonicalKey(key string) string { return strings.ReplaceAll(key, "-", "_") }

// get returns the value of the first key that has one. The openstack command takes auth's keys beside it too.
func (e *entry) get(keys ...string) string {
	for _, key := range keys {
		if value := cmp.Or(e.auth[key], e.keys[key]); value != "" {
			return value
		}
	}
	return ""
}

// overlay lays top, which may be nil, over e.
func (e *entry) overlay(top *entry) {
	if top == nil {
		return
	}
	maps.Copy(e.keys, top.keys)
	maps.Copy(e.auth, top.auth)
	if top.regions != nil {
		e.regions = top.regions
	}
}

// environmentEntry reads an openrc file's variables.
func environmentEntry() (*entry, error) {
	e := newEntry()
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		// The openstack command has no OS_VERIFY, and a stray variable must not turn verification off.
		if key, ok := strings.CutPrefix(name, "OS_"); ok && key != "VERIFY" {
			e.keys[strings.ToLower(key)] = value
		}
	}
	if e.get("auth_url") == "" {
		return nil, errors.New("it has neither OS_CLOUD nor OS_AUTH_URL: set provider.openstack.cloud, " +
			"or start the daemon with OS_CLOUD or an openrc file's variables; " + whoseEnvironment)
	}
	return e, nil
}

// namedEntry lays an entry of secure.yaml over that of clouds.yaml, and both over their profile. It also returns the file's path.
func namedEntry(name, file string) (*entry, string, error) {
	dirs := searchDirs()
	clouds, err := findFile(file, "clouds", dirs)
	if err != nil {
		return nil, "", err
	}
	if clouds.path == "" {
		return nil, "", fmt.Errorf("the daemon can read no clouds.yaml in %s: put one there, or set OS_CLIENT_CONFIG_FILE; %s",
			strings.Join(dirs, ", "), whoseEnvironment)
	}
	dirs = slices.Insert(dirs, 0, filepath.Dir(clouds.path))
	secure, err := findFile(os.Getenv("OS_CLIENT_SECURE_FILE"), "secure", dirs)
	if err != nil {
		return nil, "", err
	}
	e, found := newEntry(), false
	for _, f := range []configFile{clouds, secure} {
		layer, err := f.entry("clouds", name)
		if err != nil {
			return nil, "", err
		}
		e.overlay(layer)
		found = found || layer != nil
	}
	if !found {
		var names []string
		for _, other := range clouds.entries("clouds") {
			names = append(names, other.Key)
		}
		problem := fmt.Sprintf("under clouds the file has only %q: name one of those", text.Abridge(names, 10))
		if len(names) == 0 {
			problem = "the file has no entry under clouds: add one"
		}
		return nil, clouds.path, fmt.Errorf("%s, or set OS_CLIENT_CONFIG_FILE; %s", problem, whoseEnvironment)
	}
	e, err = withProfile(e, dirs)
	return e, clouds.path, err
}

// vendorURLs has Keystone's address for the public clouds that the openstack command knows by name.
var vendorURLs = map[string]string{
	"citycloud":     "https://{region_name}.citycloud.com:5000/v3/",
	"elastx":        "https://ops.elastx.cloud:5000/v3",
	"otc":           "https://iam.{region_name}.otc.t-systems.com/v3",
	"ovh":           "https://auth.cloud.ovh.net/",
	"ovh-us":        "https://auth.cloud.ovh.us/",
	"switchengines": "https://keystone.cloud.switch.ch:5000/v3",
}

// withProfile fills in an entry from clouds-public.yaml. A profile that is not known does no harm where the entry is whole.
func withProfile(e *entry, dirs []string) (*entry, error) {
	name := e.get("profile", "cloud")
	if name == "" {
		return e, nil
	}
	public, err := findFile("", "clouds-public", dirs)
	if err != nil {
		return nil, err
	}
	profile, err := public.entry("public-clouds", name)
	if err != nil {
		return nil, err
	}
	if profile == nil {
		profile = newEntry()
		profile.keys["auth_url"] = vendorURLs[name]
	}
	if e.regions != nil || e.get("region_name") != "" {
		profile.regions = nil
		delete(profile.keys, "region_name")
	}
	profile.overlay(e)
	if profile.get("auth_url") == "" {
		return nil, fmt.Errorf("its profile %q gives no auth_url: add auth.auth_url, or describe the profile in clouds-public.yaml", name)
	}
	return profile, nil
}

// chooseRegion settles the region, if anything names just one, and applies that region's values. Otherwise it returns
// those that the entry lists, if any.
func (e *entry) chooseRegion(asked string) (names []string, err error) {
	for _, region := range e.regions {
		names = append(names, region.name)
	}
	own := e.get("region_name")
	switch {
	case asked != "":
		names = []string{asked}
	case own != "" && names != nil && !slices.Contains(names, own):
		return nil, fmt.Errorf("its region_name, %q, is not among its regions, %q: remove one of the two keys", own, names)
	case own != "":
		names = strings.Split(own, ",")
	}
	chosen := ""
	if len(names) == 1 {
		chosen = names[0]
	}
	for _, region := range e.regions {
		if region.name == chosen {
			e.overlay(region.values)
		}
	}
	e.keys["region_name"] = chosen
	delete(e.auth, "region_name")
	return names, nil
}

// address returns the URL under the first key that has one, with the region filled in.
func (e *entry) address(keys ...string) (string, error) {
	const placeholder = "{region_name}"
	address, region := e.get(keys...), e.get("region_name")
	if strings.Contains(address, placeholder) && region == "" {
		return "", fmt.Errorf("its %s depends on the region: set provider.openstack.region", keys[0])
	}
	return strings.ReplaceAll(address, placeholder, region), nil
}
