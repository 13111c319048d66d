//go:build bench

package main

import (
	"context"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/orchestration/v1/stacks"
)

// heatNode has the resources of openshift-ansible's server template. The stack is flat, which costs Heat less than nested ones.
const heatNode = `
  port_N:
    type: OS::Neutron::Port
    properties: {network: NETWORK}
  floating_N:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: POOL, port_id: {get_resource: port_N}}
  volume_N:
    type: OS::Cinder::Volume
    properties: {name: NAME, size: 1}
  server_N:
    type: OS::Nova::Server
    properties: {name: NAME, image: IMAGE, flavor: "FLAVOR", availability_zone: ZONE, user_data_format: RAW, networks: [{port: {get_resource: port_N}}]}
  attachment_N:
    type: OS::Cinder::VolumeAttachment
    properties: {volume_id: {get_resource: volume_N}, instance_uuid: {get_resource: server_N}}`

type heat struct {
	lab   *lab
	count int
	id    string
}

func startHeat(_ context.Context, l *lab, count int) (builder, error) {
	return &heat{lab: l, count: count}, nil
}

func (h *heat) build(ctx context.Context) error {
	l := h.lab
	template := "heat_template_version: 2016-10-14\nresources:" + l.forEachNode(heatNode, withHeat, h.count)
	stack, err := stacks.Create(ctx, l.heat, stacks.CreateOpts{Name: l.name, TemplateOpts: &stacks.Template{TE: stacks.TE{Bin: []byte(template)}}}).Extract()
	if err != nil {
		return err
	}
	h.id = stack.ID
	return h.await(ctx, "CREATE")
}

func (h *heat) await(ctx context.Context, action string) error {
	return await(ctx, func() (bool, error) {
		stack, err := stacks.Get(ctx, h.lab.heat, h.lab.name, h.id).Extract()
		if err != nil {
			return gone(err)
		}
		if stack.Status == action+"_FAILED" {
			return false, fmt.Errorf("the stack is %s: %s", stack.Status, stack.StatusReason)
		}
		return stack.Status == action+"_COMPLETE", nil
	})
}

func (h *heat) remove(ctx context.Context) error {
	if h.id == "" {
		return nil
	}
	if err := stacks.Delete(ctx, h.lab.heat, h.lab.name, h.id).Err; err != nil {
		return err
	}
	return h.await(ctx, "DELETE")
}
