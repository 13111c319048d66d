//go:build bench

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/coordinator/internal/shared/etcd"
	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
	"github.com/muster/muster/test/etcdtest"
)

// store is that of the coordinator which this process is.
var store etcd.Config

func init() {
	for name, value := range map[string]*string{"store": &store.URL, "store-ca": &store.CA, "store-cert": &store.Certificate, "store-key": &store.Key} {
		flag.StringVar(value, name, "", "with -serve, as for muster serve")
	}
}

func compareStores(ctx context.Context, nodes int) error {
	own, shared := sample.Series{Name: "apply on bbolt, s"}, sample.Series{Name: "apply on etcd, s"}
	for range *rig.Rounds {
		if err := errors.Join(measureStore(ctx, nodes, 0, &own), measureStore(ctx, nodes, 3, &shared)); err != nil {
			return err
		}
	}
	sample.Print(fmt.Sprintf("One coordinator, %d simulated agents, until all are ready", nodes), &own, &shared)
	sample.AtMost("etcd against bbolt", shared.Median()/own.Median(), 1.5)
	return nil
}

// measureStore gives the daemon an etcd of so many members, on the same cores and disk. With none, it has its own store.
func measureStore(ctx context.Context, nodes, members int, into *sample.Series) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "muster-scale-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var flags []string
	if members > 0 {
		cluster, err := etcdtest.Start(etcdtest.Installed, dir, members)
		if err != nil {
			return err
		}
		defer cluster.Close()
		flags = cluster.Flags("big")
	}
	c, took, err := bringUp(ctx, filepath.Join(dir, "state"), fileOf(nodes), nodes, flags...)
	if err != nil {
		return err
	}
	into.AddTime(took)
	_, _, err = c.stop()
	return err
}
