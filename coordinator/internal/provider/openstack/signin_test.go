package openstack_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	openshiftcloud "github.com/muster/muster/coordinator/internal/profile/openshift/cloud"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

const signIns = "POST /identity/v3/auth/tokens"

func rewrite(t *testing.T, path, from, to string) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(string(content), from, to, 1)), 0o600))
}

func TestCredentialForms(t *testing.T) {
	const (
		user     = "auth_url: URL, username: member, project_name: demo, user_domain_name: Default"
		password = user + ", password: " + fakecloud.Password
		region   = "region_name: RegionOne, "
		named    = "cloud: mycloud"
	)
	openrc := map[string]string{
		"OS_AUTH_URL": "URL", "OS_USERNAME": "member", "OS_PASSWORD": fakecloud.Password, "OS_PROJECT_NAME": "demo",
		"OS_USER_DOMAIN_NAME": "Default", "OS_PROJECT_DOMAIN_ID": "default", "OS_REGION_NAME": "RegionOne",
	}
	for name, test := range map[string]struct {
		keys, entry, secure string
		env                 map[string]string
		want                string
	}{
		"secure.yaml": {keys: named, entry: region + "auth: {" + user + "}", secure: "auth: {password: " + fakecloud.Password + "}"},
		"OS_CLOUD":    {entry: region + "auth: {" + password + "}", env: map[string]string{"OS_CLOUD": "mycloud"}},
		"OS_PASSWORD": {keys: named, entry: region + "auth: {" + user + "}", env: map[string]string{"OS_PASSWORD": fakecloud.Password}},
		"openrc":      {env: openrc},
		"application credential": {keys: named, entry: region + fmt.Sprintf(
			"auth: {auth_url: URL, application_credential_id: %s, application_credential_secret: %s, project_name: demo}", fakecloud.CredentialID, fakecloud.CredentialSecret)},
		"region and interface": {keys: named + ", region: Inner, interface: internal", entry: region + "auth: {" + password + "}"},

		"regions":         {keys: named, entry: "regions: [RegionOne], auth: {" + password + "}"},
		"unknown profile": {keys: named, entry: region + "profile: ovh, auth: {" + password + "}"},
		"tenant_name":     {keys: named, entry: region + "auth: {" + strings.Replace(password, "project_", "tenant_", 1) + "}"},
		"default_domain":  {keys: named, entry: region + "default_domain: default, auth: {" + strings.Replace(password, "user_domain_name", "x", 1) + "}"},

		"no region":        {keys: named, entry: "auth: {" + password + "}", want: `cannot choose among the regions ["Elsewhere" "RegionOne"]`},
		"several regions":  {keys: named, entry: "regions: [RegionOne, b], auth: {" + password + "}", want: `among the regions ["RegionOne" "b"]`},
		"federated":        {keys: named, entry: region + "auth_type: v3oidcpassword, auth: {" + password + "}", want: "make an application credential"},
		"whose variables":  {want: "only the environment that muster serve was started with counts"},
		"nothing":          {want: "set provider.openstack.cloud"},
		"no such entry":    {keys: "cloud: other", entry: "auth: {" + password + "}", want: `under clouds the file has only ["mycloud"]`},
		"no auth":          {keys: named, entry: region, want: "has no auth.auth_url"},
		"secret misplaced": {keys: named, entry: "auth: fake-pass", want: "clouds.yaml:1: auth must hold a set of keys"},
		"wrong password":   {keys: named, entry: "auth: {" + password + "x}", want: "Keystone refused the credentials in the entry"},
		"no such region":   {keys: named + ", region: Mars", entry: "auth: {" + password + "}", want: `Nova is not in the cloud's catalog for region "Mars"`},
	} {
		t.Run(name, func(t *testing.T) {
			cloud, dir := fakecloud.New(t), t.TempDir()
			for _, variable := range os.Environ() {
				if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") {
					t.Setenv(name, "")
				}
			}
			for file, entry := range map[string]string{"clouds.yaml": test.entry, "secure.yaml": test.secure} {
				entry = strings.Replace(entry, "URL", `"`+cloud.AuthURL()+`"`, 1)
				must(t, os.WriteFile(filepath.Join(dir, file), []byte("clouds: {mycloud: {"+entry+"}}"), 0o600))
			}
			t.Setenv("OS_CLIENT_CONFIG_FILE", filepath.Join(dir, "clouds.yaml"))
			for name, value := range test.env {
				t.Setenv(name, strings.Replace(value, "URL", cloud.AuthURL(), 1))
			}
			spec := parse(t, strings.Replace(strings.Replace(oneNode, named, test.keys, 1), "{, ", "{", 1))
			_, err := openstack.New(*spec.Provider.OpenStack, openshiftcloud.Design).Survey(t.Context(), provider.Cluster{ID: "id", Spec: spec})
			if test.want == "" {
				must(t, err)
				return
			}
			wantError(t, err, test.want)
			if calls := cloud.Calls(); strings.Contains(err.Error(), "cannot take") && len(calls) > 0 {
				t.Errorf("credentials that could not be used led to %v", calls)
			}
			if strings.Contains(err.Error(), "fake-pa") || strings.Contains(err.Error(), "\n") {
				t.Errorf("error = %q, want one line with no secret", err)
			}
		})
	}
}

func TestTokenBesideAUsersKeys(t *testing.T) {
	t.Parallel()
	cloud := fakecloud.New(t)
	options := hasty(t, cloud)
	client, _ := signIn(t, options.CloudsFile, fakecloud.Entry)
	rewrite(t, options.CloudsFile, "password: "+fakecloud.Password, "token: "+client.Token())
	h := harness(t, options, oneNode)
	_, err := h.New().Survey(t.Context(), provider.Cluster{ID: "id", Spec: h.Spec})
	must(t, err)
}

func TestPrivateCA(t *testing.T) {
	t.Parallel()
	cloud := fakecloud.NewWith(t, fakecloud.Config{TLS: true})
	options := hasty(t, cloud)
	h := harness(t, options, oneNode)
	request := provider.Cluster{ID: "id", Spec: h.Spec}
	p := h.New()
	_, err := p.Survey(t.Context(), request)
	must(t, err)
	rewrite(t, options.CloudsFile, "cacert:", "#")
	_, err = p.Survey(t.Context(), request)
	wantError(t, err, "certificate", "set cacert")
}

func TestTokens(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	c := s.cluster(oneNode)
	cloud.Calls()
	expired := false
	cloud.Intercept(func(call fakecloud.Call) (fault fakecloud.Fault) {
		if call.String() == "POST /compute/v2.1/servers" && !expired {
			expired, fault.Status = true, 401
		}
		return fault
	})
	c.Apply(t)
	c.Settled(t)
	same(t, "sign-ins, with a token that expired in the run", 2, count(cloud.Calls(), signIns))

	cloud.SetPassword("rotated")
	for range 5 {
		_, err := c.TryPlan()
		wantError(t, err, "Keystone refused the credentials")
	}
	same(t, "sign-ins with a revoked password", 1, count(cloud.Calls(), signIns))

	rewrite(t, s.options.CloudsFile, fakecloud.Password, "rotated")
	c.Settled(t)
}
