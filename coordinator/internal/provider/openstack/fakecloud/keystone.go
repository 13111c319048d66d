package fakecloud

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

type keystone struct {
	*project
	password string
	tokens   map[string]bool
	regions  map[string]*Cloud
}

func (k *keystone) versions(service string) answer {
	id, _, _ := strings.Cut(roots[service], "/")
	version := Object{"id": id, "status": "CURRENT"}
	if service == "compute" {
		version["min_version"], version["version"] = "2.1", fmt.Sprintf("2.%d", k.config.NovaMinor)
		return ok(Object{"version": version})
	}
	return ok(Object{"versions": []Object{version}})
}

// AddRegion puts another cloud's services in this one's catalog, after its own, and has it accept this one's tokens.
func (c *Cloud) AddRegion(name string, other *Cloud) {
	c.locked(func() { c.keystone.regions[name] = other })
}

// ServiceURL returns the address that the catalog has for a type of service, such as compute.
func (c *Cloud) ServiceURL(service string) string { return c.db.url + catalogPath(service) }

func catalogPath(service string) string { return "/" + service + catalogPaths[service] }

var catalogPaths = map[string]string{"compute": "/v2.1", "network": "", "image": "/", "volumev3": "/v3/" + Project, "load-balancer": ""}

const unauthorized = "The request you have made requires authentication."

func isDefaultDomain(domain Object) bool {
	return domain.id() == "default" || domain.text("name") == "Default"
}

func (k *keystone) signIn(auth Object) answer {
	identity := auth.child("identity")
	if credential := identity.child("application_credential"); credential != nil {
		require(credential.id() == CredentialID && credential.text("secret") == CredentialSecret, http.StatusUnauthorized, unauthorized)
		require(auth["scope"] == nil, http.StatusUnauthorized, "Application credentials cannot request a scope.")
		return k.issueToken()
	}
	if token := identity.child("token"); token != nil {
		require(k.tokens[token.id()], http.StatusNotFound, "Failed to validate token")
	} else {
		user := identity.child("password").child("user")
		known := user.text("name") == User && isDefaultDomain(user.child("domain"))
		require(known && user.text("password") == k.password, http.StatusUnauthorized, unauthorized)
	}
	scope := auth.child("scope").child("project")
	named := scope.text("name") == "demo" && isDefaultDomain(scope.child("domain"))
	require(scope.id() == Project || named, http.StatusUnauthorized, unauthorized)
	return k.issueToken()
}

func (k *keystone) issueToken() answer {
	var catalog []Object
	for service := range catalogPaths {
		if k.lacks(service) {
			continue
		}
		endpoints := []Object{
			{"interface": "public", "region": "Elsewhere", "url": k.url + "/elsewhere/v9"},
			{"interface": "public", "region": Region, "url": k.url + catalogPath(service)},
			{"interface": "internal", "region": "Inner", "url": k.url + catalogPath(service)},
		}
		for _, name := range slices.Sorted(maps.Keys(k.regions)) {
			if other := k.regions[name]; !other.db.lacks(service) {
				endpoints = append(endpoints, Object{"interface": "public", "region": name, "url": other.ServiceURL(service)})
			}
		}
		catalog = append(catalog, Object{"type": service, "endpoints": endpoints})
	}
	token := k.newID()
	k.tokens[token] = true
	for _, other := range k.regions {
		other.locked(func() { other.keystone.tokens[token] = true })
	}
	body := Object{"project": Object{"id": Project}, "catalog": catalog, "expires_at": "2999-01-01T00:00:00.000000Z"}
	return answer{http.StatusCreated, Object{"token": body}, token}
}
