package session

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

type credentials struct {
	// source says where they came from, for messages.
	source string
	auth   gophercloud.AuthOptions
	// regions has the one that was chosen, else those that the entry lists, else none.
	regions []string
	routes  map[Service]route
	tls     *tls.Config
}

// digest tells one set of credentials from another.
func (c credentials) digest() [sha256.Size]byte {
	auth := c.auth
	auth.Scope = nil
	all := fmt.Appendf(nil, "%#v %#v %q %#v %t", auth, c.auth.Scope, c.regions, c.routes, c.tls.InsecureSkipVerify)
	for _, client := range c.tls.Certificates {
		all = fmt.Appendf(all, " %x", client.Certificate)
	}
	return sha256.Sum256(all)
}

func (c Config) read() (credentials, error) {
	var e *entry
	var err error
	found := credentials{source: "the daemon's environment"}
	if name := cmp.Or(c.Cloud, os.Getenv("OS_CLOUD")); name == "" {
		e, err = environmentEntry()
	} else {
		var path string
		e, path, err = namedEntry(name, cmp.Or(c.File, os.Getenv("OS_CLIENT_CONFIG_FILE")))
		found.source = fmt.Sprintf("the entry %q of %s", name, cmp.Or(path, "clouds.yaml"))
	}
	if err == nil {
		err = found.fill(e, c)
	}
	if err != nil {
		return found, fmt.Errorf("cannot take OpenStack credentials from %s: %w", found.source, err)
	}
	return found, nil
}

func (c *credentials) fill(e *entry, config Config) (err error) {
	c.regions, err = e.chooseRegion(cmp.Or(config.Region, os.Getenv("OS_REGION_NAME")))
	if err != nil {
		return err
	}
	c.auth, err = authOptions(e)
	if err != nil {
		return err
	}
	c.routes, err = routesOf(e, cmp.Or(config.Interface, os.Getenv("OS_INTERFACE")))
	if err != nil {
		return err
	}
	c.tls, err = tlsConfig(e)
	return err
}

// authOptions has one secret, and only the keys that go with it: gophercloud and Keystone refuse any others.
func authOptions(e *entry) (gophercloud.AuthOptions, error) {
	address, err := e.address("auth_url")
	if err != nil {
		return gophercloud.AuthOptions{}, err
	}
	if address == "" {
		return gophercloud.AuthOptions{}, errors.New("it has no auth.auth_url: add Keystone's address")
	}
	key, secret, err := secretOf(e)
	if err != nil {
		return gophercloud.AuthOptions{}, err
	}
	auth := gophercloud.AuthOptions{IdentityEndpoint: address, Scope: scopeOf(e)}
	switch key {
	case "token":
		auth.TokenID = secret
		return auth, nil
	case "password":
		auth.Password = secret
	default:
		// An application credential brings its own scope.
		auth.Scope, auth.ApplicationCredentialSecret = &gophercloud.AuthScope{}, secret
		auth.ApplicationCredentialID = e.get("application_credential_id")
		auth.ApplicationCredentialName = e.get("application_credential_name")
		if auth.ApplicationCredentialID != "" {
			return auth, nil
		}
		if auth.ApplicationCredentialName == "" {
			return auth, errors.New("it has an application credential's secret alone: add auth.application_credential_id")
		}
	}
	auth.UserID = e.get("user_id")
	if auth.UserID != "" {
		return auth, nil
	}
	auth.Username = e.get("username", "user_name")
	if auth.Username == "" {
		return auth, errors.New("it names no user: add auth.username or auth.user_id")
	}
	auth.DomainID, auth.DomainName = domainOf(e, "user_domain", "domain", "default_domain")
	return auth, nil
}

// secretOf picks the secret that auth_type calls for. One that the entry lacks may come from the environment.
func secretOf(e *entry) (key, secret string, err error) {
	kind := e.get("auth_type", "auth_plugin")
	keys, err := secretsFor(kind)
	if err != nil {
		return "", "", err
	}
	for _, key := range keys {
		if key == "password" && e.get("identity_provider") != "" {
			return "", "", unsupported("an identity_provider")
		}
		if secret := e.get(key, "auth_"+key); secret != "" {
			return key, secret, nil
		}
	}
	key = keys[0]
	if len(keys) > 1 && e.get("application_credential_id", "application_credential_name") == "" {
		key = "password"
	}
	variable := "OS_" + strings.ToUpper(key)
	if os.Getenv(variable) == "" {
		return "", "", fmt.Errorf("it has no %s: put it in the entry or in secure.yaml, or set %s; %s", key, variable, whoseEnvironment)
	}
	// The variable may be left from an openrc file for another way of signing in.
	if _, err := secretsFor(os.Getenv("OS_AUTH_TYPE")); err != nil {
		return "", "", err
	}
	return key, os.Getenv(variable), nil
}

// secretsFor returns the keys in which an auth_type may have its secret, in order.
func secretsFor(kind string) ([]string, error) {
	switch strings.ToLower(kind) {
	case "", "password", "v3password":
		return []string{"application_credential_secret", "password", "token"}, nil
	case "token", "v3token":
		return []string{"token"}, nil
	case "v3applicationcredential":
		return []string{"application_credential_secret"}, nil
	}
	return nil, unsupported(fmt.Sprintf("the auth_type %q", kind))
}

// unsupported stops a sign-in before it starts: the password of a federated user is not Keystone's to see.
func unsupported(method string) error {
	return fmt.Errorf("muster cannot sign in with %s, and has sent nothing: make an application credential "+
		"(openstack application credential create muster), and use it with auth_type v3applicationcredential", method)
}

func scopeOf(e *entry) *gophercloud.AuthScope {
	scope := &gophercloud.AuthScope{}
	trust, id, name := e.get("trust_id"), e.get("project_id", "tenant_id"), e.get("project_name", "tenant_name")
	switch {
	case trust != "":
		scope.TrustID = trust
	case id != "":
		scope.ProjectID = id
	case name != "":
		scope.ProjectName = name
		scope.DomainID, scope.DomainName = domainOf(e, "project_domain", "domain", "default_domain", "user_domain")
	}
	return scope
}

// domainOf returns the id or the name under the first of the stems that has either, and else Keystone's default domain.
func domainOf(e *entry, stems ...string) (id, name string) {
	for _, stem := range stems {
		id = e.get(stem + "_id")
		if stem == "default_domain" {
			id = cmp.Or(id, e.get(stem)) // with no suffix, it is an id
		}
		if id != "" {
			return id, ""
		}
		if name := e.get(stem + "_name"); name != "" {
			return "", name
		}
	}
	return "default", ""
}
