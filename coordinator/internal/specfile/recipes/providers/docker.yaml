provider:
  docker:
    egress: false # true lets nodes reach beyond this machine, as they must if the image lacks the packages

# Choose a range that "ip route" does not show.
networks:
  - {name: ctlplane, cidr: 10.213.1.0/24}

# Any key of a role, for every role that does not set it.
defaults:
  image: muster-lab-node # "make image-node" builds it, with the packages
