package openshift

import (
	"bytes"
	"context"
	"fmt"
	"regexp"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/text"
)

var awsSecret = text.NewPattern(`^[\w/+=.-]+$`)

const (
	heading    = "# The next two lines are kept by muster.\n"
	secretMode = 0o600
)

// KubeletEnv is the file in which the role's AWS credentials are kept.
var KubeletEnv = step.SharedFile{
	Path:  "/etc/kubernetes/kubelet-env",
	Mode:  secretMode,
	Lines: text.NewPattern(`(?m)^` + regexp.QuoteMeta(heading) + `(AWS_.*\n){0,2}`),
}

// Credentials returns the step "credentials", which gives the kubelet the role's AWS key.
func Credentials() step.Step {
	return step.Step{Name: "credentials", Configures: true, Needs: credentialsNeeds, Run: runCredentials, Undo: undoCredentials}
}

func credentialsNeeds(in step.Input) any {
	aws := in.Assignment.Prepare.AWS
	return step.NeedsIf(aws.AccessKeyID != "", []any{aws.AccessKeyID, in.Assignment.Files[aws.SecretAccessKeyFile]})
}

func runCredentials(_ context.Context, in step.Input, _ step.Job) error {
	aws := in.Assignment.Prepare.AWS
	secret := bytes.TrimSpace(in.Assignment.Files[aws.SecretAccessKeyFile])
	if !awsSecret.Match(secret) {
		return fmt.Errorf("cannot use %s: it must hold the secret access key and nothing else", aws.SecretAccessKeyFile)
	}
	old, err := host.ReadFile(in.Host, KubeletEnv.Path)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", KubeletEnv.Path, err)
	}
	own := fmt.Appendf(nil, "%sAWS_ACCESS_KEY_ID=%s\nAWS_SECRET_ACCESS_KEY=%s\n", heading, aws.AccessKeyID, secret)
	rest, _ := KubeletEnv.Split(KubeletEnv.Path, old)
	_, err = host.WriteFile(in.Host, KubeletEnv.Path, KubeletEnv.Join(rest, own), secretMode)
	return err
}

// undoCredentials takes muster's lines out, and the file too if it has no others.
func undoCredentials(_ context.Context, in step.Input, _ step.Job) error {
	old, err := host.ReadFile(in.Host, KubeletEnv.Path)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", KubeletEnv.Path, err)
	}
	rest, own := KubeletEnv.Split(KubeletEnv.Path, old)
	switch {
	case own == nil:
		return nil
	case len(rest) == 0 && in.Assignment.Ignition == nil: // a config may want the file, though empty
		return host.Remove(in.Host, KubeletEnv.Path)
	}
	_, err = host.WriteFile(in.Host, KubeletEnv.Path, rest, secretMode)
	return err
}
