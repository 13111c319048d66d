package prepare

import (
	"bytes"
	"context"
	"fmt"
	"regexp"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/prepare/kubeletenv"
	"github.com/muster/muster/agent/internal/steps"
)

var awsSecret = regexp.MustCompile(`^[\w/+=.-]+$`)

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
	old, err := host.ReadFile(in.Host, kubeletenv.Path)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", kubeletenv.Path, err)
	}
	rest, _ := kubeletenv.Split(old)
	_, err = host.WriteFile(in.Host, kubeletenv.Path, kubeletenv.Join(rest, kubeletenv.Block(aws.AccessKeyID, secret)), kubeletenv.Mode)
	return err
}
