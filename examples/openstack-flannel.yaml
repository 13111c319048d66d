# Flannel: masters and workers get a second port, without port security, for the pods' traffic.
# docs/run-on-openstack.md explains the keys.
apiVersion: muster/v1
name: flannel
domain: example.test
coordinator:
  address: coordinator.example.test
provider:
  openstack:
    cloud: mycloud
    externalNetwork: public
    ingress: {ssh: [10.0.0.0/8]}
    flannel: {cidr: 10.128.0.0/14}
networks:
  - {name: nodes, cidr: 192.168.99.0/24, create: true}
defaults:
  image: centos-stream-9
  flavor: m1.medium
  keyName: ops
  sshUser: cloud-user
roles:
  - {name: master, kind: master, count: 1}
  - {name: store, count: 1, hostType: etcd}
  - {name: worker, kind: worker, count: 1}
