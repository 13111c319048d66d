package openstack_test

import (
	"testing"
	"time"

	openshiftcloud "github.com/muster/muster/coordinator/internal/profile/openshift/cloud"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/internal/cluster"
)

func TestClockIsTheCloudsOwn(t *testing.T) {
	t.Parallel()
	cloud := fakecloud.New(t)
	cloud.Intercept(func(fakecloud.Call) fakecloud.Fault { return fakecloud.Fault{Date: "Sat, 03 Feb 2001 04:05:06 GMT"} })
	got, err := openstack.NewWith(cluster.OpenStack{Cloud: fakecloud.Entry}, openshiftcloud.Design, hasty(t, cloud)).(provider.Clocked).Clock(t.Context())
	if want := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC); err != nil || !got.Equal(want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
