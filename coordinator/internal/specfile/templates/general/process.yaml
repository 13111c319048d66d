# A muster cluster of processes on this machine. It needs no cloud, no Docker and no root.
# Check it with "muster validate -f FILE". With "muster serve" running, "muster apply -f FILE" builds it.
apiVersion: muster/v1

# Nodes are named <name>-<role>-<index>.
name: demo
# domain: example.test

provider:
  process: {}

# The first network carries gossip. Each range lies within 127.0.0.0/8, and its first address is the coordinator's.
networks:
  - {name: ctlplane, cidr: 127.10.1.0/24}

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
