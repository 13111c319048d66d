package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/profile/openshift/ansible"
)

// shown is all that an import prints.
func shown(from importFunc, file string) string {
	result, err := from(files("all", file))
	return fmt.Sprint(string(result.File), strings.Join(result.Notes, "\n"), err)
}

func TestNoSecretIsCopiedOrShown(t *testing.T) {
	for _, data := range []string{
		"db_password: hunter2", "rhsub_pass: hunter2", "rhsub_ak: hunter2", "adminPwd: hunter2", "CephClientKey: hunter2", "aws_secret_key: hunter2",
		"api_token: hunter2", "erlang_cookie: hunter2", "key: hunter2", "htpasswd_users: {ops: hunter2}", "session_secrets: [hunter2]",
		"providers: [{name: ldap, bindPassword: hunter2}]", "env: [{name: DB_PASSWORD, value: hunter2}]", "args: [--password, hunter2]",
		"proxy: 'http://ops:hunter2@proxy.example.test:3128'", "db: 'mysql://nova:a/hunter2@db/nova'", "repo: 'https://hunter2@git.example.test/a'",
		"proxy: 'ops:hunter2@proxy.example.test'", "hook: 'https://example.test/?a=1&access_token=hunter2'", "options: 'user=a,password=hunter2'",
		`blob: '{"clientSecret": "hunter2"}'`, "header: Bearer hunter2", "users: {ops: $6$salt$hunter2}", "command: docker login -u a -p hunter2",
		`pem: "-----BEGIN RSA PRIVATE KEY-----\nhunter2"`, `v: "$ANSIBLE_VAULT;1.1;AES256\nhunter2"`, "v: !vault hunter2", "v: [{w: !vault hunter2}]",
		"x: &p hunter2, password: *p", "password: hunter2, motd: log in with hunter2", `v: "{{ db_password | default('hunter2') }}"`,
		`password: "{{ x | default('hunter2') }}"`, "mirrors: {'https://a:hunter2@example.test': 1}", "'https://a:hunter2@example.test': 1", "password:hunter2",
		// These are mistakes, whose messages must not repeat the value.
		"password: *hunter2", "password: !hunter2 a", "password: hunter2, password: hunter2", "<<: hunter2", "password: “hunter2”", "password: !!int hunter2", "password: [hunter2",
	} {
		for _, out := range []string{
			shown(ansible.Import, "{"+data+"}"),
			shown(tripleO, "parameter_defaults: {"+data+"}"),
			shown(tripleO, "parameter_defaults: {ExtraConfig: {"+data+"}}"),
			shown(tripleO, "parameter_defaults: {NovaComputeServerMetadata: {"+data+"}}"),
			shown(tripleO, "parameter_defaults: {OpenShiftGlobalVariables: {"+data+"}}"),
		} {
			if strings.Contains(out, "hunter2") || !strings.Contains(out, "all:1: ") {
				t.Errorf("%s is shown, or not listed, in:\n%s", data, out)
			}
		}
	}
	for _, out := range []string{
		shown(ansible.Import, "hunter2"), shown(tripleO, "hunter2"),
		shown(ansible.Import, "$ANSIBLE_VAULT;1.1;AES256\nhunter2\n"),
		shown(ansible.Import, "password: '{{ a }}'\na: '{{ b }}'\nb: hunter2"),
		shown(ansible.Import, "openshift_openstack_default_flavor: '{{ password }}'\npassword: hunter2"),
		shown(ansible.Import, "openshift_openstack_user: !vault hunter2"),
		shown(ansible.Import, "openshift_openstack_provision_user_commands: [register hunter2]"),
		shown(tripleO, "parameter_defaults: {UpgradeInitCommand: 'set-token hunter2', NovaImage: 'https://a:hunter2@example.test/i'}"),
	} {
		if strings.Contains(out, "hunter2") {
			t.Errorf("the secret is in:\n%s", out)
		}
	}
}

func TestWhatOnlyResemblesASecretIsKept(t *testing.T) {
	got := run(t, ansible.Import, files("all", `password: "{{ lookup('env', 'OS_PASSWORD') }}"
token: "{{ vault_token }}"
token_expiration: 3600
private_key_file: /home/ops/.ssh/id_rsa
public_key: ssh-ed25519 AAAA ops@example.test
use_password: false
edits: [{key: kubeletArguments.max-pods, value: ["40"]}]
kind: HTPasswdPasswordIdentityProvider
image: registry.example.test:5000/a:1@sha256:abc
url: https://example.test:8443/a?b=c
`))
	if len(got.Notes) > 0 {
		t.Error(strings.Join(got.Notes, "\n"))
	}
}
