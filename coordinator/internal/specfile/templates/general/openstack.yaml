# A muster cluster of OpenStack servers. Fill in each CHANGE-ME, and replace each value marked CHANGE with your cloud's.
# Check it with "muster validate -f FILE". With "muster serve" running, "muster apply -f FILE" builds it.
apiVersion: muster/v1

# Nodes are named <name>-<role>-<index>.
name: demo
# domain: example.test

coordinator:
  # Where servers reach the machine that runs "muster serve": host or host:port. The port is 7847 unless given.
  address: coordinator.example.test # CHANGE

provider:
  openstack:
    # An entry of the daemon's clouds.yaml. Without this key, the daemon's OS_* variables apply.
    cloud: mycloud # CHANGE
    # Gives the network a router, and each server a floating IP.
    externalNetwork: public # CHANGE
    # Who may connect from outside, as ranges such as 198.51.100.0/24. Anywhere is 0.0.0.0/0.
    # Every other port is open to the cluster alone.
    ingress:
      ssh: [CHANGE-ME] # SSH and ping
      # ports: [{role: web, port: 80, from: [198.51.100.0/24]}]

# The first network carries gossip and SSH.
networks:
  - name: ctlplane
    cidr: 192.168.99.0/24
    create: true # or, for a network that is there already, existing: ITS-NAME

# Any key of a role, for every role that does not set it.
defaults:
  image: centos-stream-9 # CHANGE; it needs cloud-init and systemd
  flavor: m1.large # CHANGE
  sshUser: cloud-user
  sshKeys: [CHANGE-ME] # the line in a .pub file, in quotes
  # keyName: ops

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
