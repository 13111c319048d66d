# Fill in each CHANGE-ME, and replace each value marked CHANGE with your cloud's.
coordinator:
  # Where servers reach the machine that runs muster: host or host:port. The port is 7847 unless given.
  address: coordinator.example.test # CHANGE

provider:
  openstack:
    cloud: mycloud # CHANGE; an entry of clouds.yaml
    externalNetwork: public # CHANGE; it gives the network a router, and the API and each server a floating IP
    ingress:
      ssh: &admins [CHANGE-ME] # who may use SSH and the API, as ranges such as 198.51.100.0/24
      ports: [{role: control, port: 6443, from: *admins}]

networks:
  - name: ctlplane
    cidr: 192.168.99.0/24
    create: true # or, for a network that is there already, existing: ITS-NAME

# Where the cloud has no Octavia, replace the next two lines with: virtualIPs: {api: {roles: [control], floatingIP: true}}
loadBalancers:
  api: {role: control, ports: [6443], floatingIP: true, from: *admins}

# Any key of a role, for every role that does not set it.
defaults:
  image: debian-13 # CHANGE; Debian, Ubuntu or of the RHEL family, with cloud-init and a way to the internet
  flavor: m1.medium # CHANGE; at least 2 cores and 4 GB
  sshUser: admin
  sshKeys: [CHANGE-ME] # the line in a .pub file, in quotes
