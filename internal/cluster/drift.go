package cluster

// Drift says what a node does when a file, link or unit of its Ignition config has been changed.
type Drift string

// The choices. The empty one is ReportDrift.
const (
	ReportDrift  Drift = "report"
	RestoreDrift Drift = "restore"
	IgnoreDrift  Drift = "ignore"
)

func (d Drift) check(path string, p *problems) {
	if d != "" && d != ReportDrift && d != RestoreDrift && d != IgnoreDrift {
		p.add(path, "%s is not a way to treat drift; write report, restore or ignore", quoted(d))
	}
}
