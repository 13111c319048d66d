package daemon

import (
	"fmt"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

func databaseFile(t *testing.T, keys string) client.PlanRequest {
	spec, err := cluster.Parse("test", fmt.Appendf(nil, `
apiVersion: muster/v1
name: demo
coordinator: {address: 127.0.0.1}
provider: {openstack: {cloud: mycloud}}
networks: [{name: lab, cidr: 10.213.0.0/24}]
roles: [{name: db, hostnameFormat: "db%%index%%", image: blank, flavor: m1.tiny, packages: [p], %s}]`, keys))
	must(t, err)
	return client.PlanRequest{Bundle: &cluster.Bundle{Spec: *spec}}
}

const stillAdopted, ownedNow = "count: 0, adopted: [db0]", "count: 1"

// adoptedRig has adopted db0, a server that another tool has made.
func adoptedRig(t *testing.T) (r *rig, cloud *fakecloud.Cloud, port string) {
	hush(t)
	const address = "10.213.0.200"
	cloud = fakecloud.NewWith(t, fakecloud.Config{InMemory: true})
	all := cloud.Objects()
	id := cloud.Add("servers", fakecloud.Object{"name": "db0", "status": "ACTIVE", "metadata": map[string]any{},
		"flavor": fakecloud.Object{"id": all["flavors"][0]["id"]}, "image": fakecloud.Object{"id": all["images"][0]["id"]}})
	port = cloud.Add("ports", fakecloud.Object{"network_id": all["subnets"][0]["network_id"], "device_id": id, "port_security_enabled": true,
		"fixed_ips": []any{fakecloud.Object{"subnet_id": all["subnets"][0]["id"], "ip_address": address}}})
	r = rigOn(t, cloud, cloud)
	r.do(databaseFile(t, stillAdopted))
	config, err := r.Nodes.Invite("db0", false)
	must(t, err)
	r.cloud.ports["db0"], r.cloud.servers["db0"] = netip.MustParseAddr(address), &server{boot: config}
	r.run()
	return r, cloud, port
}

var takeOverRequest = client.PlanRequest{TakeOver: []client.TakeOver{{Node: "db0"}}}

func TestARestoreKnowsWhetherAServerIsStillTheOneThatWasTakenOver(t *testing.T) {
	for _, replaced := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r, _, _ := adoptedRig(t)
			r.refuses(takeOverRequest, "run muster upgrade")
			reportBoots(r)
			backup := r.backUp()
			r.do(takeOverRequest)
			if failure := r.status().Work.Error; failure != "" {
				t.Fatal(failure)
			}
			if replaced {
				r.do(replace("db0"))
				r.run()
			}

			r.restoreFrom(backup)
			r.refuses(databaseFile(t, stillAdopted), "has been taken over")
			r.do(databaseFile(t, ownedNow))
			n, _, err := r.node("db0")
			must(t, err)
			if hasSteps := len(n.Latest.Shared().Prepare.Packages) > 0; n.Adopted || n.TakenOver == replaced || hasSteps != replaced {
				t.Errorf("with replaced = %t the node is %+v, and has the role's steps: %t", replaced, n.Takeover, hasSteps)
			}
		})
	}
}

func TestARestoreInTheMiddleOfATakeoverCostsNoPort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, cloud, port := adoptedRig(t)
		reportBoots(r)
		backup := r.backUp()
		r.do(takeOverRequest)
		cloud.Set(cloud.Objects("servers")["servers"][0]["id"].(string), "metadata", map[string]any{}) // its mark comes last

		r.restoreFrom(backup)
		r.do(databaseFile(t, stillAdopted))
		if !hasID(cloud.Objects("ports")["ports"], port) {
			t.Error("the adopted server has lost its port")
		}
	})
}
