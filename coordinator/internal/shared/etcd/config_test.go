package etcd

import (
	"strings"
	"testing"
)

func TestStoreURLs(t *testing.T) {
	for url, want := range map[string]string{
		"etcd://127.0.0.1:1":                   "etcd://127.0.0.1:1/default",
		"etcd://localhost, [::1]:2/prod/":      "etcd://localhost:2379,[::1]:2/prod",
		"etcd://127.0.0.1,etcd.example.test/a": "etcd://127.0.0.1:2379,etcd.example.test:2379/a over TLS",
		"etcd://[fd00::5]":                     "etcd://[fd00::5]:2379/default over TLS",
		"https://a:2379":                       "write etcd://",
		"etcd://":                              "write etcd://",
		"etcd://a:1,":                          "write etcd://",
		"etcd://a:0":                           "write etcd://",
		"etcd://a:1,etcd://b:1":                "with the scheme once",
		"etcd://a:1/x/y":                       "a name of letters",
		"etcd://root:hunter2@a":                "takes no user or password",
	} {
		p, err := Config{URL: url}.check()
		got := p.String()
		if p.tls != nil {
			got += " over TLS"
		}
		if (err == nil && got != want) || (err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2"))) {
			t.Errorf("%s gave %s (%v), want %s", url, got, err, want)
		}
	}
}
