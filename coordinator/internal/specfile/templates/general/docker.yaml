# A muster cluster of Docker containers, each of which boots systemd and cloud-init.
# Check it with "muster validate -f FILE". With "muster serve" running, "muster apply -f FILE" builds it.
apiVersion: muster/v1

# Nodes are named <name>-<role>-<index>.
name: demo
# domain: example.test

provider:
  docker:
    egress: false # true lets nodes reach beyond this machine

# muster makes a Docker network for each of these. The first carries gossip and SSH.
# Choose ranges that "ip route" does not show.
networks:
  - {name: ctlplane, cidr: 10.213.1.0/24}

# Any key of a role, for every role that does not set it.
defaults:
  image: muster-lab-node # "make demo-docker" builds it
  # sshUser: cloud-user
  # sshKeys: ["ssh-ed25519 AAAA... you@example.test"]

# Ansible's inventory has a group for each role, label and zone.
inventory:
  style: plain

roles:
  - name: db
    count: 1
    # quorum: true # its nodes change one at a time, and never fall below a majority
  - name: web
    count: 2 # change it and apply again to add or remove nodes
    metadata: {tier: front} # a label, for "muster nodes -l" and the group label_tier_front
    # ports: [80] # open to the cluster alone
