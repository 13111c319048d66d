# A muster cluster of Docker containers, each of which boots systemd and cloud-init.
# Check it with "muster validate -f FILE". With "muster serve" running, "muster apply -f FILE" builds it.
apiVersion: muster/v1

# Nodes are named <name>-<role>-<index>.
name: demo
# domain: example.test

provider:
  docker:
    egress: false # true lets nodes reach beyond this machine

# muster makes a Docker network for each. The first carries gossip and SSH.
# Choose ranges that "ip route" does not show.
networks:
  - {name: ctlplane, cidr: 10.213.1.0/24}
  - {name: internal_api, cidr: 10.213.2.0/24}
# The network that gives openshift_ip in the inventory.
serviceNetwork: internal_api

# Any key of a role, for every role that does not set it.
defaults:
  image: muster-lab-node # "make demo-docker" builds it
  # sshUser: cloud-user
  # sshKeys: ["ssh-ed25519 AAAA... you@example.test"]

roles:
  # A bootstrap node applies its own Ignition config and serves those of the masters and workers.
  # Without one, and without ignition on a role, that role's nodes have no Ignition step.
  # Paths are relative to this file.
  # - name: bootstrap
  #   kind: bootstrap
  #   count: 1
  #   ignition: {file: bootstrap.ign}
  #   serve: {master: master.ign, worker: worker.ign}
  - name: master
    kind: master # bootstrap, master or worker; leave it out for a plain server
    count: 1
  - name: worker
    kind: worker
    count: 2 # change it and apply again to add or remove nodes
    # nodeGroup: node-config-compute
    # hostnameFormat: "%stackname%-worker-%index%"
