package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/user"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/backup"
	"github.com/muster/muster/coordinator/internal/backup/vault"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/shared/etcd"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/unixsock"
	"github.com/muster/muster/pkg/client"
)

// restorer is one use of "muster restore".
type restorer struct {
	backup.Request
	identities []string
	cloud      string
	store      etcd.Config
}

func restoreCommand() *cobra.Command {
	command := &cobra.Command{Use: "restore FILE", Short: "Put a backup into the state directory or etcd, while the daemon is stopped", Args: cobra.ExactArgs(1),
		Long: "Check a backup and put it into the state directory, or with --store into etcd. In the place of FILE, what muster serve\n" +
			"has as --backup-to gives the newest backup there. The daemon then changes no node, and nothing in the cloud, until muster apply."}
	var r restorer
	flags := command.Flags()
	flags.BoolVar(&r.Replace, "replace-store", false, "set aside a store that is there already")
	flags.StringArrayVar(&r.identities, "identity", nil, "the file of a private age key, for an encrypted backup; may be repeated")
	flags.StringVar(&r.cloud, "backup-cloud", "", cloudHelp)
	flags.StringVar(&r.Address, "address", "", "the coordinator's new address, if this machine lacks that of the cluster file")
	storeFlags(command, &r.store, "restore into etcd")
	command.RunE = func(command *cobra.Command, args []string) error {
		r.StateDir = program.StateDir(command)
		if err := cmp.Or(checkStoreFlags(command), onlyWith(command, "address")); err != nil {
			return err
		}
		done, err := r.restore(command.Context(), args[0])
		if err != nil {
			return fmt.Errorf("cannot restore %s: %w", args[0], err)
		}
		return printf(command, "%s\n", program.Printable(r.describe(done)))
	}
	return command
}

func (r *restorer) describe(done backup.Restored) string {
	lines := []string{fmt.Sprintf("Restored %s, into %s.", done.Manifest, cmp.Or(r.store.URL, r.StateDir))}
	for _, path := range done.SetAside {
		lines = append(lines, "The earlier store is now "+path+".")
	}
	if len(done.Suspended) > 0 {
		lines = append(lines, "Credentials may have been revoked since, so these wait for muster access confirm: "+text.List(done.Suspended, maxListed)+".")
	}
	if r.Address != "" {
		lines = append(lines, "Put the new address in the cluster file. Once the daemon runs, run muster-agent redirect HOST:PORT on any one node.")
	}
	return strings.Join(append(lines, "Start the daemon, then see muster nodes and muster plan -f FILE. Nothing is changed until muster apply."), "\n")
}

func (r *restorer) restore(ctx context.Context, source string) (done backup.Restored, err error) {
	// A daemon whose store was removed from under it holds no lock that Restore could see.
	if conn, err := unixsock.Dial(ctx, client.Socket(r.StateDir)); err == nil {
		conn.Close()
		return done, fmt.Errorf("a daemon is running on %s: stop it first", r.StateDir)
	}
	if err := cluster.CheckCoordinatorAddress(r.Address); r.Address != "" && err != nil {
		return done, fmt.Errorf("--address: %w", err)
	}
	r.Identities, err = backup.ReadIdentities(r.identities)
	if err != nil {
		return done, err
	}
	if r.store.URL != "" {
		term, leave, err := leadAlone(ctx, r.store)
		if err != nil {
			return done, err
		}
		defer leave()
		r.Shared = term
	}
	file, err := r.open(ctx, source)
	if err != nil {
		return done, err
	}
	defer file.Close()
	r.User, r.Now = fmt.Sprint("uid ", os.Geteuid()), time.Now()
	if account, err := user.Current(); err == nil {
		r.User = account.Username
	}
	return backup.Restore(file, r.Request)
}

// open takes a file, a vault, or one backup in Swift.
func (r *restorer) open(ctx context.Context, source string) (io.ReadCloser, error) {
	if info, err := os.Stat(source); (err == nil && !info.IsDir()) || (err != nil && !vault.HasScheme(source)) {
		return os.Open(source)
	}
	folder, name := path.Split(source)
	entry, named := vault.Parse(name)
	if !named {
		folder = source
	}
	v, err := vault.At(folder, r.cloud)
	if err == nil && !named {
		entry, err = vault.Newest(ctx, v)
	}
	if err != nil {
		return nil, err
	}
	return v.Get(ctx, entry.Name())
}

// leadAlone wins the election, so that no daemon starts on half a restore. It waits for the lease of one that was killed.
func leadAlone(ctx context.Context, config etcd.Config) (term *etcd.Term, leave func(), err error) {
	store, err := etcd.Connect(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, etcd.Lease+2*time.Second)
	defer cancel()
	term, err = store.Campaign(waiting, etcd.Daemon{Name: "muster restore"})
	if err == nil {
		return term, func() { term.Resign(); store.Close() }, nil
	}
	defer store.Close()
	if daemons, _ := store.Daemons(ctx); len(daemons) > 0 {
		err = fmt.Errorf("%s leads the cluster in %s: stop every daemon first", daemons[0].Name, store)
	}
	return nil, nil, err
}
