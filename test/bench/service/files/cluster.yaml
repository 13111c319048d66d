# The benchmark fills in what is between double square brackets. Without .Service, these are the bare nodes that both tools start from.
apiVersion: muster/v1
name: service
provider: {docker: {labels: {muster.test: "1"}}}
networks: [{name: ctlplane, cidr: 10.213.56.0/24}]
inventory: {style: plain}
defaults:
  image: muster-lab-node
  sshUser: ops
  sshKeys: ["[[ .Key ]]"]
  # The playbook too changes all of a role's nodes at once, and goes on as soon as they are healthy.
  rollout: {maxUnavailable: 100%, minReady: 1ms}
roles:
  - name: etcd
    count: 3
    ports: [2379, 2380]
    # [[ if .Service ]]
    files:
      - path: /etc/etcd.env
        template: |
          ETCD_NAME={{ .Node.Name }}
          ETCD_DATA_DIR=/var/lib/etcd/data
          ETCD_LISTEN_PEER_URLS=http://{{ .Node.Address }}:2380
          ETCD_INITIAL_ADVERTISE_PEER_URLS=http://{{ .Node.Address }}:2380
          ETCD_LISTEN_CLIENT_URLS=http://0.0.0.0:2379
          ETCD_ADVERTISE_CLIENT_URLS=http://{{ .Node.Address }}:2379
          ETCD_INITIAL_CLUSTER={{ range $i, $n := .Roles.etcd }}{{ if $i }},{{ end }}{{ $n.Name }}=http://{{ $n.Address }}:2380{{ end }}
          ETCD_INITIAL_CLUSTER_TOKEN={{ secret "token" }}
          ETCD_HEARTBEAT_INTERVAL=[[ .Heartbeat ]]
          ETCD_ELECTION_TIMEOUT=[[ .Election ]]
    units: [{name: bench-etcd.service, file: bench-etcd.service}]
    health: {http: "http://127.0.0.1:2379/health"}
    # [[ end ]]
  - name: web
    count: 2
    ports: [8080]
    # [[ if .Service ]]
    after: [etcd]
    files:
      - path: /etc/web.env
        template: |
          NAME={{ .Node.Name }}
          ETCD_URLS={{ range .Roles.etcd }} http://{{ .Address }}:2379/health{{ end }}
    units: [{name: bench-web.service, file: bench-web.service}]
    health: {http: "http://127.0.0.1:8080/"}
secrets:
  token: {generate: 16}
# [[ end ]]
