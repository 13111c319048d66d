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

// undoCredentials takes muster's lines out, and the file too if it has no others.
func undoCredentials(_ context.Context, in steps.Input, _ steps.Job) error {
	old, err := host.ReadFile(in.Host, kubeletenv.Path)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", kubeletenv.Path, err)
	}
	rest, own := kubeletenv.Split(old)
	switch {
	case own == nil:
		return nil
	case len(rest) == 0 && in.Assignment.Ignition == nil: // a config may want the file, though empty
		return host.Remove(in.Host, kubeletenv.Path)
	}
	_, err = host.WriteFile(in.Host, kubeletenv.Path, rest, kubeletenv.Mode)
	return err
}
