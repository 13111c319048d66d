package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/background"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/manager/diagnosis"
	"github.com/muster/muster/coordinator/internal/report"
	"github.com/muster/muster/internal/version"
	"github.com/muster/muster/pkg/client"
)

// reportedLog is how much of the daemon's log a report has.
const reportedLog = 1 << 20

func reportCommand() *cobra.Command {
	return &cobra.Command{Use: "report [FILE]", Short: "Write one archive for a bug report, with no secret in it", Args: cobra.MaximumNArgs(1),
		Long: "Write the versions, the spec as a plan shows it, the nodes and their stories, the events and doctor's findings to a new\n" +
			"tar.gz, by default muster-report-TIME.tar.gz. It has no secret, no file's contents and nothing that a node has printed, but\n" +
			"does have names and addresses. With no daemon answering, it has what can be found out without one.",
		RunE: func(command *cobra.Command, args []string) error {
			name := "muster-report-" + time.Now().UTC().Format("20060102-150405")
			path := cmp.Or(strings.Join(args, ""), name+".tar.gz")
			if _, err := os.Lstat(path); err == nil {
				return fmt.Errorf("%s exists already: name a new file", path)
			}
			files, err := gatherReport(command)
			if err == nil {
				err = program.WritePrivate(path, func(w io.Writer) error { return report.Write(w, name, files) })
			}
			if err != nil {
				return fmt.Errorf("cannot write %s: %w", path, err)
			}
			return printf(command, "%s\n", program.Printable(path+" has "+strings.Join(slices.Sorted(maps.Keys(files)), ", ")+"."))
		}}
}

func gatherReport(command *cobra.Command) (api.ReportFiles, error) {
	stateDir := program.StateDir(command)
	files, err := program.Call(command, api.Report, api.None{})
	if command.Context().Err() != nil {
		return nil, errors.New("interrupted")
	}
	if program.ContextFile(command) != "" { // this machine knows nothing of the daemon
		if err == nil {
			files["version.txt"] = version.Version + "\n"
		}
		return files, err
	}
	if err != nil {
		command.PrintErrln(program.Printable("The report lacks the daemon's part: " + err.Error()))
		known := map[string]any{"daemon.json": map[string]string{"error": err.Error()}}
		if errors.Is(err, client.ErrNoDaemon) {
			known["doctor.json"] = diagnosis.ExamineStopped(stateDir)
		}
		files, err = report.Redact(func(said string) string { return said }, known)
		if err != nil {
			return nil, err
		}
	}
	files["version.txt"] = version.Version + "\n"
	if log := endOf(filepath.Join(stateDir, background.LogName), reportedLog); log != "" {
		files[background.LogName] = log
	}
	return files, nil
}

// endOf returns nothing for a file that cannot be read. Only a daemon that "muster up" started has a log of its own.
func endOf(path string, limit int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	end, _ := io.ReadAll(io.NewSectionReader(file, max(0, size-limit), limit))
	return string(end)
}
