//go:build real

package docker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

// webFile has a real web server, whose page is a script. Its first setup waits for the test's word.
const webFile = `
networks: [{name: ctlplane, cidr: 10.213.58.0/24}]
roles:
  - name: web
    count: 2
    image: ` + image + `
    rollout: {minReady: 1s}
    files:
      - {path: /srv/cgi-bin/index.cgi, mode: "0755", content: "#!/bin/sh\nprintf 'Status: %s\\n\\n'\n"}
      - {path: /etc/httpd.conf, content: "# %s\n"}
      - {path: /etc/watched, content: "%s", owner: nobody, group: nogroup, mode: "0640", reload: [watcher.service]}
    units:
      - {name: httpd.service, content: "[Service]\nExecStart=/bin/busybox httpd -f -h /srv -c /etc/httpd.conf\n"}
      - name: watcher.service
        content: |
          [Service]
          ExecStart=/bin/sh -c 'cat /etc/watched >/run/seen; exec sleep infinity'
          ExecReload=/bin/sh -c 'grep -v refused /etc/watched >>/run/seen'
          [Install]
          WantedBy=multi-user.target
    setup:
      first: echo "first $MUSTER_MEMBERS_WEB" >>/var/ran; until [ -e /var/go ]; do sleep 0.1; done
      others: |
        echo "others $(cut -d ' ' -f 1-3 "$MUSTER_MEMBERS" | xargs)" >>/var/ran
        systemctl start httpd
        systemctl show --value --property InvocationID httpd >/var/started
    health: {http: "http://{{ .Node.Address }}/", interval: 1s, startup: %s}
`

func TestRealService(t *testing.T) {
	queue.Join(t)
	l := start(t, "svc")
	first, second := l.node("web-0"), l.node("web-1")
	file := func(status, conf, watched, startup string) string {
		return l.file(webFile, status, conf, watched, startup)
	}
	const ok, patient = "200 OK", "10m"
	ran := func(node string) string { return l.trySh(node, "cat /var/ran").Stdout }

	l.stage("a first setup that is cut short is asked about", func(l lab) {
		l.Apply(file(ok, "a", "one\\n", patient), "--no-wait")
		l.Eventually("setup.first runs", func() error { return l.trySh(first, "test -s /var/ran").Err() })
		l.Await(second, "waits", func(n harness.Node) bool { return strings.Contains(n.Reason, "waiting for setup.first") })
		l.sh(first, "systemctl kill --signal=KILL muster-agent")
		l.Await(second, "asks", func(n harness.Node) bool { return strings.Contains(n.Reason, "cut short on "+first) })
		l.Equal("the finding", l.Why(first).Finding.ID, "setup-unknown")
		l.Equal("what ran", ran(first)+ran(second), fmt.Sprintf("first %s %s\n", first, second))

		l.Run("setup", "web", "--done")
		l.Run("wait", "--timeout", "10m")
		l.Equal("what ran", ran(first)+ran(second), fmt.Sprintf("first %s %s\nothers web 0 %[1]s web 1 %[2]s\n", first, second))
		l.sh(second, `[ "$(systemctl show --value --property InvocationID httpd)" = "$(cat /var/started)" ]`) // it was not restarted
		l.Refuses([]string{"setup", "web", "--again"}, "is set up")
		l.Equal("the file", l.sh(first, "stat -c '%U %G %a' /etc/watched"), "nobody nogroup 640")
		l.Equal("units without [Install]", l.sh(first, "systemctl is-enabled httpd"), "enabled")
	})

	l.stage("exec runs what it is given", runsCommands)
	l.stage("no output harms the terminal or the daemon", bearsAnyOutput)
	l.stage("a command that never ends is ended", endsCommands)
	l.stage("logs follows a unit", followsLogs)
	l.stage("a command that fails before a reboot goes no further", stopsAtAFailedCommand)

	l.stage("a file restarts or reloads only its own unit", func(l lab) {
		httpd, watcher := l.runs(second, "httpd"), l.runs(second, "watcher")
		harness.Contains(l.T, l.Apply(file(ok, "a", "two\\n", patient)), "unit watcher.service reloads")
		l.Equal("what the unit has read", l.sh(second, "cat /run/seen"), "one\ntwo")
		l.Equal("the runs", l.runs(second, "httpd")+l.runs(second, "watcher"), httpd+watcher)

		harness.Contains(l.T, l.Apply(file(ok, "b", "two\\n", patient)), "unit httpd.service restarts")
		l.Equal("the other unit", l.runs(second, "watcher")+l.sh(second, "cat /run/seen"), watcher+"one\ntwo")
		if l.runs(second, "httpd") == httpd {
			l.T.Error("httpd has not restarted")
		}
	})

	l.stage("a change that answers 500, or is not taken, stops after one batch", func(l lab) {
		for _, c := range []struct{ file, says string }{
			{file("500 Broken", "b", "two\\n", "1s"), "answered 500 Internal Server Error"},
			{strings.Replace(file(ok, "b", "two\\n", patient), "reload: [watcher", "reload: [wacher", 1), "names wacher.service under restart or reload"},
			{file(ok, "b", "refused\\n", patient), "cannot reload watcher.service"},
		} {
			l.Write("cluster.yaml", c.file)
			l.Refuses([]string{"apply", "-f", "cluster.yaml", "--yes"}, "the rollout stopped at "+first+", with 1 more node to go", c.says)
			l.Equal("the other node", l.sh(second, "curl -s -w '%{http_code} ' 127.0.0.1; cat /etc/watched"), "200 two")
		}
	})
}
