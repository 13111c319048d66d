package prepare

import (
	"bytes"
	"context"
	"fmt"
	"regexp"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/steps"
)

const kubeletEnv = "/etc/kubernetes/kubelet-env"

var (
	awsSecret   = regexp.MustCompile(`^[\w/+=.-]+$`)
	awsVariable = regexp.MustCompile(`^\s*(export\s+)?AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY)=`)
)

func credentialsNeeds(in steps.Input) any {
	if aws := in.Assignment.Prepare.AWS; aws.AccessKeyID != "" {
		return []any{aws.AccessKeyID, in.Assignment.Files[aws.SecretAccessKeyFile]}
	}
	return nil
}

func runCredentials(_ context.Context, in steps.Input, _ steps.Job) error {
	aws := in.Assignment.Prepare.AWS
	secret := bytes.TrimSpace(in.Assignment.Files[aws.SecretAccessKeyFile])
	if !awsSecret.Match(secret) {
		return fmt.Errorf("cannot use %s: it must hold the secret access key and nothing else", aws.SecretAccessKeyFile)
	}
	old, err := host.ReadFile(in.Host, kubeletEnv)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", kubeletEnv, err)
	}
	var env []byte
	for line := range bytes.Lines(old) {
		if !awsVariable.Match(line) {
			env = fmt.Appendf(env, "%s\n", bytes.TrimSuffix(line, []byte("\n")))
		}
	}
	env = fmt.Appendf(env, "AWS_ACCESS_KEY_ID=%s\nAWS_SECRET_ACCESS_KEY=%s\n", aws.AccessKeyID, secret)
	_, err = host.WriteFile(in.Host, kubeletEnv, env, 0o600)
	return err
}
