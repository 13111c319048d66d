// Package demo holds the cluster that "muster demo" brings up.
package demo

import (
	"bytes"
	"embed"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"text/template"
)

//go:embed files
var files embed.FS

// Write puts the demo's files in dir, and returns the cluster file's path. With an image, the nodes are containers.
func Write(dir, image string) (string, error) {
	templates, err := template.ParseFS(files, "files/*")
	if err != nil {
		return "", err
	}
	// A range of its own lets the demo run beside other clusters of processes.
	prefix := fmt.Sprintf("127.%d", 100+rand.N(100))
	if image != "" {
		prefix = "10.213"
	}
	write := func(name, source string, data any) error {
		var out bytes.Buffer
		if err := templates.ExecuteTemplate(&out, source, data); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, name), out.Bytes(), 0o600)
	}
	for _, kind := range []string{"bootstrap", "master", "worker"} {
		if err := write(kind+".ign", "config.ign.tmpl", kind); err != nil {
			return "", err
		}
	}
	return filepath.Join(dir, "cluster.yaml"), write("cluster.yaml", "cluster.yaml.tmpl", struct{ Image, Prefix string }{image, prefix})
}
