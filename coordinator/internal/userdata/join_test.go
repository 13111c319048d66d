package userdata

import (
	"encoding/base64"
	"strings"
)

// joinCase is a role's files, and what cloud-init is to make of them on a node.
type joinCase struct {
	name, sshUser string
	files         []string
	// served are files on the node, in /tmp, for an include to name.
	served map[string]string
	// want has, in YAML, the keys of the outcome that matter here. Those are the joined cloud-config's, and:
	// accounts, the users as cloud-init would make them; scripts, their last lines in the order that they run;
	// hostnames, the ones that Debian and RHEL would take; and made, the files that were left in /tmp/made.
	want string
	// failure is in the one line that the agent finds. Without it there must be none.
	failure string
}

func (c joinCase) input() Input {
	in := withFiles(c.sshUser, c.files...)
	in.Config.Node, in.Domain = "n-0", "example.test"
	return in
}

const (
	cc      = "#cloud-config\n"
	asJinja = "## template: jinja\n"
	// ops is the admin, with nothing added.
	ops        = "ops: {default: true, sudo: 'ALL=(ALL) NOPASSWD:ALL', ssh_authorized_keys: [own]}"
	ownHandler = `#part-handler
def list_types():
    return ["application/x-mine", "text/x-mine"]
def handle_part(data, ctype, filename, payload):
    if filename:
        open("/tmp/made/%s-%d" % (filename, len(payload)), "w").close()
`
)

var joinCases = []joinCase{
	{name: "no files", sshUser: "ops", want: "{accounts: {" + ops + "}, hostnames: [n-0, n-0.example.test]}"},
	{name: "empty files", sshUser: "ops", files: []string{"", cc + "# later\n", "#cloud-config-archive\n"}, want: "accounts: {" + ops + "}"},
	{name: "lists add up and later values win", files: []string{
		cc + "runcmd: [a]\ntimezone: UTC\nntp: {servers: [x], enabled: false}\npackages: vim\nbootcmd: [a]",
		cc + "runcmd: [b]\ntimezone: CET\nntp: {servers: [z], enabled: true}\npackages: [git]\nbootcmd:\nssh_authorized_keys: [more]",
	}, want: `{runcmd: [a, b], timezone: CET, ntp: {servers: [x, z], enabled: true}, packages: [vim, git], bootcmd: [a],
		ssh_authorized_keys: [own, more], hostnames: [n-0, n-0.example.test]}`},
	{name: "YAML 1.1", files: []string{
		cc + "a: 0644\nb: yes\nc: 1:30\nd: first\nd: last\ne: [=, 2030-02-30, 0o7, 1e3]\nf: !!omap [x: 1]\n---\n",
		"\n #Cloud-Config\nbase: &b {x: 1, z: 1}\ng: {<<: *b, <<: {w: 1}, z: 2}\nh: >\n  one\n  two\n\n   three\n",
	}, want: `{a: 420, b: true, c: 90, d: last, e: ["=", "2030-02-30", "0o7", "1e3"], f: [[x, 1]], g: {x: 1, z: 2, w: 1},
		h: "one two\n\n three\n"}`},
	{name: "users and groups in every form", files: []string{
		cc + "users:\n  carol: {ssh-authorized-keys: [one]}\n  dave: true\n  nobody: false\ngroups: a, b",
		cc + "users: erin, frank\ngroups: {c: 'carol,dave'}",
		cc + "users: [{name: carol, ssh_authorized_keys: [two], sudo: rule}]\ngroups: [d]",
	}, want: `{accounts: {debian: {default: true, sudo: ['ALL=(ALL) NOPASSWD:ALL']}, carol: {ssh_authorized_keys: [one, two], sudo: rule},
		dave: {}, erin: {}, frank: {}}, groups: [a, b, {c: [carol, dave]}, d]}`},
	{name: "the admin gains, and loses nothing", sshUser: "ops", files: []string{
		cc + "users: [{name: ops, sudo: false, ssh_authorized_keys: [more]}, {name: default, ssh_authorized_keys: [most]}]\nuser: other",
	}, want: `accounts: {ops: {default: true, sudo: 'ALL=(ALL) NOPASSWD:ALL', ssh_authorized_keys: [own, more, most]},
		other: {sudo: 'ALL=(ALL) NOPASSWD:ALL'}}`},
	{name: "root stays open", sshUser: "root", files: []string{cc + "disable_root: true"}, want: "disable_root: false"},
	{name: "modules that muster needs", files: []string{
		cc + "cloud_final_modules: [puppet]\ncloud_init_modules: [[users-groups, always], {name: cc_ssh}]",
	}, want: "{cloud_final_modules: [puppet, scripts_user], cloud_init_modules: [[users-groups, always], {name: cc_ssh}, set_hostname]}"},
	{name: "merge rules", sshUser: "ops", files: []string{
		cc + "runcmd: [a]\nbootcmd: [a]\npackages: [a]\ntimezone: UTC\nuser: {name: ops, sudo: false}",
		cc + "merge_how: dict(replace)+list()\nruncmd: [b]\nuser: {}",
		mixed("Merge-Type: dict(recurse_array)+list(prepend)\n\n" + cc + "bootcmd: [b]"),
		cc + "merge_how: [{name: list, settings: [append]}]\npackages: [b]\ntimezone: CET",
	}, want: "{runcmd: [b], bootcmd: [b, a], packages: [a, b], timezone: CET, accounts: {" + ops + "}}"},
	{name: "a patch", sshUser: "ops", files: []string{
		cc + "runcmd: [a, b]",
		`#cloud-config-jsonp
		[{"op": "remove", "path": "/runcmd/0"}, {"op": "add", "path": "/user", "value": null}]`,
		cc + "runcmd: [c]",
	}, want: "{runcmd: [b, c], accounts: {" + ops + "}}"},
	{name: "templates", sshUser: "ops", files: []string{
		cc + "runcmd: [a]\nusers: [u]",
		asJinja + cc + "runcmd: [{{ v1.local_hostname }}]\nusers: {v: true}",
		"\n##template:jinja\n#!/bin/sh\necho {{ v1.local_hostname }} é\n",
		asJinja + "{% if false %}\n#!/bin/sh\n{% endif %}\n",
		asJinja + cc + "{% if false %}\nruncmd: [never]\n{% endif %}\n",
		cc + "runcmd: [c]",
	}, want: "{runcmd: [a, from-cloud, c], scripts: [echo from-cloud é], accounts: {u: {}, v: {}, " + ops + "}}"},
	{name: "an archive", files: []string{cc + "runcmd: [a]", `#cloud-config-archive
- "runcmd: [b]"
- {filename: z, content: "#!/bin/sh\none"}
- {type: text/x-shellscript, filename: a, launch-index: 0, content: !!binary ` + base64.StdEncoding.EncodeToString([]byte("#!/bin/sh\ntwo")) + `}
- {type: text/cloud-boothook, content: "#!/bin/sh\ntouch /tmp/made/hook"}
- {Merge-Type: "dict(recurse_array)+list(prepend)", content: "runcmd: [first]"}
`}, want: "{runcmd: [first, a, b], scripts: [one, two], made: [hook]}"},
	{name: "includes", sshUser: "ops", files: []string{
		cc + "runcmd: [a]", "#include\nfile:///tmp/config\n#include-once\n/tmp/script", "#!/bin/sh\nafter", cc + "runcmd: [c]",
	}, served: map[string]string{"config": cc + "runcmd: [b]\nuser: {name: ops, ssh_authorized_keys: []}", "script": "#!/bin/sh\nincluded"},
		want: "{runcmd: [a, b, c], scripts: [included, after], accounts: {" + ops + "}}"},
	{name: "a part handler", files: []string{ownHandler, mixed(
		"Content-Type: application/x-mine\nContent-Disposition: attachment; filename=raw\nContent-Transfer-Encoding: base64\n\nAP8NCg==",
		"Content-Type: text/x-mine\nContent-Disposition: attachment; filename=\"my text\"\n\nabc",
	)}, want: "made: [my text-3, raw-4]"},

	{name: "the operator's host name", files: []string{cc + "hostname: mine"}, want: "hostnames: [mine, mine.example.test]"},
	{name: "a long one", files: []string{cc + "hostname: " + strings.Repeat("a", 60)},
		want: "hostnames: [&a " + strings.Repeat("a", 60) + ", *a]"},
	{name: "one with a domain", files: []string{cc + "hostname: mine.other.test"}, want: "hostnames: [mine, mine.other.test]"},
	{name: "the operator's FQDN", files: []string{cc + "fqdn: mine.other.test"}, want: "hostnames: [mine, mine.other.test]"},
	{name: "the image's host name", files: []string{cc + "preserve_hostname: true"}, want: "preserve_hostname: true"},

	{name: "an include that fails", sshUser: "ops", files: []string{"#include\nfile:///tmp/s3cret", cc + "runcmd: [a]"},
		want: "{runcmd: [a], accounts: {" + ops + "}}", failure: "Cannot fetch what 10-part-000-part includes"},
	{name: "a boothook that fails", files: []string{"#cloud-boothook\n#!/bin/sh\nexit 1"}, failure: "10-part-000-part execution error"},
	{name: "a variable that is missing", files: []string{asJinja + "#!/bin/sh\necho {{ nothing }}"}, failure: "'nothing'"},
	{name: "a template that cannot be read", files: []string{asJinja + cc + "{% if %}"}, failure: "10-part-000-part"},
	{name: "a template that gives no part", files: []string{asJinja + "{{ 's3cret' }}"}, failure: "did not become"},
	{name: "a template that gives no YAML", sshUser: "ops", files: []string{asJinja + cc + "a: [s3cret"},
		want: "accounts: {" + ops + "}", failure: "10-part-000-part: it is not a set of keys"},
	{name: "a template that would lose a list", files: []string{cc + "runcmd: [a]", asJinja + cc + "runcmd: {b: s3cret}"},
		want: "runcmd: [a]", failure: "runcmd has another form"},
	{name: "a patch that fails", files: []string{`#cloud-config-jsonp [{"op": "remove", "path": "/a"}]`}, failure: "10-part-000-part"},
	{name: "users that make no sense", sshUser: "ops", files: []string{`#cloud-config-jsonp [{"op": "add", "path": "/users", "value": [1]}]`},
		want: "accounts: {" + ops + "}", failure: "make no sense"},
	{name: "a part handler that fails", files: []string{"#part-handler\nraise KeyError"}, failure: "Failed at registering"},
}
