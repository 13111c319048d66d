package importer_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	utf16 "golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/coordinator/internal/profile/openshift/ansible"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/yamldoc"
)

func replacing(pattern, with string) func(string) string {
	return func(file string) string { return regexp.MustCompile(pattern).ReplaceAllString(file, with) }
}

func inUTF16(order utf16.Endianness, mark utf16.BOMPolicy) func(string) string {
	return func(file string) string {
		encoded, _ := utf16.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(file, "\n", "\r\n"))
		return encoded
	}
}

// rewritten changes a file's nodes. One that fails is empty, which no test takes for the clean file.
func rewritten(change func(root *yaml.Node)) func(string) string {
	return func(file string) string {
		var document yaml.Node
		_ = yaml.Unmarshal([]byte(file), &document)
		change(document.Content[0])
		out, _ := yamldoc.Write(&document)
		return string(out)
	}
}

// firstMap is the file, or the first item of its list.
func firstMap(root *yaml.Node) *yaml.Node {
	if root.Kind == yaml.SequenceNode {
		return root.Content[0]
	}
	return root
}

func asJSON(file string) string {
	var data any
	_ = yaml.Unmarshal([]byte(file), &data)
	out, _ := json.MarshalIndent(data, "", "\t")
	return regexp.MustCompile(`"\{\{ not evaluated \}\}"`).ReplaceAllString(string(out), `{"__ansible_unsafe": $0}`)
}

// aliasRepeats writes each value that came before as an alias.
func aliasRepeats(node *yaml.Node, seen map[string]*yaml.Node) {
	for i, child := range node.Content {
		key := child.Tag + child.Value
		switch first := seen[key]; {
		case child.Kind != yaml.ScalarNode:
			aliasRepeats(child, seen)
		case first == nil:
			seen[key], child.Anchor = child, "a"+strings.Repeat("x", len(seen))
		case node.Kind == yaml.SequenceNode || i%2 == 1:
			node.Content[i] = &yaml.Node{Kind: yaml.AliasNode, Value: first.Anchor, Alias: first}
		}
	}
}

var (
	harmless = map[string]func(string) string{
		"BOM":             replacing(`\A`, "\ufeff"),
		"CRLF":            replacing(`\n`, "\r\n"),
		"CR":              replacing(`\n`, "\r"),
		"UTF-16LE":        inUTF16(utf16.LittleEndian, utf16.UseBOM),
		"UTF-16BE":        inUTF16(utf16.BigEndian, utf16.UseBOM),
		"trailing spaces": replacing(`(?m)$`, "  "),
		"empty documents": func(file string) string { return "---\n# none\n---\n" + file + "\n---\n" },
		"quoted numbers":  replacing(`(?m)((?:Count|CountDefault|vlan|SubnetCidr|_num_\w+): )(\d+)$`, `$1"$2"`),
		"yes":             replacing(`(?m): [Tt]rue$`, ": yes"),
		"False":           replacing(`(?m): false$`, ": False"),
		"JSON":            asJSON,
		"aliases":         rewritten(func(root *yaml.Node) { aliasRepeats(root, map[string]*yaml.Node{}) }),
		"merge key": rewritten(func(root *yaml.Node) {
			m := firstMap(root)
			m.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!merge", Value: "<<"}, {Kind: yaml.MappingNode, Content: m.Content}}
		}),
	}
	// refused are by what the message must say.
	refused = map[string]func(string) string{
		"a second YAML document": func(file string) string { return file + "\n---\n" + file },
		"save the file as UTF-8": inUTF16(utf16.LittleEndian, utf16.IgnoreBOM),
		"no-break space":         replacing(`(?m)^([ -]*[\w:-]+): (\S)`, "$1:\u00a0$2"),
		"Markdown code fence":    func(file string) string { return "```yaml\n" + file + "\n```\n" },
	}
)

func parsed(t *testing.T, file []byte) (data any) {
	t.Helper()
	file = regexp.MustCompile(`!unsafe (.*)`).ReplaceAll(file, []byte("{__ansible_unsafe: $1}"))
	if err := yaml.Unmarshal(file, &data); err != nil {
		t.Fatal(err)
	}
	return data
}

// checkSavedCopies saves each file of a set, in turn, in each way.
func checkSavedCopies(t *testing.T, from importFunc, clean []importer.File) {
	want := run(t, from, clean)
	for i, f := range clean {
		with := func(save func(string) string) []importer.File {
			changed := slices.Clone(clean)
			changed[i].Data = []byte(save(string(f.Data)))
			return changed
		}
		for name, save := range harmless {
			t.Run(f.Name+"/"+name, func(t *testing.T) {
				got := run(t, from, with(save))
				if diff := cmp.Diff(parsed(t, want.File), parsed(t, got.File)); diff != "" || len(got.Notes) != len(want.Notes) {
					t.Errorf("%d notes, want %d\n%s", len(got.Notes), len(want.Notes), diff)
				}
			})
		}
		for cause, save := range refused {
			if _, err := from(with(save)); err == nil || !strings.Contains(err.Error(), cause) || !strings.HasPrefix(err.Error(), f.Name) {
				t.Errorf("%s gives %v, want %q", f.Name, err, cause)
			}
		}
	}
	got := run(t, from, append(files("empty", "---\n# none yet\n"), clean...))
	is(t, string(want.File), string(got.File))
	got.notes("empty: warning: the file is empty")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	checkSavedCopies(t, tripleO, tripleOFiles)
	checkSavedCopies(t, ansible.Import, ansibleFiles)
}

func TestAKeyGivenTwiceHasItsLastValue(t *testing.T) {
	got := run(t, tripleO, files("env", `parameter_defaults:
  ControllerCount: 3
parameter_defaults:
  ComputeCount: 5
  ComputeCount: 2
  AdminPassword: hunter2
  AdminPassword: other
  ExtraConfig:
    <<: {a: 1, b: 1}
    <<: {a: 2}
    c: {x: 1}
    c: {y: 2}
    motd: hunter2
`))
	spec := got.spec("cidr: CHANGE-ME", "cidr: 10.1.0.0/24")
	is(t, `1 2 map[a:2 b:1 c:{"y":2}]`, spec.Roles[0].Count, spec.Roles[1].Count, spec.ExtraConfig)
	got.notes("env:1: parameter_defaults: warning: duplicate key; the later value, on line 3,",
		"env:4: parameter_defaults.ComputeCount: warning: duplicate key; the later value, on line 5,")

	got = run(t, ansible.Import, files("all", "a: 1\na: 2\na: 3"))
	contains(t, string(got.File), "a: 3")
	got.notes("all:1: a: warning: duplicate key; the later value, on line 3", "all:2: a: warning: duplicate key")

	_, err := cluster.Parse("cluster.yaml", []byte("name: a\nname: b"))
	contains(t, fmt.Sprint(err), "cluster.yaml:2: name: duplicate key, first set on line 1")
}

func checkAnyInput(t *testing.T, from importFunc, list []importer.File) {
	result, err := from(list)
	lines := result.Notes
	if err != nil {
		lines = strings.Split(err.Error(), "\n")
	} else if len(imported{t, result}.placeholders()) != result.Placeholders {
		t.Errorf("the placeholders are miscounted in:\n%s", result.File)
	}
	for _, line := range lines {
		if strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("a message has a control character: %q", line)
		}
	}
}

// deployedServers has the settings that the other samples lack.
const deployedServers = `resource_registry: {OS::TripleO::Compute::Ports::ExternalPort: a}
parameter_merge_strategies: {default: deep_merge}
parameters:
  ExternalAllocationPools: [{start: 10.0.0.5, end: 10.0.0.9}]
  DeployedServerPortMap:
    overcloud-controller-0-ctlplane: {fixed_ips: [{ip_address: 10.1.0.9}], subnets: [{cidr: 24}], network: {tags: [10.1.0.0/24]}}
`

// Mutating bytes seldom gives YAML of another shape, so this puts each shape in each place.
func TestAnyValueInAnyPlace(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes some thousand imports")
	}
	for _, set := range []struct {
		from importFunc
		list []importer.File
	}{
		{tripleO, tripleOFiles},
		{tripleO, files("env", deployedServers)},
		{tripleO, files("nodes", bareMetal, "networks", routedNetworks)},
		{tripleO, files("roles", leafRoles, "networks", routedNetworks, "env", nodePorts)},
		{ansible.Import, ansibleFiles},
		{ansible.Import, inventoryFile(yamlInventory)},
	} {
		for i, f := range set.list {
			var document, shapes yaml.Node
			if err := errors.Join(yaml.Unmarshal(f.Data, &document), yaml.Unmarshal([]byte(`[~, "{{ x }}", CHANGE-ME, [~, []], {a: b}]`), &shapes)); err != nil {
				t.Fatal(err)
			}
			var vary func(node *yaml.Node)
			vary = func(node *yaml.Node) {
				for c, child := range node.Content {
					if node.Kind == yaml.MappingNode && c%2 == 0 {
						continue
					}
					for _, node.Content[c] = range shapes.Content[0].Content {
						changed := slices.Clone(set.list)
						changed[i].Data, _ = yamldoc.Write(&document)
						checkAnyInput(t, set.from, changed)
					}
					node.Content[c] = child
					vary(child)
				}
			}
			vary(&document)
		}
	}
}

func FuzzTripleO(f *testing.F) {
	f.Add(rolesData, networkData, environment)
	f.Add("", environment, "parameter_merge_strategies: {default: deep_merge}\n"+environment)
	f.Add("", "", deployedServers)
	f.Add(leafRoles, routedNetworks, nodePorts)
	f.Add(bareMetal, routedNetworks, "")
	f.Fuzz(func(t *testing.T, a, b, c string) { checkAnyInput(t, tripleO, files("a", a, "b", b, "c", c)) })
}

func FuzzOpenShiftAnsible(f *testing.F) {
	f.Add(allVars, osev3Vars)
	f.Add("openshift_openstack_provider_network_name: '{{ a }}'\na: &a {b: [!vault c, 3.10]}", "d: !unsafe {<<: {e: f}}")
	f.Fuzz(func(t *testing.T, all, osev3 string) {
		checkAnyInput(t, ansible.Import, files("all", all, "OSEv3", osev3))
	})
}

func FuzzInventory(f *testing.F) {
	f.Add(iniInventory)
	f.Add(yamlInventory)
	f.Fuzz(func(t *testing.T, file string) { checkAnyInput(t, ansible.Import, inventoryFile(file)) })
}
