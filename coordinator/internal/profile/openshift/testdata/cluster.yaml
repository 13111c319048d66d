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
  - {name: Infra, kind: worker, count: 1, nodeGroup: node-config-infra, networks: [ctlplane], services: haproxy,
     inventory: {groups: fast, vars: {ansible_become: no, zone: edge}}}
  - {name: big-disk, kind: worker, count: 0}
  - {name: dns, count: 1}
hostnameMap: {demo-dns-0: "no"}
inventory:
  vars: {zone: core, release: "3.10", port: 8443, ratio: 0.5, quiet: yes, nothing: null}
  groupVars:
    OSEv3:
      url: "https://{{ zone }}:{{ port }}"
      awkward: "it's \"é\" # ; = \\n\n"
      looks_typed: ["True", "1", "[]", ""]
      providers: [{name: htpasswd, login: true, "on": {weights: [1, -2]}}]
