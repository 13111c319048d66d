apiVersion: muster/v1
name: demo
provider: {process: {}}
networks:
  - {name: ctlplane, cidr: 127.10.1.0/24}
  - {name: internal_api, cidr: 127.10.2.0/24}
serviceNetwork: internal_api
roles:
  - {name: bootstrap, kind: bootstrap, count: 1, ignition: {file: bootstrap.ign}, networks: [ctlplane]}
  - {name: master, kind: master, count: 1, sshUser: ops}
  - {name: Worker, kind: worker, count: 3}
  - {name: Infra, kind: worker, count: 1, nodeGroup: node-config-infra, networks: [ctlplane]}
  - {name: big-disk, kind: worker, count: 0}
  - {name: dns, count: 1}
hostnameMap: {demo-dns-0: "no"}
