# An OpenShift cluster from the three files that openshift-install writes. Make them beside this file:
#
#   openshift-install create ignition-configs --dir .
#   muster apply -f cluster.yaml
#
# They hold the cluster's keys, so keep them out of version control.
# Once the masters are ready and bootstrapping is complete, set the bootstrap count to 0 and apply again.
#
# This file has not been run against a real OpenShift. Fit the repository and the packages to your release.
apiVersion: muster/v1
name: demo              # metadata.name in install-config.yaml
domain: example.test    # baseDomain in install-config.yaml
coordinator:
  address: 10.213.1.1   # where the servers reach the machine that runs "muster serve"
provider:
  openstack:
    cloud: mycloud
    ingress:
      ssh: [10.0.0.0/8]
      api: [10.0.0.0/8]
      # The routers run on the workers.
      ports: [{role: worker, port: 80, from: [10.0.0.0/8]}, {role: worker, port: 443, from: [10.0.0.0/8]}]
networks:
  - {name: ctlplane, cidr: 10.213.1.0/24}
# The port in master.ign and worker.ign, which the firewall must open. It was 49500 until February 2019.
endpoint: {port: 22623}
defaults:
  image: centos-stream-9   # it needs cloud-init and systemd; a CoreOS image will not do
  flavor: m1.xlarge
  keyName: ops
  sshUser: cloud-user
  # The configs expect what CoreOS has built in.
  repos:
    # Your mirror of CRI-O and the node's packages. Add gpgKey unless the image trusts its key.
    - {name: origin, url: "https://mirror.example.test/origin/$basearch"}
  packages: [podman, systemd-journal-remote]
  runtime: crio
  nodePackages: [origin-node, origin-clients, origin-hyperkube]
roles:
  # A whole config. Its own units start the machine config server, so the role has no "serve".
  - name: bootstrap
    kind: bootstrap
    count: 1
    ignition: {file: bootstrap.ign}
  # Pointers to that server. It answers only once the bootstrap node has pulled its images.
  - name: master
    kind: master
    count: 3
    ignition: {file: master.ign, timeout: 30m}
  # The bootstrap node refuses workers, so they wait for the masters' server.
  - name: worker
    kind: worker
    count: 2
    ports: [80, 443]
    ignition: {file: worker.ign, timeout: 60m}
