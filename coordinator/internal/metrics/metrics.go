// Package metrics shows the fleet to Prometheus. No series is per node, so their number does not grow with the fleet.
package metrics

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/internal/version"
	"github.com/muster/muster/pkg/client"
)

var bringUpBounds = []float64{1, 5, 15, 30, 60, 120, 300, 600, 1200, 3600}

// Handler serves the fleet's metrics, and those of the daemon's own process. backupAge is false unless backups are scheduled.
func Handler(s *state.State, backupAge func() (seconds float64, scheduled bool)) http.Handler {
	return handlerOf(true, func(out chan<- prometheus.Metric) {
		collect(out, state.Read(s, status.Of), state.Read(s, status.Snapshot))
		if seconds, scheduled := backupAge(); scheduled {
			out <- gaugeOf("muster_backup_age_seconds", "The age of the last good scheduled backup, and +Inf with none.", seconds)
		}
	})
}

// StandbyHandler serves only those of the daemon's own process.
func StandbyHandler() http.Handler { return handlerOf(false, func(chan<- prometheus.Metric) {}) }

func handlerOf(leads bool, more prometheus.CollectorFunc) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			out <- gaugeOf("muster_build_info", "The coordinator's version.", 1, "version", version.Version)
			out <- gaugeOf("muster_leader", "1 on the daemon that leads the cluster, and 0 on a standby.", float64(oneIf(leads)))
			more(out)
		}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, Timeout: 30 * time.Second})
}

// gaugeOf takes the labels' names and values in turn.
func gaugeOf(name, help string, value float64, labels ...string) prometheus.Metric {
	named := prometheus.Labels{}
	for pair := range slices.Chunk(labels, 2) {
		named[pair[0]] = pair[1]
	}
	return prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, named), prometheus.GaugeValue, value)
}

func collect(out chan<- prometheus.Metric, now client.Status, all []roster.Node) {
	gauge := func(name, help string, value int, labels ...string) {
		out <- gaugeOf(name, help, float64(value), labels...)
	}
	work := now.Work
	gauge("muster_spec_revision", "The revision of the stored spec.", now.Revision)
	gauge("muster_plan_running", "1 while an approved plan is carried out.", oneIf(work.Running))
	gauge("muster_plan_failed", "1 if the last approved plan failed.", oneIf(work.Error != ""))
	for state, changes := range map[string]int{"done": work.Done, "failed": work.Failed, "left": max(0, work.Total-work.Done-work.Failed)} {
		gauge("muster_plan_changes", "The cloud changes of the last approved plan.", changes, "state", state)
	}
	gauge("muster_rollout_nodes_left", "Nodes that wait for their turn.", now.Rollout.Left)
	for _, state := range []string{client.RolloutIdle, client.RolloutRunning, client.RolloutPaused, client.RolloutWaiting, client.RolloutStopped} {
		gauge("muster_rollout_state", "1 for the state that rollouts are in.", oneIf(now.Rollout.State == state), "state", state)
	}

	// Every role has every phase, so that an alert on "failed" has a series before anything fails.
	phases, fresh, adrift := map[string]map[string]int{}, map[string]int{}, map[string]int{}
	for role := range now.Labels {
		phases[role] = map[string]int{}
	}
	for _, n := range now.Nodes {
		if phases[n.Role] == nil {
			phases[n.Role] = map[string]int{}
		}
		phases[n.Role][n.Phase]++
		fresh[n.Role] += oneIf(n.New)
		adrift[n.Role] += oneIf(n.Drifted())
	}
	for role, counts := range phases {
		gauge("muster_new_nodes", "Nodes on which OpenShift was never installed.", fresh[role], "role", role)
		gauge("muster_drifted_nodes", "Nodes that differ from their Ignition config.", adrift[role], "role", role)
		for _, phase := range api.Phases {
			gauge("muster_nodes", "Nodes, by role and phase.", counts[phase], "role", role, "phase", phase)
		}
	}

	connected, alarmed, count, sum, buckets := 0, 0, uint64(0), 0.0, map[float64]uint64{}
	for i := range all {
		n := &all[i]
		connected += oneIf(n.Connected)
		alarmed += oneIf(n.Alarm != "")
		if n.Ready.IsZero() || n.Requested.IsZero() {
			continue
		}
		took := n.Ready.Sub(n.Requested).Seconds()
		count, sum = count+1, sum+took
		for _, bound := range bringUpBounds {
			buckets[bound] += uint64(oneIf(took <= bound))
		}
	}
	gauge("muster_uplinks", "Nodes whose uplink is open.", connected)
	gauge("muster_alarms", "Nodes whose token someone else has used.", alarmed)
	bringUp := prometheus.NewDesc("muster_bring_up_seconds", "How long the present nodes took from asking for a server to ready.", nil, nil)
	out <- prometheus.MustNewConstHistogram(bringUp, count, sum, buckets)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
