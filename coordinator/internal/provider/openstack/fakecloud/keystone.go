package fakecloud

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

func (c *Cloud) versions(service string) answer {
	id, _, _ := strings.Cut(roots[service], "/")
	version := Object{"id": id, "status": "CURRENT"}
	if service == "compute" {
		version["min_version"], version["version"] = "2.1", fmt.Sprintf("2.%d", c.config.NovaMinor)
		return ok(Object{"version": version})
	}
	return ok(Object{"versions": []Object{version}})
}

// AddRegion puts another cloud's services in this one's catalog, after its own, and has it accept this one's tokens.
func (c *Cloud) AddRegion(name string, other *Cloud) {
	c.locked(func() {
		if c.regions == nil {
			c.regions = map[string]*Cloud{}
		}
		c.regions[name] = other
	})
}

// ServiceURL returns the address that the catalog has for a type of service, such as compute.
func (c *Cloud) ServiceURL(service string) string {
	return c.url + "/" + service + catalogPaths[service]
}

var catalogPaths = map[string]string{"compute": "/v2.1", "network": "", "image": "/", "volumev3": "/v3/" + Project, "load-balancer": ""}

const unauthorized = "The request you have made requires authentication."

func isDefaultDomain(domain Object) bool {
	return domain.id() == "default" || domain.text("name") == "Default"
}

func (c *Cloud) signIn(auth Object) answer {
	identity := auth.child("identity")
	if credential := identity.child("application_credential"); credential != nil {
		require(credential.id() == CredentialID && credential.text("secret") == CredentialSecret, http.StatusUnauthorized, unauthorized)
		require(auth["scope"] == nil, http.StatusUnauthorized, "Application credentials cannot request a scope.")
		return c.issueToken()
	}
	if token := identity.child("token"); token != nil {
		require(c.tokens[token.id()], http.StatusNotFound, "Failed to validate token")
	} else {
		user := identity.child("password").child("user")
		known := user.text("name") == User && isDefaultDomain(user.child("domain"))
		require(known && user.text("password") == c.password, http.StatusUnauthorized, unauthorized)
	}
	project := auth.child("scope").child("project")
	named := project.text("name") == "demo" && isDefaultDomain(project.child("domain"))
	require(project.id() == Project || named, http.StatusUnauthorized, unauthorized)
	return c.issueToken()
}

func (c *Cloud) issueToken() answer {
	var catalog []Object
	for service := range catalogPaths {
		if c.lacks(service) {
			continue
		}
		endpoints := []Object{
			{"interface": "public", "region": "Elsewhere", "url": c.url + "/elsewhere/v9"},
			{"interface": "public", "region": Region, "url": c.ServiceURL(service)},
			{"interface": "internal", "region": "Inner", "url": c.ServiceURL(service)},
		}
		for _, name := range slices.Sorted(maps.Keys(c.regions)) {
			if other := c.regions[name]; !other.lacks(service) {
				endpoints = append(endpoints, Object{"interface": "public", "region": name, "url": other.ServiceURL(service)})
			}
		}
		catalog = append(catalog, Object{"type": service, "endpoints": endpoints})
	}
	token := c.newID()
	c.tokens[token] = true
	for _, other := range c.regions {
		other.locked(func() { other.tokens[token] = true })
	}
	body := Object{"project": Object{"id": Project}, "catalog": catalog, "expires_at": "2999-01-01T00:00:00.000000Z"}
	return answer{http.StatusCreated, Object{"token": body}, token}
}
