package specfile_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/test/ignitiontest"
)

func TestSteps(t *testing.T) {
	own, err := ignitiontest.NewCredentials("a")
	other, otherErr := ignitiontest.NewCredentials("b")
	if err != nil || otherErr != nil {
		t.Fatal(err, otherErr)
	}
	const key, nics, script = "tls: {certificateFile: crt, keyFile: f}", "networkConfig: {osNetConfig: f}", "preConfig: {file: f}"
	for _, c := range []struct{ keys, file, want string }{
		{key, "\ufeff" + strings.ReplaceAll(own.Key, "\n", "\r\n"), ""},
		{key, other.Key, ":6: roles[0].tls.keyFile: cannot use f: it is not the key of the first certificate"},
		{key, own.Certificate, "no PEM private key"},
		{key, strings.ReplaceAll(own.Key, "PRIVATE", "ENCRYPTED PRIVATE"), "passphrase"},
		{"tls: {certificateFile: f, keyFile: f}", own.Certificate + own.Key, "keep only the certificates"},
		{"tls: {caFiles: [f]}", own.Key, "keep only the certificates"},
		{"tls: {certificateFile: crt}", "", "keyFile: is missing"},
		{"tls: {path: etc/a.pem}", "", "whole path"},
		{nics, "# ${ANYTHING}\nnetwork_config: [{addresses: [{ip_netmask: ${MUSTER_CTLPLANE_ADDRESS}}], routes: ${MUSTER_CTLPLANE_ROUTES}}]", ""},
		{nics, "network_config:\n- ${MUSTER_STORAGE_IP}", "line 2: ${MUSTER_STORAGE_IP} is not a variable"},
		{nics, "network_config: [$MUSTER_CTLPLANE_IP]", "is not a variable"},
		{nics, "network_config:\n- vlan_id: ${MUSTER_CTLPLANE_VLAN}", "has no value"},
		{nics, "heat_template_version: rocky", "no network_config list"},
		{"networkConfig: {osNetConfig: f, command: x}", "network_config: []", "keep one"},
		{"preNetwork: {file: f, command: x}", "true", "keep one"},
		{"configCommand: {command: x, timeout: -1s}", "", "more than 0"},
		{script, " \n", "it is empty"},
		{script, "\x7fELF\x00", "not text"},
		{script, "\n#!/usr/bin/python3\n", "blank space"},
		{script, "heat_template_version: rocky", "Heat template"},
		{"userData: [f]", "runcmd: []", ":6: roles[0].userData[0]: cannot use f: it is not a cloud-config"},
	} {
		_, err := specfile.Load(write(t, map[string]string{"cluster.yaml": head + "- {name: a, count: 1, " + c.keys + "}\n", "f": c.file, "crt": own.Certificate}))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %.40q: error %v, want %q", c.keys, c.file, err, c.want)
		}
		if err != nil && strings.Contains(c.file, "PRIVATE") && strings.Contains(err.Error(), "MC4CAQ") {
			t.Errorf("%s: the error shows a key: %v", c.keys, err)
		}
	}
}
