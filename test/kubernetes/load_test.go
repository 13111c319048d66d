//go:build real

package kubernetes

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/retry"
)

const (
	loadPause = 300 * time.Millisecond
	// budget is that of testdata/web.yaml.
	budget = 2
)

// client calls one address, on a new connection each time, so that every call goes by the address's present members.
type client struct {
	base string
	http http.Client
}

func newClient(base string, config *tls.Config) *client {
	return &client{base, http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}}
}

// apiClient goes by the output kubeconfig.
func (l *lab) apiClient() *client {
	l.T.Helper()
	config := decode[struct {
		Clusters []struct {
			Cluster struct {
				Server string
				CA     []byte `json:"certificate-authority-data"`
			}
		}
		Users []struct {
			User struct {
				Certificate []byte `json:"client-certificate-data"`
				Key         []byte `json:"client-key-data"`
			}
		}
	}](l, l.kubectl("config", "view", "--raw", "-o", "json"))
	pair, err := tls.X509KeyPair(config.Users[0].User.Certificate, config.Users[0].User.Key)
	if err != nil {
		l.T.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(config.Clusters[0].Cluster.CA)
	return newClient(config.Clusters[0].Cluster.Server, &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}})
}

func (c *client) call(method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, c.base+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s: %.200s", response.Status, answer)
	}
	return answer, err
}

// readyPods counts those of the Deployment that are ready, and not on their way out.
func (c *client) readyPods() (ready int, err error) {
	answer, err := c.call(http.MethodGet, "/api/v1/namespaces/default/pods?labelSelector=app%3Dweb", "")
	if err != nil {
		return 0, err
	}
	type condition struct{ Type, Status string }
	var list struct {
		Items []struct {
			Metadata struct{ DeletionTimestamp string }
			Status   struct{ Conditions []condition }
		}
	}
	err = json.Unmarshal(answer, &list)
	for _, pod := range list.Items {
		if pod.Metadata.DeletionTimestamp == "" && slices.Contains(pod.Status.Conditions, condition{"Ready", "True"}) {
			ready++
		}
	}
	return ready, err
}

// tally is how one sort of call has fared.
type tally struct {
	answered int
	failures []string
}

func (t *tally) String() string {
	return fmt.Sprintf("%d answered, and %d failed %q", t.answered, len(t.failures), t.failures[:min(5, len(t.failures))])
}

func (t *tally) repeat(ctx context.Context, call func() error) {
	for retry.Sleep(ctx, loadPause, nil) == nil {
		if err := call(); err != nil {
			t.failures = append(t.failures, time.Now().Format(time.TimeOnly)+" "+err.Error())
		} else {
			t.answered++
		}
	}
}

// underLoad makes a change while one client writes through the API, one counts the Deployment's pods, and one calls it at site.
// Then each control plane must have every write that was acknowledged. A write may be refused; a call to the site may not.
func (l *lab) underLoad(site string, change func()) {
	l.T.Helper()
	api, web := l.apiClient(), newClient("http://"+site, nil)
	l.Eventually("the site answers", func() error {
		_, err := web.call(http.MethodGet, "/cgi-bin/who", "")
		return err
	})
	var writes, counts, calls tally
	var acknowledged []string
	var seen []int
	var clients sync.WaitGroup
	ctx, stop := context.WithCancel(l.T.Context())
	defer clients.Wait()
	defer stop()
	clients.Go(func() {
		writes.repeat(ctx, func() error {
			name := "write-" + strings.ToLower(rand.Text())
			_, err := api.call(http.MethodPost, "/api/v1/namespaces/default/configmaps", `{"metadata": {"name": "`+name+`"}}`)
			if err == nil {
				acknowledged = append(acknowledged, name)
			}
			return err
		})
	})
	clients.Go(func() {
		counts.repeat(ctx, func() error {
			ready, err := api.readyPods()
			if err == nil {
				seen = append(seen, ready)
			}
			return err
		})
	})
	clients.Go(func() {
		calls.repeat(ctx, func() error {
			_, err := web.call(http.MethodGet, "/cgi-bin/who", "")
			return err
		})
	})
	change()
	stop()
	clients.Wait()

	l.T.Logf("writes: %s\ncounts of pods: %s\ncalls to the site: %s", &writes, &counts, &calls)
	if writes.answered == 0 || counts.answered == 0 || calls.answered == 0 || len(calls.failures) > 0 {
		l.T.Fatal("want some of each to be answered, and every call to the site")
	}
	// A count that never fell to the budget would mean that no pod was evicted.
	l.Equal("the fewest pods that were ready", slices.Min(seen), budget)
	l.checkHeld(acknowledged)
}

func (l *lab) checkHeld(writes []string) {
	l.T.Helper()
	for _, n := range l.Nodes() {
		if n.Role != "control" {
			continue
		}
		held := l.sh(n.Name, "kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://"+n.Addresses["ctlplane"]+":6443 get configmaps -o name")
		lost := slices.DeleteFunc(slices.Clone(writes), func(name string) bool { return strings.Contains(held, name) })
		if len(lost) > 0 {
			l.T.Errorf("%s lacks %d of %d acknowledged writes, such as %s", n.Name, len(lost), len(writes), lost[0])
		}
	}
}
