package session

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"

	"github.com/muster/muster/internal/text"
)

// quotedValue matches where a YAML error quotes the file, which may be quoting a password.
var quotedValue = regexp.MustCompile("(?s) ?[`'].*[`']")

type credentials struct {
	// source says where they came from, for messages.
	source   string
	auth     gophercloud.AuthOptions
	endpoint gophercloud.EndpointOpts
	tls      *tls.Config
}

// digest tells one set of credentials from another.
func (c credentials) digest() [sha256.Size]byte {
	auth := c.auth
	auth.Scope = nil
	all := fmt.Appendf(nil, "%#v %#v %#v %t", auth, c.auth.Scope, c.endpoint, c.tls.InsecureSkipVerify)
	for _, client := range c.tls.Certificates {
		all = fmt.Appendf(all, " %x", client.Certificate)
	}
	return sha256.Sum256(all)
}

func (c Config) read() (credentials, error) {
	name := cmp.Or(c.Cloud, os.Getenv("OS_CLOUD"))
	found := credentials{source: fmt.Sprintf("the entry %q of clouds.yaml", name)}
	options := []clouds.ParseOption{clouds.WithCloudName(name)}
	if file := cmp.Or(c.File, os.Getenv("OS_CLIENT_CONFIG_FILE")); name != "" && file != "" {
		// Only a location given this way has its secure.yaml read too.
		options = append(options, clouds.WithLocations(file))
		found.source = fmt.Sprintf("the entry %q of %s", name, file)
	}
	if name == "" {
		if os.Getenv("OS_AUTH_URL") == "" {
			return found, errors.New("cannot find OpenStack credentials: set provider.openstack.cloud, or start the daemon with OS_CLOUD or an openrc file's variables")
		}
		entry, err := json.Marshal(clouds.Clouds{Clouds: map[string]clouds.Cloud{"env": environment()}})
		if err != nil {
			return found, err
		}
		options = []clouds.ParseOption{clouds.WithCloudName("env"), clouds.WithCloudsYAML(bytes.NewReader(entry))}
		found.source = "the daemon's OS_* variables"
	}
	if c.Region != "" {
		options = append(options, clouds.WithRegion(c.Region))
	}
	if c.Interface != "" {
		options = append(options, clouds.WithEndpointType(c.Interface))
	}
	if err := found.parse(options); err != nil {
		reason := err.Error()
		if strings.Contains(reason, "yaml: ") {
			reason = quotedValue.ReplaceAllString(reason, "")
		}
		return found, fmt.Errorf("cannot read %s: %s", found.source, text.Line(reason, maxMessage))
	}
	found.tidy()
	return found, nil
}

func (c *credentials) parse(options []clouds.ParseOption) (err error) {
	defer func() {
		// gophercloud follows a nil pointer when the entry has no auth section.
		switch cause := recover(); cause.(type) {
		case nil:
		case runtime.Error:
			err = errors.New("it has no auth section")
		default:
			panic(cause)
		}
	}()
	if c.auth, c.endpoint, c.tls, err = clouds.Parse(options...); err == nil && c.auth.IdentityEndpoint == "" {
		return errors.New("it has no auth.auth_url")
	}
	return err
}

// tidy accepts what the openstack command does, and gophercloud or Keystone would refuse.
func (c *credentials) tidy() {
	auth := &c.auth
	if auth.DomainID != "" {
		auth.DomainName = ""
	}
	if auth.UserID != "" {
		auth.Username = ""
	}
	if scope := auth.Scope; scope != nil && scope.ProjectName != "" {
		if scope.DomainID == "" && scope.DomainName == "" {
			scope.DomainID, scope.DomainName = auth.DomainID, auth.DomainName
		} else if scope.DomainID != "" {
			scope.DomainName = ""
		}
	}
	if auth.UserID != "" {
		auth.DomainID, auth.DomainName = "", ""
	}
	if auth.ApplicationCredentialSecret != "" {
		// An application credential brings its own scope.
		auth.Scope, auth.TenantID, auth.TenantName, auth.Password = &gophercloud.AuthScope{}, "", "", ""
	} else if auth.Password == "" && auth.TokenID == "" {
		auth.Password = os.Getenv("OS_PASSWORD")
	}
}

// environment reads an openrc file's variables. gophercloud's own reader misses OS_USER_DOMAIN_NAME and its kin.
func environment() clouds.Cloud {
	insecure, _ := strconv.ParseBool(os.Getenv("OS_INSECURE")) // anything else means that TLS is verified
	return clouds.Cloud{
		Verify:       new(!insecure),
		EndpointType: os.Getenv("OS_ENDPOINT_TYPE"),
		AuthInfo: &clouds.AuthInfo{
			AuthURL:                     os.Getenv("OS_AUTH_URL"),
			Token:                       os.Getenv("OS_TOKEN"),
			Username:                    os.Getenv("OS_USERNAME"),
			UserID:                      os.Getenv("OS_USER_ID"),
			Password:                    os.Getenv("OS_PASSWORD"),
			ApplicationCredentialID:     os.Getenv("OS_APPLICATION_CREDENTIAL_ID"),
			ApplicationCredentialName:   os.Getenv("OS_APPLICATION_CREDENTIAL_NAME"),
			ApplicationCredentialSecret: os.Getenv("OS_APPLICATION_CREDENTIAL_SECRET"),
			ProjectName:                 cmp.Or(os.Getenv("OS_PROJECT_NAME"), os.Getenv("OS_TENANT_NAME")),
			ProjectID:                   cmp.Or(os.Getenv("OS_PROJECT_ID"), os.Getenv("OS_TENANT_ID")),
			UserDomainName:              os.Getenv("OS_USER_DOMAIN_NAME"),
			UserDomainID:                os.Getenv("OS_USER_DOMAIN_ID"),
			ProjectDomainName:           os.Getenv("OS_PROJECT_DOMAIN_NAME"),
			ProjectDomainID:             os.Getenv("OS_PROJECT_DOMAIN_ID"),
			DomainName:                  os.Getenv("OS_DOMAIN_NAME"),
			DomainID:                    os.Getenv("OS_DOMAIN_ID"),
		},
	}
}
