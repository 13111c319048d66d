package facts

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const (
	// dockerTimeout is how long Docker has to answer one request.
	dockerTimeout = 5 * time.Second
	// recheckInterval is how soon a hung Docker, whose event stream is merely quiet, is found out.
	recheckInterval = 10 * time.Second
)

// sighting is the container's state, and whether the container has existed since the last one.
type sighting struct {
	container wire.NodeContainer
	seen      bool
	// apiSeen stays set once an API container has been seen.
	apiSeen bool
}

type containerWatch struct {
	host     host.Host
	names    []string
	apiNames []string
	found    func(sighting)

	last     sighting
	apiSeen  bool
	answered bool // Docker has answered at some time, so it has run
}

func watchContainer(ctx context.Context, h host.Host, q Query, found func(sighting)) {
	if len(q.Containers) == 0 {
		found(sighting{container: wire.NodeContainer{State: wire.Absent}})
		return
	}
	w := containerWatch{host: h, names: q.Containers, apiNames: q.APIContainers, found: found}
	pause := retry.Backoff{First: 100 * time.Millisecond, Max: 1500 * time.Millisecond}
	for {
		state := wire.Unknown
		listening, err := w.attach(ctx)
		if !listening && (!dockerInstalled(h) || (!w.answered && !dockerHasRun(h))) {
			state = wire.Absent
		}
		if state == wire.Unknown && w.last.container.State != state && ctx.Err() == nil {
			slog.Warn("cannot reach Docker", "error", err)
			pause.Reset()
		}
		w.tell(wire.NodeContainer{State: state}, false)
		if pause.Wait(ctx) != nil {
			return
		}
	}
}

func (w *containerWatch) tell(container wire.NodeContainer, seen bool) {
	if seen || container != w.last.container || w.apiSeen != w.last.apiSeen {
		w.last = sighting{container, seen || container.Name != "", w.apiSeen}
		w.found(w.last)
	}
}

// attach follows one run of Docker to its end, and says whether anything was listening on the socket.
func (w *containerWatch) attach(ctx context.Context) (listening bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Most nodes have no Docker, and are spared the cost of a client.
	probe, err := w.dial(ctx, "", "")
	if err != nil {
		return false, err
	}
	_ = probe.Close()
	// A new client negotiates afresh: Docker may have come back as another version.
	docker, err := client.NewClientWithOpts(
		client.WithHost("unix:///var/run/docker.sock"), client.WithDialContext(w.dial), client.WithAPIVersionNegotiation())
	if err != nil {
		return true, err
	}
	defer func() { _ = docker.Close() }()
	return true, w.follow(ctx, cancel, docker)
}

func (w *containerWatch) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dockerTimeout)
	defer cancel()
	return w.host.DialDocker(ctx)
}

func (w *containerWatch) follow(ctx context.Context, giveUp func(), docker *client.Client) error {
	opening := time.AfterFunc(dockerTimeout, giveUp)
	defer opening.Stop()
	ping, err := docker.Ping(ctx)
	if err != nil {
		return err
	}
	w.answered = true
	docker.NegotiateAPIVersionPing(ping)
	wanted := filters.NewArgs(filters.Arg("type", "container"))
	for _, action := range []string{"create", "start", "restart", "pause", "unpause", "die", "destroy", "rename"} {
		wanted.Add("event", action)
	}
	// The stream opens before the first reading, so that nothing falls between them.
	messages, ended := docker.Events(ctx, events.ListOptions{Filters: wanted})
	opening.Stop()

	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()
	for seen := false; ; {
		container, err := inspect(ctx, docker, w.names)
		if err == nil && !w.apiSeen {
			var api wire.NodeContainer
			api, err = inspect(ctx, docker, w.apiNames)
			w.apiSeen = api.Name != ""
		}
		if err != nil {
			if seen {
				w.tell(wire.NodeContainer{State: wire.Unknown}, true)
			}
			return err
		}
		w.tell(container, seen)
		seen, err = w.next(messages, ended, recheck.C)
		if err != nil {
			return err
		}
	}
}

// next waits for a reason to read again, and says whether that is an event of the node container.
func (w *containerWatch) next(messages <-chan events.Message, ended <-chan error, recheck <-chan time.Time) (bool, error) {
	for {
		select {
		case err := <-ended:
			return false, err
		case <-recheck:
			return false, nil
		case message := <-messages:
			among := func(names []string) bool {
				has := func(key string) bool {
					return slices.Contains(names, strings.TrimPrefix(message.Actor.Attributes[key], "/"))
				}
				return message.Type == events.ContainerEventType && (has("name") || has("oldName"))
			}
			if among(w.names) {
				return true, nil
			} else if among(w.apiNames) {
				w.apiSeen = true
				return false, nil
			}
		}
	}
}

func inspect(ctx context.Context, docker *client.Client, names []string) (wire.NodeContainer, error) {
	ctx, cancel := context.WithTimeout(ctx, dockerTimeout)
	defer cancel()
	for _, name := range names {
		found, err := docker.ContainerInspect(ctx, name)
		switch {
		case errdefs.IsNotFound(err):
		case err != nil:
			return wire.NodeContainer{}, err
		case found.ContainerJSONBase == nil || strings.TrimPrefix(found.Name, "/") != name:
			// Docker also answers to the start of an id.
		case found.State != nil && found.State.Running && !found.State.Paused && !found.State.Restarting:
			return wire.NodeContainer{Name: name, State: wire.Running}, nil
		default:
			return wire.NodeContainer{Name: name, State: wire.Stopped}, nil
		}
	}
	return wire.NodeContainer{State: wire.Absent}, nil
}

var dockerPrograms = []string{
	"/usr/bin/dockerd", "/usr/sbin/dockerd", "/usr/local/bin/dockerd", "/usr/bin/dockerd-current", "/usr/bin/docker", "/snap/bin/docker",
}

// dockerInstalled is always true on a process node, which has no programs to go by.
func dockerInstalled(h host.Host) bool {
	return h.Kind() == wire.Process || h.Has("dockerd") ||
		slices.ContainsFunc(dockerPrograms, func(program string) bool { return host.Exists(h, program) })
}

var dataRootFlag = text.NewPattern(`(?m)^[^#\n]*?[\s"'=](?:--data-root|--graph|-g)[= ]+["']?(/[^\s"']+)`)

// dockerHasRun looks for a containers folder in every data root that Docker may be using.
func dockerHasRun(h host.Host) bool {
	roots := []string{"/var/lib/docker", "/var/snap/docker/common/var-lib-docker"}
	if host.Exists(h, roots[0]+"/containers") {
		return true
	}
	data, err := host.ReadFile(h, "/etc/docker/daemon.json")
	if err != nil {
		return true // it cannot be ruled out
	}
	var config struct {
		DataRoot string `json:"data-root"`
		Graph    string `json:"graph"`
	}
	if len(data) > 0 && json.Unmarshal(data, &config) != nil {
		return true
	}
	roots = append(roots, config.DataRoot, config.Graph)
	options := []string{"/etc/sysconfig/docker", "/etc/default/docker", "/etc/systemd/system/docker.service"}
	for _, file := range append(options, host.List(h, "/etc/systemd/system/docker.service.d", "*.conf")...) {
		data, _ := host.ReadFile(h, file)
		for _, flag := range dataRootFlag.Regexp().FindAllSubmatch(data, -1) {
			roots = append(roots, string(flag[1]))
		}
	}
	return slices.ContainsFunc(roots, func(root string) bool { return root != "" && host.Exists(h, root+"/containers") })
}
