package fakecloud

import (
	"fmt"
	"net/http"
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

func (c *Cloud) signIn(auth Object) answer {
	const refused = "The request you have made requires authentication."
	identity := auth.child("identity")
	if credential := identity.child("application_credential"); credential != nil {
		require(credential.id() == CredentialID && credential.text("secret") == CredentialSecret, http.StatusUnauthorized, refused)
		require(auth["scope"] == nil, http.StatusUnauthorized, "Application credentials cannot request a scope.")
	} else {
		user, project := identity.child("password").child("user"), auth.child("scope").child("project")
		require(user.text("name") == User && user.text("password") == c.password && user["domain"] != nil, http.StatusUnauthorized, refused)
		require(project.id() == Project || (project.text("name") == "demo" && project["domain"] != nil), http.StatusUnauthorized, refused)
	}
	var catalog []Object
	for service, path := range map[string]string{"compute": "/v2.1", "network": "", "image": "/", "volumev3": "/v3/" + Project, "load-balancer": ""} {
		if c.lacks(service) {
			continue
		}
		address := c.url + "/" + service + path
		catalog = append(catalog, Object{"type": service, "endpoints": []Object{
			{"interface": "public", "region": "Elsewhere", "url": c.url + "/elsewhere/v9"},
			{"interface": "public", "region": Region, "url": address},
			{"interface": "internal", "region": "Inner", "url": address},
		}})
	}
	token := c.newID()
	c.tokens[token] = true
	return answer{http.StatusCreated, Object{"token": Object{"project": Object{"id": Project}, "catalog": catalog, "expires_at": "2999-01-01T00:00:00.000000Z"}}, token}
}
