//go:build real

package docker

import (
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

// managedFile has a head that refuses until the test's word. The token is built up, so that it is not in the script's own text.
const managedFile = `
networks: [{name: ctlplane, cidr: 10.213.202.0/24}]
defaults: {image: ` + image + `, rollout: {minReady: 100ms}}
roles:
  - {name: head, count: 1, setup: {first: mkdir /var/members}}
  - name: hand
    count: 1
    managedBy: head
    setup:
      invite: |
        [ -e /var/go ] || { echo "not yet, $MUSTER_NODE"; exit 3; }
        printf 'token-%s\0\377' "$(hostname)" | tee "/var/members/$MUSTER_NODE" >"$MUSTER_INVITATION"
      others: stat -c %a "$MUSTER_INVITATION" >/var/mode; od "$MUSTER_INVITATION" >/var/invited
    hooks:
      leave: rm "/var/members/$MUSTER_NODE"
`

func TestRealInvitation(t *testing.T) {
	queue.Join(t)
	l := start(t, "inv")
	head, hand := l.node("head-0"), l.node("hand-0")

	l.Apply(l.file("%s", managedFile), "--no-wait")
	l.AwaitPhase(hand, "failed")
	harness.Contains(t, l.Run("why", hand), "setup.invite failed on "+head+": exit status 3", "not yet, "+hand)
	l.sh(head, "touch /var/go")
	l.Run("retry", hand)
	l.AwaitPhase(hand, "ready")
	l.Equal("the invitation", l.sh(hand, "cat /var/mode /var/invited"), "600\n"+l.sh(head, "od /var/members/"+hand))

	// The second is its start in base64, as JSON would have it.
	const search = "grep -rlaE 'token-inv|dG9rZW4taW52' "
	for _, node := range []string{head, hand} {
		l.Equal("the files that hold it on "+node, l.trySh(node, search+"/var/lib/muster-agent /var/log /run/log").Stdout, "")
	}
	l.Equal("the files that hold it on the coordinator", l.TryProgram("", "sh", "-c", search+l.StateDir).Stdout, "")
	if shown := l.Run("events") + l.Run("why", hand) + l.DaemonLog(); strings.Contains(shown, "token-inv") {
		t.Errorf("it is shown in:\n%s", shown)
	}

	l.Run("scale", "hand", "0", "--yes")
	l.Equal("the members", l.sh(head, "ls /var/members"), "")
}
