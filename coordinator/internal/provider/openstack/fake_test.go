package openstack_test

import (
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

func hasty(t *testing.T, cloud *fakecloud.Cloud) openstack.Options {
	return openstack.Options{CloudsFile: cloud.WriteClouds(t.TempDir()), Poll: 100 * time.Microsecond, Pause: 50 * time.Microsecond}
}

func fakeSite(t *testing.T) (*fakecloud.Cloud, *site) {
	cloud := fakecloud.New(t)
	return cloud, newSite(t, hasty(t, cloud), fakecloud.Project)
}

func openFake(t *testing.T) *site {
	_, s := fakeSite(t)
	return s
}

func TestExamples(t *testing.T) {
	t.Parallel()
	testExamples(t, openFake)
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	testScenarios(t, openFake)
}
