# A cluster on an existing provider network: no router and no floating IPs, as each node's fixed address is its public one.
# docs/run-on-openstack.md explains the keys.
apiVersion: muster/v1
name: provider
domain: example.test
coordinator:
  address: coordinator.example.test
provider:
  openstack:
    cloud: mycloud
    ingress: {ssh: [10.0.0.0/8], api: [10.0.0.0/8]}
networks:
  - {name: nodes, cidr: 10.20.0.0/24, existing: datacentre, providerNetwork: true}
defaults:
  image: centos-stream-9
  flavor: m1.medium
  keyName: ops
  sshUser: cloud-user
  availabilityZone: [nova] # several zones spread a role over them
  configDrive: true # such networks often have no metadata service
roles:
  - name: master
    kind: master
    count: 1
    bootVolume: {size: 20}
  - name: worker
    kind: worker
    count: 1
    volume: {size: 15, zone: nova}
    nodeLabels: {region: primary, disk: ssd}
