// Package metrics shows the fleet to Prometheus. No series is per node, so their number does not grow with the fleet.
package metrics

import (
	"net/http"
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

var (
	build        = prometheus.NewDesc("muster_build_info", "The coordinator's version.", []string{"version"}, nil)
	revision     = prometheus.NewDesc("muster_spec_revision", "The revision of the stored spec.", nil, nil)
	nodes        = prometheus.NewDesc("muster_nodes", "Nodes, by role and phase.", []string{"role", "phase"}, nil)
	newNodes     = prometheus.NewDesc("muster_new_nodes", "Nodes on which OpenShift was never installed.", []string{"role"}, nil)
	drifted      = prometheus.NewDesc("muster_drifted_nodes", "Nodes that differ from their Ignition config.", []string{"role"}, nil)
	alarms       = prometheus.NewDesc("muster_alarms", "Nodes whose token someone else has used.", nil, nil)
	uplinks      = prometheus.NewDesc("muster_uplinks", "Nodes whose uplink is open.", nil, nil)
	planRunning  = prometheus.NewDesc("muster_plan_running", "1 while an approved plan is carried out.", nil, nil)
	planFailed   = prometheus.NewDesc("muster_plan_failed", "1 if the last approved plan failed.", nil, nil)
	planChanges  = prometheus.NewDesc("muster_plan_changes", "The cloud changes of the last approved plan.", []string{"state"}, nil)
	rolloutState = prometheus.NewDesc("muster_rollout_state", "1 for the state that rollouts are in.", []string{"state"}, nil)
	rolloutLeft  = prometheus.NewDesc("muster_rollout_nodes_left", "Nodes that wait for their turn.", nil, nil)
	bringUp      = prometheus.NewDesc("muster_bring_up_seconds", "How long the present nodes took from asking for a server to ready.", nil, nil)
)

var bringUpBounds = []float64{1, 5, 15, 30, 60, 120, 300, 600, 1200, 3600}

// Handler serves the fleet's metrics, and those of the daemon's own process.
func Handler(s *state.State) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			collect(out, state.Read(s, status.Of), state.Read(s, status.Snapshot))
		}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, Timeout: 30 * time.Second})
}

func collect(out chan<- prometheus.Metric, now client.Status, all []roster.Node) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	gauge(build, 1, version.Version)
	gauge(revision, now.Revision)
	gauge(planRunning, oneIf(now.Work.Running))
	gauge(planFailed, oneIf(now.Work.Error != ""))
	gauge(planChanges, now.Work.Done, "done")
	gauge(planChanges, now.Work.Failed, "failed")
	gauge(planChanges, max(0, now.Work.Total-now.Work.Done-now.Work.Failed), "left")
	gauge(rolloutLeft, now.Rollout.Left)
	for _, state := range []string{client.RolloutIdle, client.RolloutRunning, client.RolloutPaused, client.RolloutWaiting, client.RolloutStopped} {
		gauge(rolloutState, oneIf(now.Rollout.State == state), string(state))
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
		gauge(newNodes, fresh[role], role)
		gauge(drifted, adrift[role], role)
		for _, phase := range api.Phases {
			gauge(nodes, counts[phase], role, string(phase))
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
	gauge(uplinks, connected)
	gauge(alarms, alarmed)
	out <- prometheus.MustNewConstHistogram(bringUp, count, sum, buckets)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
