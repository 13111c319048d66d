# Kuryr: pods are Neutron ports on each node's trunk, and the API has a load balancer on the first service address.
# docs/run-on-openstack.md explains the keys.
apiVersion: muster/v1
name: kuryr
domain: example.test
coordinator:
  address: coordinator.example.test
provider:
  openstack:
    cloud: mycloud
    externalNetwork: public
    ingress: {ssh: [10.0.0.0/8]}
    kuryr:
      podCIDR: 10.11.0.0/16
      serviceCIDR: 172.30.0.0/16
      subports: 2
networks:
  - {name: nodes, cidr: 192.168.99.0/24, create: true}
defaults:
  image: centos-stream-9
  flavor: m1.medium
  keyName: ops
  sshUser: cloud-user
roles:
  - {name: master, kind: master, count: 1}
  - {name: worker, kind: worker, count: 1}
