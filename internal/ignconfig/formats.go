package ignconfig

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/muster/muster/internal/text"
)

// topLevelKey matches the few top-level keys that tell YAML formats apart, with the first word of a value. A pattern,
// unlike a parser, also recognises a file that has a mistake or a template in it.
var topLevelKey = text.NewPattern(
	`(?m)^["']?(variant|kind|storage|systemd|networkd|passwd)["']? *:[ \t]*["']?([\w.-]*)`)

// yamlSpec matches the ignition.version of a config that is written as YAML.
var yamlSpec = text.NewPattern(`(?m)^ignition:.*\n(\s.*\n)*?\s+version *:`)

// otherFormat recognises what is often given in place of an Ignition config, and says how to convert it.
// It returns nil for anything else.
func otherFormat(data []byte) error {
	keys := topLevelKeys(data)
	has := func(key string) bool {
		_, found := keys[key]
		return found
	}
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return errors.New("it is UTF-16, as PowerShell's > writes; save it as UTF-8")
	case bytes.HasPrefix(data, []byte("#cloud-config")), bytes.HasPrefix(data, []byte("#!")):
		return errors.New("it is user-data for cloud-init, not Ignition; name it in the role's userData")
	case keys["kind"] == "MachineConfig":
		return errors.New("it is a MachineConfig; take out the Ignition config that it holds: " +
			"yq -o=json .spec.config FILE >config.ign")
	case keys["variant"] == "openshift":
		// Without --raw, this variant gives a MachineConfig.
		return errors.New("it is a Butane config; convert it: butane --raw --files-dir . --output config.ign FILE")
	case has("variant"):
		return errors.New("it is a Butane config; convert it: butane --files-dir . --output config.ign FILE")
	case yamlSpec.Match(data):
		return errors.New("it is written as YAML, and Ignition is JSON; convert it: yq -o=json . FILE >config.ign")
	case has("storage") || has("systemd") || has("networkd") || has("passwd"):
		return errors.New("it is a Container Linux Config, or a Butane config without its variant; convert it: " +
			"ct --in-file FILE --out-file config.ign, or add variant and version and use butane")
	}
	return nil
}

func topLevelKeys(data []byte) map[string]string {
	keys := map[string]string{}
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		// Butane reads JSON too, and kubectl writes it. Any other JSON is taken for an Ignition config with a mistake.
		var head struct{ Variant, Kind string }
		_ = json.Unmarshal(data, &head)
		keys["kind"] = head.Kind
		if head.Variant != "" {
			keys["variant"] = head.Variant
		}
		return keys
	}
	for _, match := range topLevelKey.Regexp().FindAllSubmatch(data, 100) {
		keys[string(match[1])] = string(match[2])
	}
	return keys
}
