package doctor

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/pki"
)

func TestFindings(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	secrets, err := pki.NewSecrets(now)
	if err != nil {
		t.Fatal(err)
	}
	certificates := func(years, days int) api.Check {
		return Certificates(now.AddDate(years, 0, days), secrets.Root.Certificate, secrets.Issuer.Certificate)
	}
	clocks := func(took, ahead time.Duration, err error) api.Check {
		return Clocks("clocks", "those nodes", []Reading{{"a", now, now, now, nil}, {"b", now, now.Add(took), now.Add(ahead), err}})
	}
	refused, b := errors.New("refused"), []string{"b"}
	for name, test := range map[string]struct {
		got  api.Check
		want string
		says string
	}{
		"a new CA":            {certificates(0, 0), OK, "2040-01-01"},
		"its last year":       {certificates(9, 30), Warn, "2040-01-01"},
		"its last days":       {certificates(10, -3), Fail, "cannot renew"},
		"past its end":        {certificates(11, 0), Fail, "2040-01-01"},
		"before its start":    {certificates(-1, 0), Fail, "clock"},
		"a damaged CA":        {Certificates(now, []byte("x")), Fail, "restore"},
		"a slow answer":       {clocks(time.Minute, 50*time.Second, nil), OK, "2 clocks"},
		"a little ahead":      {clocks(0, 5*time.Second, nil), Warn, "b is 5s ahead"},
		"far behind":          {clocks(0, -time.Hour-time.Second, nil), Fail, "b is 1h0m0s behind"},
		"no answer":           {clocks(0, -time.Hour, refused), Warn, "b (refused)"},
		"all clocks off":      {Clocks("c", "x", []Reading{{"a", now, now, now.Add(time.Hour), nil}}), Fail, "this machine keeps time"},
		"a closed port":       {Port("x:1", refused, Reach{}), Fail, "refused"},
		"NAT with no hairpin": {Port("x:1", refused, Reach{Connected: 1, Attempts: []Attempt{{"b", ""}}}), OK, "1 node"},
		"a wrong address":     {Port("x:1", refused, Reach{Connected: 1, Attempts: []Attempt{{"b", "shut"}}}), Fail, "from b: shut"},
		"right only here":     {Port("x:1", nil, Reach{Connected: 2, Attempts: []Attempt{{"a", ""}, {"b", "no route"}}}), Fail, "from b"},
		"agents too old":      {Port("x:1", refused, Reach{Connected: 1}), Warn, "muster upgrade"},
		"a firewall for one":  {Port("x:1", nil, Reach{Connected: 1, OnlyGossip: b}), Fail, "x:1: b"},
		"a firewall for all":  {Port("x:1", nil, Reach{Unreachable: b}), Fail, "no node"},
		"a node that is down": {Port("x:1", nil, Reach{Connected: 1, Unreachable: b}), Warn, "muster why"},
		"gossip is blocked":   {Gossip(7846, Reach{Connected: 3, OnlyUplink: b}), Fail, "7846/udp"},
		"a node alone":        {Gossip(7846, Reach{Connected: 1, OnlyUplink: b}), Skip, "fewer"},
	} {
		f := test.got
		if f.Result != test.want || !strings.Contains(f.Message+f.Fix, test.says) || (f.Fix != "") != (f.Result == Warn || f.Result == Fail) {
			t.Errorf("%s: got %+v", name, f)
		}
	}
}
