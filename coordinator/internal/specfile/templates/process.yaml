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
  - {name: internal_api, cidr: 127.10.2.0/24}
# The network that gives openshift_ip in the inventory.
serviceNetwork: internal_api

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
