provider:
  docker:
    nested: true # the nodes run containers of their own
    egress: false # true lets nodes reach beyond this machine, as they must to download packages and images

# Choose a range that "ip route" does not show, and an address in it for the API.
networks:
  - {name: ctlplane, cidr: 10.213.1.0/24}
virtualIPs:
  api: {roles: [control], address: 10.213.1.250}

# Any key of a role, for every role that does not set it.
defaults:
  image: muster-lab-kubernetes # "make image-kubernetes" builds it, with the packages and images
