package roster

import (
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// What is kept of a report.
const (
	maxSteps    = 64
	maxUnits    = 256
	maxLogLines = 20
	maxHostKeys = 8
	maxHostKey  = 4096
	maxName     = 256
	maxMessage  = 1000
)

// volumePath matches one link in udev's directory. Playbooks put the path into commands, and format what it names.
var volumePath = regexp.MustCompile(`^/dev/disk/by-id/[a-zA-Z0-9][a-zA-Z0-9_.:+=@-]{0,254}$`)

// SetReport keeps a node's report, cut to size and made safe to print.
func (n *Node) SetReport(report wire.Report) {
	clean := wire.Report{AgentVersion: text.Line(report.AgentVersion, maxName), AgentSHA256: text.Line(report.AgentSHA256, maxName),
		Upgrade: cleanUpgrade(report.Upgrade), UserData: report.UserData, Trouble: text.Line(report.Trouble, maxMessage)}
	for _, step := range report.Steps[:min(len(report.Steps), maxSteps)] {
		step.Name, step.State = text.Line(step.Name, maxName), wire.StepState(text.Line(string(step.State), maxName))
		step.Message, step.Log = text.Line(step.Message, maxMessage), cleanLog(step.Log)
		clean.Steps = append(clean.Steps, step)
	}
	for i, unit := range report.Units {
		if len(clean.Units) < 2*maxUnits && (i < maxUnits || unit.Failed) {
			unit.Name, unit.State, unit.Journal = text.Line(unit.Name, maxName), text.Line(unit.State, maxName), cleanLog(unit.Journal)
			unit.Step = text.Line(unit.Step, maxName)
			unit.Inactive = wire.Inactivity(text.Line(string(unit.Inactive), maxName))
			clean.Units = append(clean.Units, unit)
		}
	}
	// A key is written anew from what it decodes to, so that a node's text cannot add a line, a marker or another host's name.
	for _, line := range report.HostKeys[:min(len(report.HostKeys), maxHostKeys)] {
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil && len(line) <= maxHostKey {
			clean.HostKeys = append(clean.HostKeys, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))))
		}
	}
	if volumePath.MatchString(report.VolumePath) {
		clean.VolumePath = report.VolumePath
	}
	clean.VolumeSize = report.VolumeSize
	clean.Warnings = cleanWarnings(report.Warnings)
	clean.Levels = report.Levels
	clean.Drift = cleanDrift(report.Drift)
	n.Report = clean
}

func cleanLog(lines []string) []string {
	var clean []string
	for _, line := range lines[max(0, len(lines)-maxLogLines):] {
		clean = append(clean, text.Line(line, maxName))
	}
	return clean
}
