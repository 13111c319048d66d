# Fill in each CHANGE-ME, and replace each value marked CHANGE with your cloud's.
coordinator:
  # Where servers reach the machine that runs "muster serve": host or host:port. The port is 7847 unless given.
  address: coordinator.example.test # CHANGE

provider:
  openstack:
    # An entry of the daemon's clouds.yaml. Without this key, the daemon's OS_* variables apply.
    cloud: mycloud # CHANGE
    # Gives the network a router, and each server a floating IP.
    externalNetwork: public # CHANGE
    # Who may connect from outside, as ranges such as 198.51.100.0/24. Every other port is open to the cluster alone.
    ingress:
      ssh: [CHANGE-ME] # SSH and ping

networks:
  - name: ctlplane
    cidr: 192.168.99.0/24
    create: true # or, for a network that is there already, existing: ITS-NAME

# Any key of a role, for every role that does not set it.
defaults:
  image: debian-12 # CHANGE; Debian 12 or 13, with cloud-init and a way to its apt sources
  flavor: m1.medium # CHANGE
  sshUser: debian
  sshKeys: [CHANGE-ME] # the line in a .pub file, in quotes
