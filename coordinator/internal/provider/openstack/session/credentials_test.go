package session

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// describe gives what would be sent, and where, leaving out what is empty or the default.
func describe(c credentials) string {
	a, scope := c.auth, c.auth.Scope
	var words []string
	for _, pair := range [][2]string{
		{"url", a.IdentityEndpoint}, {"user", a.Username}, {"userID", a.UserID}, {"password", a.Password}, {"token", a.TokenID},
		{"credential", a.ApplicationCredentialID + a.ApplicationCredentialName}, {"secret", a.ApplicationCredentialSecret},
		{"domain", a.DomainName}, {"domainID", a.DomainID}, {"project", scope.ProjectName}, {"projectID", scope.ProjectID},
		{"in", scope.DomainName}, {"inID", scope.DomainID}, {"regions", strings.Join(c.regions, ",")},
		{"nova", c.routes[Nova].override}, {"cinder", c.routes[Cinder].override},
		{"novaOn", string(c.routes[Nova].availability)}, {"insecure", fmt.Sprint(c.tls.InsecureSkipVerify)},
	} {
		if pair[1] != "" && pair[1] != "public" && pair[1] != "false" {
			words = append(words, pair[0]+"="+pair[1])
		}
	}
	return strings.Join(words, " ")
}

func TestReadingCredentials(t *testing.T) {
	const (
		byID = "auth: {auth_url: U, user_id: u, password: p, project_id: i}"
		sent = "url=U userID=u password=p projectID=i"
		name = "auth: {auth_url: U, username: u, password: p, project_name: n"
	)
	site := func(keys string) string { return "clouds: {site: {" + keys + "}}" }
	type files = map[string]string
	for title, test := range map[string]struct {
		entry         string
		files         files
		env           string
		region        string
		want, refusal string
	}{
		"one of regions":       {entry: "regions: [west], " + byID, want: sent + " regions=west"},
		"several regions":      {entry: "regions: [east, west], " + byID, want: sent + " regions=east,west"},
		"region_name picks":    {entry: "regions: [east, west], region_name: west, " + byID, want: sent + " regions=west"},
		"the variable wins":    {entry: "regions: [west], " + byID, env: "OS_REGION_NAME=east", want: sent + " regions=east"},
		"the file wins":        {entry: byID, env: "OS_REGION_NAME=east", region: "west", want: sent + " regions=west"},
		"regions disagree":     {entry: "regions: [west], region_name: east, " + byID, refusal: "not among its regions"},
		"a service's region":   {entry: "region_name: a, network_region_name: b, " + byID, refusal: "gives Neutron a region of its own"},
		"a region's values":    {entry: "regions: [{name: a, values: {auth: {project_id: j}}}], " + byID, want: "url=U userID=u password=p projectID=j regions=a"},
		"a region in the URL":  {entry: "profile: otc, user_id: u, token: t", region: "r", want: "url=https://iam.r.otc.t-systems.com/v3 token=t regions=r"},
		"no region for it":     {entry: "profile: otc, token: t", refusal: "auth_url depends on the region"},
		"unknown profile":      {entry: "profile: other, " + byID, want: sent},
		"it was needed":        {entry: "profile: other, token: t", refusal: `its profile "other" gives no auth_url`},
		"overrides":            {entry: "compute_endpoint_override: 'http://n', volumev3_endpoint_override: 'http://c/v3/x', " + byID, want: sent + " nova=http://n/v2.1/ cinder=http://c/v3/x/"},
		"override is no URL":   {entry: "compute_endpoint_override: nova, " + byID, refusal: "compute_endpoint_override is no URL"},
		"endpoint_type":        {entry: "endpoint_type: internalURL, " + byID, want: sent + " novaOn=internal"},
		"service's interface":  {entry: "interface: admin, compute_interface: internal, " + byID, want: sent + " novaOn=internal"},
		"unknown interface":    {entry: "interface: inner, " + byID, refusal: `no interface "inner"`},
		"insecure":             {entry: "insecure: true, " + byID, want: sent + " insecure=true"},
		"verify":               {entry: "verify: False, " + byID, want: sent + " insecure=true"},
		"dashes":               {entry: "region-name: r, auth: {auth-url: U, user-id: u, password: p, tenant-id: i}", want: sent + " regions=r"},
		"no domain":            {entry: name + "}", want: "url=U user=u password=p domainID=default project=n inID=default"},
		"default_domain":       {entry: "default_domain: d, " + name + ", user_domain_name: U}", want: "url=U user=u password=p domain=U project=n inID=d"},
		"domain_name":          {entry: name + ", domain_name: D}", want: "url=U user=u password=p domain=D project=n in=D"},
		"the user's domain":    {entry: name + ", user_domain_name: D}", want: "url=U user=u password=p domain=D project=n in=D"},
		"auth_type picks":      {entry: "auth_type: v3token, token: t, " + byID, want: "url=U token=t projectID=i"},
		"credential by name":   {entry: "application_credential_name: c, application_credential_secret: s, " + byID, want: "url=U userID=u credential=c secret=s"},
		"secret in a variable": {entry: "auth_url: U, application_credential_id: c", env: "OS_APPLICATION_CREDENTIAL_SECRET=s", want: "url=U credential=c secret=s"},
		"no secret":            {entry: "auth_url: U, user_id: u", refusal: "set OS_PASSWORD; only the environment that muster serve"},
		"another's variables":  {entry: byID, env: "OS_USER_ID=x OS_PASSWORD=x OS_PROJECT_ID=x", want: sent},
		"digits":               {entry: "auth: {auth_url: U, user_id: 1e3, password: 0123, project_id: no}", want: "url=U userID=1e3 password=0123 projectID=no"},
		"braces in a secret":   {entry: "auth: {auth_url: U, password: {hunter2}}", refusal: "password must be text"},
		"SAML":                 {entry: "auth_type: v3samlpassword, " + byID, refusal: "has sent nothing"},
		"auth_plugin":          {entry: "auth_plugin: v3oidcpassword, " + byID, refusal: "has sent nothing"},
		"identity_provider":    {entry: "identity_provider: corp, " + byID, refusal: "has sent nothing"},
		"a federated openrc":   {env: "OS_AUTH_URL=U OS_AUTH_TYPE=v3oidcpassword OS_USER_ID=u OS_PASSWORD=hunter2", refusal: "has sent nothing"},
		"its password alone":   {entry: "auth_url: U, user_id: u", env: "OS_AUTH_TYPE=v3oidcpassword OS_PASSWORD=hunter2", refusal: "has sent nothing"},
		"openrc":               {env: "OS_AUTH_URL=U OS_USER_ID=u OS_PASSWORD=p OS_TENANT_ID=i OS_VERIFY=false", want: sent},
		"saved on Windows":     {env: "OS_CLOUD=site", files: files{"clouds.yml": "\uFEFFclouds:\r\n  site:\r\n    " + byID + "\r\n"}, want: sent},
		"secure.yaml elsewhere": {entry: "auth: {auth_url: U, user_id: u, password: old, project_id: i}",
			files: files{".config/openstack/secure.yaml": site("auth: {password: p}")}, want: sent},
		"clouds-public.yaml": {entry: "profile: corp, region_name: b, auth: {user_id: u, password: p, project_id: i}",
			files: files{"clouds-public.yaml": "public-clouds: {corp: {regions: [a], auth: {auth_url: U, project_id: x}}}"}, want: sent + " regions=b"},
		"broken secure.yaml": {entry: byID, files: files{"secure.yaml": "clouds:\n  site:\n    auth: {password: *hunter2}"}, refusal: "secure.yaml:3: "},
	} {
		t.Run(title, func(t *testing.T) {
			home := t.TempDir()
			t.Chdir(home)
			for _, variable := range os.Environ() {
				if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") || name == "XDG_CONFIG_HOME" {
					t.Setenv(name, "")
				}
			}
			t.Setenv("HOME", home)
			for variable := range strings.FieldsSeq(test.env) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			config := Config{Region: test.region}
			if test.entry != "" {
				config.Cloud = "site"
				write(t, "clouds.yaml", site(test.entry))
			}
			for path, content := range test.files {
				write(t, path, content)
			}
			found, err := config.read()
			switch {
			case test.refusal == "" && err != nil:
				t.Fatal(err)
			case test.refusal == "":
				if got := describe(found); got != test.want {
					t.Errorf("got  %s\nwant %s", got, test.want)
				}
			case err == nil || !strings.Contains(err.Error(), test.refusal) || strings.Contains(err.Error(), "hunter2"):
				t.Errorf("error = %v, want %q and no secret", err, test.refusal)
			}
		})
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
