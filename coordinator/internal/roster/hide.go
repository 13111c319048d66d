package roster

import (
	"slices"

	"github.com/muster/muster/internal/wire"
)

// HideIn returns a copy of a report in which hide has been over all that a script, a unit or a service may have printed.
func HideIn(report wire.Report, hide func(string) string) wire.Report {
	report.Steps, report.Units = slices.Clone(report.Steps), slices.Clone(report.Units)
	for i, step := range report.Steps {
		report.Steps[i].Message = hide(step.Message)
		report.Steps[i].Log = HideLines(step.Log, hide)
	}
	for i, unit := range report.Units {
		report.Units[i].Journal = HideLines(unit.Journal, hide)
	}
	return report
}

// HideLines is HideIn for lines of output.
func HideLines(lines []string, hide func(string) string) []string {
	lines = slices.Clone(lines)
	for i, line := range lines {
		lines[i] = hide(line)
	}
	return lines
}
