# A cluster on a network of its own, with a router, floating IPs, a load balancer and a data volume on each node.
# docs/run-on-openstack.md explains the keys.
apiVersion: muster/v1
name: tenant
environment: dev
domain: example.test
coordinator:
  address: coordinator.example.test # the nodes reach it through their router, on port 7847
provider:
  openstack:
    cloud: mycloud
    externalNetwork: public
    loadBalancer: {}
    ingress: # the API, and 80 and 443 on infra nodes, are open to anyone unless api and web narrow them
      ssh: [10.0.0.0/8]
      ports: [{role: infra, port: 8080, from: [10.0.0.0/8]}]
networks:
  - name: nodes
    cidr: 192.168.99.0/24
    create: true
    pool: {start: 192.168.99.20, end: 192.168.99.254}
    nameservers: [192.168.99.53]
metadata: {team: platform}
defaults:
  image: centos-stream-9
  flavor: m1.medium
  keyName: ops
  sshUser: cloud-user
  volume: {size: 15}
roles:
  - name: bootstrap
    kind: bootstrap
    count: 1
    volume: {size: 0}
    ignition: {url: "https://configs.example.test/bootstrap.ign"}
  - name: master
    kind: master
    count: 3
    serverGroup: {policy: soft-anti-affinity}
    fixedIPs:
      nodes: [192.168.99.10, 192.168.99.11, 192.168.99.12]
  - name: infra
    kind: worker
    count: 1
    nodeGroup: node-config-infra
    ports: [8080] # open to the cluster, and to what ingress names
  - name: worker
    kind: worker
    count: 1
    flavor: {ram: 6000, include: m1}
    floatingIP: false
    metadata: {team: apps}
