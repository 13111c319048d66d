package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/backup"
	"github.com/muster/muster/coordinator/internal/backup/vault"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/manager/backups"
)

const (
	recipientHelp = "a public key of age, or a file of them; may be repeated"
	cloudHelp     = "the entry of clouds.yaml for Swift (default: OS_CLOUD, or the other OS_* variables)"
)

func backupCommand() *cobra.Command {
	command := &cobra.Command{Use: "backup FILE", Short: "Write the running daemon's state to one file", Args: cobra.ExactArgs(1),
		Long: "Write the store and the agent packages to FILE, which only you can read. It holds the cluster's keys and secrets.\n" +
			"An earlier backup of the same cluster is replaced once the new one is whole, unless it is encrypted. No other file is."}
	given := command.Flags().StringArray("recipient", nil, "encrypt it for "+recipientHelp)
	command.RunE = func(command *cobra.Command, args []string) error {
		recipients, err := backup.ParseRecipients(*given)
		switch {
		case err != nil:
			return err
		case strings.Contains(args[0], "://"):
			return errors.New("muster backup writes a file: for Swift, give muster serve --backup-to")
		case len(recipients) == 0 && strings.HasSuffix(args[0], ".age"):
			return fmt.Errorf("%s would not be encrypted: pass --recipient, or give it another name", args[0])
		}
		m, err := backup.Save(args[0], recipients, func() ([]byte, error) { return program.Call(command, api.Backup, api.None{}) })
		if err != nil {
			return fmt.Errorf("cannot back up to %s: %w", args[0], err)
		}
		care := "It holds the cluster's keys: keep it secret."
		if len(recipients) > 0 {
			care = "It is encrypted."
		}
		return printf(command, "%s\n", program.Printable(fmt.Sprintf("%s has %s. %s", args[0], m, care)))
	}
	return command
}

// scheduleFlags adds those of muster serve, and returns what reads them.
func scheduleFlags(command *cobra.Command) func() (backups.Schedule, error) {
	var s backups.Schedule
	flags := command.Flags()
	place := flags.String("backup-to", "", "take encrypted backups, to a directory or to swift://CONTAINER/FOLDER")
	given := flags.StringArray("backup-recipient", nil, "who can open them: "+recipientHelp)
	cloud := flags.String("backup-cloud", "", cloudHelp)
	flags.DurationVar(&s.Every, "backup-every", 6*time.Hour, "the longest time between two backups; each change is followed by one too")
	flags.IntVar(&s.Keep.Last, "backup-keep", 20, "how many of the newest backups stay")
	flags.IntVar(&s.Keep.Days, "backup-keep-days", 14, "for how many days the last backup of the day stays too")
	return func() (_ backups.Schedule, err error) {
		err = onlyWith(command, "backup-to", "backup-recipient", "backup-cloud", "backup-every", "backup-keep", "backup-keep-days")
		switch {
		case err != nil || *place == "":
			return s, err
		case len(*given) == 0:
			return s, errors.New("--backup-to needs --backup-recipient, as scheduled backups are always encrypted: age-keygen makes a key")
		case s.Every < time.Second || s.Keep.Last < 1 || s.Keep.Days < 0:
			return s, errors.New("--backup-every must be at least 1s, --backup-keep at least 1, and --backup-keep-days at least 0")
		}
		s.Recipients, err = backup.ParseRecipients(*given)
		if err == nil {
			s.Vault, err = vault.At(*place, *cloud)
		}
		return s, err
	}
}
