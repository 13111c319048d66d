package prepare

import (
	"context"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/setting"
)

const etcdUser = "etcd"

func usersNeeds(in steps.Input) any {
	if a := in.Assignment; switchedOn(a.Prepare.EtcdUser, a.Kind == setting.Master && a.Ignition != nil) {
		return etcdUser
	}
	return nil
}

func runUsers(ctx context.Context, in steps.Input, job steps.Job) error {
	known := func(database string) bool {
		_, err := host.Output(ctx, in.Host, "getent", database, etcdUser)
		return err == nil
	}
	if known("passwd") {
		return nil
	}
	if !known("group") {
		if err := run(ctx, in.Host, job, "groupadd", "--system", etcdUser); err != nil {
			return err
		}
	}
	return run(ctx, in.Host, job, "useradd",
		"--system", "--gid", etcdUser, "--home-dir", "/var/lib/etcd", "--no-create-home", "--shell", "/sbin/nologin", etcdUser)
}
