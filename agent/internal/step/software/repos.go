package software

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/url"
	"strings"

	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Repos returns the step "repos", which writes the role's repositories.
func Repos() step.Step {
	return step.Step{Name: "repos", Configures: true, Needs: reposNeeds, Run: runRepos, Undo: step.RemoveFiles}
}

func reposNeeds(in step.Input) any {
	role := &in.Assignment.Prepare
	if len(role.Repos) == 0 {
		return nil
	}
	needs := []any{role.PackageManager.Name, role.Repos}
	for _, repo := range role.Repos {
		needs = append(needs, in.Assignment.Files[repo.GPGKey], in.Assignment.Files[repo.CAFile])
	}
	return needs
}

func runRepos(_ context.Context, in step.Input, job step.Job) error {
	role := &in.Assignment.Prepare
	if in.Host.Kind() == wire.Process && role.PackageManager.Name == "" {
		job.Note("skipped: a process node has no package manager")
		return nil
	}
	manager, err := managerName(in.Host, role.PackageManager)
	if err != nil {
		return err
	}
	render := rpmRepo
	if manager == "apt" {
		render = aptRepo
	}
	files := map[string][]byte{}
	for _, repo := range role.Repos {
		for _, name := range []setting.File{repo.GPGKey, repo.CAFile} {
			if _, err := step.Contents(in, name); name != "" && err != nil {
				return err
			}
		}
		maps.Copy(files, render(repo, in.Assignment.Files[repo.GPGKey], in.Assignment.Files[repo.CAFile]))
	}
	return step.ReplaceFiles(in.Host, job, files)
}

func rpmRepo(repo setting.Repo, key, ca []byte) map[string][]byte {
	id, files := "muster-"+repo.Name, map[string][]byte{}
	lines := []string{"[" + id + "]", "name=" + repo.Name, "baseurl=" + repo.URL, "enabled=1", "skip_if_unavailable=0", "sslverify=1"}
	if repo.InsecureSkipSignatures {
		lines = append(lines, "gpgcheck=0", "repo_gpgcheck=0")
	} else {
		lines = append(lines, "gpgcheck=1")
	}
	if key != nil {
		name := "/etc/pki/rpm-gpg/RPM-GPG-KEY-" + id
		files[name], lines = key, append(lines, "gpgkey=file://"+name)
	}
	if ca != nil {
		name := "/etc/pki/tls/certs/" + id + ".pem"
		files[name], lines = ca, append(lines, "sslcacert="+name)
	}
	files["/etc/yum.repos.d/"+id+".repo"] = []byte(step.Generated + strings.Join(lines, "\n") + "\n")
	return files
}

func aptRepo(repo setting.Repo, key, ca []byte) map[string][]byte {
	id, files := "muster-"+repo.Name, map[string][]byte{}
	words := []string{"deb"}
	if repo.InsecureSkipSignatures {
		words = append(words, "[trusted=yes]")
	} else if key != nil {
		// apt goes by the file's extension.
		name := "/etc/apt/keyrings/" + id + ".gpg"
		if bytes.Contains(key, []byte("-----BEGIN PGP")) {
			name = "/etc/apt/keyrings/" + id + ".asc"
		}
		files[name], words = key, append(words, "[signed-by="+name+"]")
	}
	if u, err := url.Parse(repo.URL); err == nil && ca != nil {
		name := "/etc/apt/" + id + ".pem"
		files[name] = ca
		files["/etc/apt/apt.conf.d/80"+id+".conf"] = []byte(step.Generated + "Acquire::https::" + u.Hostname() + `::CaInfo "` + name + "\";\n")
	}
	words = append(append(words, repo.URL, cmp.Or(repo.Suite, "./")), repo.Components...)
	files["/etc/apt/sources.list.d/"+id+".list"] = []byte(step.Generated + strings.Join(words, " ") + "\n")
	return files
}
