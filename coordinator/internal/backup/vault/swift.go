package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/containers"
	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/objects"

	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

// SwiftScheme begins the place of a vault in Swift.
const SwiftScheme = "swift://"

type swift struct {
	session *session.Session
	// folder is empty, or ends in a slash.
	container, folder string
}

func newSwift(place, cloud string) (Vault, error) {
	container, folder, _ := strings.Cut(strings.TrimRight(place, "/"), "/")
	if container == "" {
		return nil, errors.New("name a container, as in " + SwiftScheme + "muster-backups")
	} else if cloud == "" && os.Getenv("OS_CLOUD")+os.Getenv("OS_AUTH_URL") == "" {
		return nil, errors.New("say which cloud has that Swift: pass --backup-cloud with an entry of clouds.yaml, or set OS_CLOUD")
	} else if folder != "" {
		folder += "/"
	}
	return swift{session.New(session.Config{Cloud: cloud, Pause: 500 * time.Millisecond}), container, folder}, nil
}

func (s swift) String() string { return SwiftScheme + path.Join(s.container, s.folder) }

// call tries again after a failure that may pass. Each of a vault's calls can be made twice.
func (s swift) call(ctx context.Context, op func(*gophercloud.ServiceClient) error) error {
	login, err := s.session.Connect(ctx)
	if err != nil {
		return err
	} else if len(login.Regions) != 1 {
		return fmt.Errorf("the cloud has several regions: set region_name in %s", login.Source)
	}
	conn := login.Regions[0]
	client, err := conn.Client(ctx, session.Swift)
	if err != nil {
		return err
	}
	return conn.Read(ctx, func() error { return op(client) })
}

func (s swift) Names(ctx context.Context) (names []string, err error) {
	err = s.call(ctx, func(client *gophercloud.ServiceClient) error {
		pages, err := objects.List(client, s.container, objects.ListOpts{Prefix: s.folder, Delimiter: "/"}).AllPages(ctx)
		if err == nil {
			names, err = objects.ExtractNames(pages)
		}
		return err
	})
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, s.folder)
	}
	return names, session.IgnoreGone(err)
}

// Put sends the contents' MD5, and Swift keeps them only if that matches.
func (s swift) Put(ctx context.Context, name string, contents []byte) error {
	return s.call(ctx, func(client *gophercloud.ServiceClient) error {
		put := func() error {
			options := objects.CreateOpts{Content: bytes.NewReader(contents), ContentType: "application/octet-stream"}
			return objects.Create(ctx, client, s.container, s.folder+name, options).Err
		}
		err := put()
		if session.Is(err, http.StatusNotFound) {
			err = containers.Create(ctx, client, s.container, nil).Err
			if err == nil {
				err = put()
			}
		}
		return err
	})
}

func (s swift) Get(ctx context.Context, name string) (body io.ReadCloser, err error) {
	err = s.call(ctx, func(client *gophercloud.ServiceClient) error {
		result := objects.Download(ctx, client, s.container, s.folder+name, nil)
		body = result.Body
		return result.Err
	})
	return body, err
}

func (s swift) Delete(ctx context.Context, name string) error {
	return session.IgnoreGone(s.call(ctx, func(client *gophercloud.ServiceClient) error {
		return objects.Delete(ctx, client, s.container, s.folder+name, nil).Err
	}))
}
