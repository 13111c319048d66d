package roster

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

const (
	// BootPatience is how long a running server may take to call before its console log is read.
	BootPatience = 2 * time.Minute
	// bootDeadline is when it shows as failed. It may still call after that.
	bootDeadline = 10 * time.Minute
	// addressPatience is how long after its steps a node may take to bring up the service network.
	addressPatience = 2 * time.Minute

	noAddress = "no interface has an address on "
)

// Status describes the node. working says whether an approved plan is being carried out.
func (n *Node) Status(working bool, now time.Time) client.Node {
	s := client.Node{Name: n.Name, Role: n.RoleName, Container: client.Container{State: string(wire.Unknown)},
		ServerID: n.Server.ServerID, FloatingIP: n.Server.FloatingIP, Generation: n.Generation, Drift: n.Report.Drift, AgentVersion: n.Report.AgentVersion, Adopted: n.Adopted}
	s.Phase, s.Reason = n.phase(working, now)
	s.Warnings = n.warnings()
	if s.Alarm = n.Alarm; s.Alarm != "" && s.Reason == "" {
		s.Reason = "alarm: " + s.Alarm
	}
	if n.Reported() {
		s.Container = client.Container{Name: n.Summary.Container.Name, State: string(n.Summary.Container.State)}
		s.New = n.Newness().Node && !n.Unreachable && !n.InDoubt()
	}
	if n.Wanted() {
		if n.namedBy != n.Template {
			n.hostnames, n.namedBy = n.Template.Shared().Hostnames(n.Name), n.Template
		}
		s.Hostnames = n.hostnames
	}
	if n.Reported() && n.Wanted() {
		s.Addresses = n.Summary.AddressesOn(n.Template.Shared().Networks)
	} else {
		s.Addresses = map[string]netip.Addr{}
		maps.Copy(s.Addresses, n.Server.Addresses)
	}
	return s
}

func (n *Node) phase(working bool, now time.Time) (string, string) {
	gone := n.HadServer && n.Server.ServerID == ""
	switch {
	case !n.Wanted():
		return client.Deleting, n.CloudError
	case n.CloudError != "":
		return client.Failed, n.CloudError
	case gone && working:
		return client.Creating, "getting a new server"
	case n.Adopted && n.PublicKey == nil:
		return n.invitedPhase(now)
	case n.Rebooting(now) && !gone:
		return client.Configuring, rebootReason
	case n.Unreachable:
		return client.Unreachable, "its uplink is silent and gossip does not hear it" + n.cloudAside(gone)
	case gone:
		return client.Failed, "its server is gone from the cloud: run muster apply"
	case n.Report.Trouble != "":
		return client.Failed, n.Report.Trouble
	case n.Reported():
		return n.reportedPhase(now)
	case n.PublicKey != nil:
		return client.Configuring, "enrolled, and has yet to report"
	case n.MayBeEnrolled() && n.Server.State == provider.Active:
		return client.Booting, "has not been heard since the restore, and may be in service"
	}

	switch n.Server.State {
	case provider.Active:
		return n.bootPhase(now)
	case provider.Faulty:
		return client.Failed, "its server is in error: " + n.Server.Fault
	case provider.Stopped:
		return client.Failed, "its server stopped before it enrolled"
	case provider.Building:
		return client.Creating, "the cloud is building its server"
	}
	if !working {
		return client.Planned, "has no server: run muster apply"
	} else if n.Busy > 0 || len(n.Server.Addresses) > 0 {
		return client.Creating, ""
	}
	return client.Planned, ""
}

func (n *Node) cloudAside(gone bool) string {
	switch {
	case gone:
		return "; its server is gone from the cloud"
	case n.Server.State == provider.Stopped:
		return "; its server is stopped"
	case n.Server.State == provider.Faulty:
		return "; its server is in error: " + n.Server.Fault
	}
	return ""
}

func (n *Node) bootPhase(now time.Time) (string, string) {
	switch waited := now.Sub(n.Active); {
	case n.Refusal != nil:
		return client.Failed, n.Refusal.Message
	case waited < BootPatience:
		return client.Booting, "waiting for its agent to call"
	case waited < bootDeadline:
		return client.Booting, "its server runs, and its agent has not called: " + cmp.Or(n.Silence, "see muster why")
	}
	return client.Failed, fmt.Sprintf("its server has run for over %s, and its agent has not called: %s", bootDeadline, cmp.Or(n.Silence, "see muster why"))
}

func (n *Node) reportedPhase(now time.Time) (string, string) {
	if dropped := n.dropped(); dropped != "" {
		return client.Failed, dropped
	}
	if !n.Informed() {
		if !n.Connected {
			return client.Configuring, "cannot get its new assignment: its uplink is silent"
		}
		return client.Configuring, "taking up its new assignment"
	}
	phase := map[wire.NodeState]string{wire.Configuring: client.Configuring, wire.Ready: client.Ready, wire.Failed: client.Failed}[n.Summary.State]
	step, unit := n.Obstacle()
	switch {
	case phase == client.Ready && n.Unaddressed() != "" && !n.Behind():
		if phase = client.Configuring; now.Sub(n.Ready) > addressPatience {
			phase = client.Failed
		}
		return phase, noAddress + n.Unaddressed() + ", which the inventory needs: the image or the role's networkConfig must bring it up"
	case phase == client.Ready && n.awaitsGrowth():
		return client.Configuring, fmt.Sprintf("has yet to grow its file system to %d GB", n.Server.VolumeSize)
	case !n.Connected:
		return phase, "its uplink is silent, so this is as gossip last had it"
	case phase == client.Ready && n.lacking(n.Role.Networks) != "" && !n.Behind():
		return phase, noAddress + n.lacking(n.Role.Networks)
	case unit != nil:
		return phase, fmt.Sprintf("unit %s is %s", unit.Name, unit.State)
	case step != nil:
		return phase, fmt.Sprintf("step %s: %s", step.Name, cmp.Or(step.Message, string(step.State)))
	}
	return phase, ""
}

// awaitsGrowth reports whether a wanted node's report is from before its volume was extended.
func (n *Node) awaitsGrowth() bool {
	return n.Role.Storage.Path != "" && n.Report.VolumeSize > 0 && n.Report.VolumeSize < n.Server.VolumeSize
}

// Unaddressed returns a network that the inventory needs, and on which a wanted node has reported no address.
func (n *Node) Unaddressed() string { return n.lacking(n.Template.Vital) }

func (n *Node) lacking(networks []string) string {
	reported := n.Summary.AddressesOn(n.Template.Shared().Networks)
	for _, network := range networks {
		if !reported[network].IsValid() {
			return network
		}
	}
	return ""
}
