# The smallest cluster: two workers, as processes on this machine. It needs no cloud, no Docker and no root.
apiVersion: muster/v1
name: minimal
provider:
  process: {}
networks:
  - {name: ctlplane, cidr: 127.10.1.0/24}
roles:
  - {name: worker, kind: worker, count: 2}
