# A Kubernetes cluster, made by kubeadm. "muster up -f FILE" builds it, and "muster output kubeconfig" then prints an admin's way in.
# "muster scale", "replace" and "remove" change its nodes. Each is drained first, and its Node and etcd member go with it.
#
# NOT PROTECTED: the nodes reach every port of one another, and traffic between pods is neither encrypted nor held to network policies.
# Nothing backs up etcd. Certificates last a year; a new version or a new server renews them.
apiVersion: muster/v1

# Nodes are named <name>-<role>-<index>.
name: demo

roles:
  - &control
    name: control
    count: 3 # or 1, which cannot be replaced
    quorum: true # they change one at a time, and never fall below a majority
    packages: [keepalived] # only a virtual IP uses it
    ports: [{protocol: all, from: [cluster]}] # so that any pod network works
    kernel: {disableSwap: true, ipForward: true, overlay: true, selinuxBooleans: {keepalived_connect_any: true}}
    stepTimeout: 30m # which is also how long a disruption budget may hold up a drain

    # Installs what the image lacks. To upgrade, raise the version by at most one minor release, and apply.
    preConfig: |
      version=1.37.2
      kubernetes=https://pkgs.k8s.io/core:/stable:/v${version%.*}
      containerd=https://download.docker.com/linux
      . /etc/os-release
      if [ -e /etc/kubernetes/version ]; then
        running=$(. /etc/kubernetes/muster.sh && cluster_version)
        [[ $(($(cut -d . -f 2 <<<"$version") - $(cut -d . -f 2 <<<"$running"))) == [01] ]] ||
          { echo "the cluster has $running: set version to that minor release, or the next"; exit 1; }
      fi

      # Each takes a repository's name, its key, its place, and then packages.
      from_apt() {
        curl -fsS --location --retry 5 --create-dirs --output "/etc/apt/keyrings/$1.asc" "$2"
        echo "deb [signed-by=/etc/apt/keyrings/$1.asc] $3" >"/etc/apt/sources.list.d/$1.list"
        dpkg --configure --pending --force-confold || true # for an installation that was cut short
        for pause in 5 15 45; do apt-get update && break || sleep $((pause + RANDOM % 5)); done
        apt-get install --yes --allow-downgrades --allow-change-held-packages -oDPkg::Lock::Timeout=600 -oDPkg::Options::=--force-confold "${@:4}"
      }
      from_dnf() { dnf install --assumeyes --repofrompath "$1,$3" --setopt "$1.gpgcheck=1" --setopt "$1.gpgkey=$2" "${@:4}"; }
      if [ -e /etc/debian_version ]; then
        printf 'Package: kubeadm kubectl kubelet\nPin: version %s-*\nPin-Priority: 1001\n' "$version" >/etc/apt/preferences.d/kubernetes
        get_containerd() { from_apt containerd "$containerd/$ID/gpg" "$containerd/$ID $VERSION_CODENAME stable" containerd.io; }
        get_kubernetes() { from_apt kubernetes "$kubernetes/deb/Release.key" "$kubernetes/deb/ /" kube{adm,ctl,let}="$version-*"; }
      else
        get_containerd() { from_dnf containerd "$containerd/centos/gpg" "$containerd/centos/${VERSION_ID%%.*}/$(uname -m)/stable" containerd.io; }
        get_kubernetes() { from_dnf kubernetes "$kubernetes/rpm/repodata/repomd.xml.key" "$kubernetes/rpm" kube{adm,ctl,let}-"$version"; }
      fi

      if ! command -v containerd; then
        mkdir -p /etc/containerd
        printf '%s\n' 'version = 2' '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]' \
          'runtime_type = "io.containerd.runc.v2"' 'options = {SystemdCgroup = true}' >/etc/containerd/config.toml
        get_containerd
      fi
      [ "$(kubeadm version -o short 2>&1) $(kubelet --version 2>&1)" = "v$version Kubernetes v$version" ] || { get_kubernetes; systemctl daemon-reload; }
      systemctl enable --no-reload kubelet containerd
      systemctl start containerd

    files:
      # For keepalived, since not every network carries multicast. A change runs configCommand.
      - {path: /etc/kubernetes/peers, template: "{{ range .Roles.control }}{{ if ne .Name $.Node.Name }}{{ .Address }} {{ end }}{{ end }}"}

      # What the scripts below share. It names no other node, so scaling disturbs none.
      - &shared
        path: /etc/kubernetes/muster.sh
        template: |
          PODS=10.244.0.0/16 SERVICES=10.96.0.0/12 # these must overlap none of your networks, and cannot change later
          API={{ .Shared.api.Address }} FLOATING={{ .Shared.api.FloatingIP }} VIRTUAL={{ .Shared.api.Virtual }}
          ADDRESS={{ .Node.Address }}
          PROVIDER_ID={{ .Cluster.Provider }}:///$(</var/lib/cloud/data/instance-id)

          # Each probe reads this file, so whatever runs a program is in a function.
          device() { ip -oneline address show to "$ADDRESS" | cut -d ' ' -f 2; }
          unchecked() { ! systemd-detect-virt --quiet --container || echo SystemVerification; } # a container cannot choose its kernel
          registration() {
            echo "nodeRegistration: {name: {{ .Node.Name }}, ignorePreflightErrors: [$(unchecked)], kubeletExtraArgs: [
              {name: node-ip, value: $ADDRESS}, {name: provider-id, value: '$PROVIDER_ID'}]}"
          }
          insist() { until "$@"; do sleep "1.$RANDOM"; done; } # until the script's time limit
          as_admin() { kubectl --kubeconfig /etc/kubernetes/admin.conf --server "https://$ADDRESS:6443" "$@"; }
          as_node() { kubectl --kubeconfig /etc/kubernetes/kubelet.conf "$@"; }
          cluster_version() { as_node get -n kube-system configmap kubeadm-config -o yaml | grep -oP '^ +kubernetesVersion: \K.*'; }
          header() { printf 'apiVersion: kubeadm.k8s.io/v1beta4\nkind: %sConfiguration\n' "$1"; }
          cluster_settings() { header Cluster && printf 'kubernetesVersion: %s\ncontrolPlaneEndpoint: %s\n' "$(kubeadm version -o short)" "$API:6443"; }
          etcd() { # HOST CALL JSON
            local pki=/etc/kubernetes/pki/etcd
            curl -fsS --max-time 10 --cacert $pki/ca.crt --cert $pki/peer.crt --key $pki/peer.key --data "$3" "https://$1:2379/v3/$2"
          }

          # run_kubeadm init|join KIND FLAG..., with further settings on standard input. It first undoes any attempt that has failed here.
          run_kubeadm() {
            if [ -e /etc/kubernetes/kubeadm.yaml ]; then
              rm -f /etc/kubernetes/admin.conf # or the reset would wait for an API that may never answer
              kubeadm reset --force >/dev/null </dev/null && rm -rf /var/lib/etcd/member
            fi
            { header "$2" && registration && cat; } >/etc/kubernetes/kubeadm.yaml
            [ -z "$MUSTER_INVITATION" ] || tar --extract --file "$MUSTER_INVITATION" --directory /etc/kubernetes
            kubeadm "$1" --config /etc/kubernetes/kubeadm.yaml "${@:3}"
            rm -f /etc/kubernetes/join.conf
            insist cluster_version >/etc/kubernetes/version
          }

          # The virtual IP goes to a node whose own API is ready. While none is, as under great load, it stays where it is.
          share_address() {
            [ "$VIRTUAL $MUSTER_ROLE" = "true control" ] || return 0
            printf '%s\n' 'vrrp_script api {' 'script "/usr/bin/curl -fsk --max-time 4 -o /dev/null https://127.0.0.1:6443/readyz"' \
              'user root' 'timeout 5' 'fall 3' 'weight -50' init_fail '}' \
              'vrrp_instance api {' "interface $(device)" "virtual_router_id $((${API##*.} % 255 + 1))" "unicast_src_ip $ADDRESS" \
              'unicast_peer {' $(</etc/kubernetes/peers) '}' 'virtual_ipaddress {' "$API" '}' 'track_script {' api '}' '}' >/etc/keepalived/keepalived.conf
            SYSTEMCTL_SKIP_SYSV=1 systemctl enable --no-reload keepalived && systemctl reload-or-restart keepalived
          }

          # Evicts this node's pods, but for those of daemon sets. A node may not ask about a pod that has gone, so that refusal is a success.
          drain() {
            as_node --server "https://$API:6443" drain "$MUSTER_NODE" --pod-selector '!pod-template-generation' --force --delete-emptydir-data \
              --skip-wait-for-delete-timeout 300 2>&1 | tee /run/drain.log | grep -v 'is forbidden'
            grep -qE 'drained$|nodes .* not found|waiting for pod .* is forbidden' /run/drain.log &&
              ! grep -qP 'error when evicting(?!.*will retry)' /run/drain.log
          }

          # Takes another node's etcd member and Node out of the cluster, if it has them. If that member leads, this one takes over first.
          forget() {
            local network=${MUSTER_NETWORKS%% *} members id peer
            peer=$(printenv "MUSTER_${network^^}_IP")
            members=$(etcd "$ADDRESS" cluster/member/list '{"linearizable": true}') || return
            if id=$(grep -oP '"ID":\K"\d+"(?=[^}]*(//\Q'"$peer"'\E:2380|"name":"\Q'"$MUSTER_NODE"'\E"))' <<<"$members"); then
              etcd "$peer" maintenance/transfer-leadership "{\"targetID\": $(grep -oP '"member_id":\K"\d+"' <<<"$members")}" &>/dev/null || true
              etcd "$ADDRESS" cluster/member/remove "{\"ID\": $id}" >/dev/null || return
            fi
            as_admin delete node "$MUSTER_NODE" --ignore-not-found
          }

      # The pod network: VXLAN to each node's range. To bring your own, delete all that names pod-network, and apply yours in setup.first.
      - &pod-network
        path: /etc/kubernetes/pod-network.sh
        template: |
          . /etc/kubernetes/muster.sh
          mac() { printf '02:00:%02x:%02x:%02x:%02x' ${1//./ }; }
          [ -e /sys/class/net/pods ] ||
            ip link add pods address "$(mac "$ADDRESS")" type vxlan id 1 dstport 8472 dev "$(device)" local "$ADDRESS" nolearning
          ip link set pods up
          mkdir -p /etc/cni/net.d
          ip route replace "$SERVICES" dev pods
          ip route replace unreachable "$PODS"
          masquerade=(POSTROUTING --table nat --source "$PODS" ! --destination "$PODS" --jump MASQUERADE)
          iptables --wait --check "${masquerade[@]}" 2>/dev/null || iptables --wait --append "${masquerade[@]}"
          while true; do
            as_node get nodes --watch -o jsonpath='{.spec.podCIDR} {.status.addresses[?(@.type=="InternalIP")].address}{"\n"}' |
              while read -r range peer _; do
                if [ "$peer" = "$ADDRESS" ] && [ ! -e /run/pod-network ]; then
                  ip address replace "${range%/*}/32" dev pods
                  echo '{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "mtu": '"$(</sys/class/net/pods/mtu)"',
                    "ipam": {"type": "host-local", "dataDir": "/run/cni", "subnet": "'"$range"'", "routes": [{"dst": "0.0.0.0/0"}]}},
                    {"type": "portmap", "capabilities": {"portMappings": true}}]}' >/etc/cni/net.d/pods.conflist
                  touch /run/pod-network
                elif [ "$peer" != "$ADDRESS" ] && [[ $peer =~ ^[0-9.]+$ ]]; then
                  bridge fdb replace "$(mac "$peer")" dev pods dst "$peer"
                  ip neighbour replace "$peer" lladdr "$(mac "$peer")" dev pods
                  ip route replace "$range" via "$peer" dev pods onlink
                fi
              done || true
            sleep $((1 + RANDOM % 4))
          done
    units:
      - name: containerd.service
      - name: kubelet.service
      - name: pod-network.service
        content: |
          [Unit]
          Wants=network-online.target
          After=network-online.target
          [Service]
          ExecStart=/bin/bash -e /etc/kubernetes/pod-network.sh
          Environment=HOME=/root
          Restart=always
          RestartSec=5

    setup:
      # Founds the cluster, once. Later changes to these settings belong in its ConfigMaps.
      first: |
        . /etc/kubernetes/muster.sh
        share_address
        run_kubeadm init Init --skip-token-print <<END
        localAPIEndpoint: {advertiseAddress: $ADDRESS}
        bootstrapTokens: [{ttl: 1s}] # no node needs one
        skipPhases: [show-join-command]
        ---
        $(cluster_settings)
        apiServer: {certSANs: [${FLOATING:-$API}]}
        networking: {podSubnet: $PODS, serviceSubnet: $SERVICES}
        ---
        apiVersion: kubeproxy.config.k8s.io/v1alpha1
        kind: KubeProxyConfiguration
        conntrack: {maxPerCore: 0} # leaves the kernel's limit alone, which in a container is the host's
        END
        as_admin create clusterrole pod-network --verb list,watch --resource nodes
        as_admin create clusterrolebinding pod-network --clusterrole pod-network --group system:nodes

      # Runs on a control plane before each attempt to join. The key that it makes is good for that node alone, and for an hour.
      invite: &invite |
        . /etc/kubernetes/muster.sh
        insist forget
        work=$(mktemp --directory --tmpdir=/run)
        trap 'rm -r "$work"' EXIT
        { cluster_settings && echo 'encryptionAlgorithm: ECDSA-P256'; } >"$work/cluster.yaml"
        kubeadm kubeconfig user --config "$work/cluster.yaml" --client-name "system:node:$MUSTER_NODE" --org system:nodes \
          --validity-period 1h >"$work/join.conf"
        [ "$MUSTER_ROLE" != control ] || keys=(--directory /etc/kubernetes pki/{,front-proxy-,etcd/}ca.{crt,key} pki/sa.{key,pub})
        tar --create --file "$MUSTER_INVITATION" --mode go= --directory "$work" join.conf "${keys[@]}"

      others: &join |
        . /etc/kubernetes/muster.sh
        run_kubeadm join Join <<END
        discovery: {file: {kubeConfigPath: /etc/kubernetes/join.conf}}
        $([ "$MUSTER_ROLE" != control ] || echo "controlPlane: {localAPIEndpoint: {advertiseAddress: $ADDRESS}}")
        END
        # A control plane's kubelet has backed off while its own API was starting, and would be Ready some 15 s later.
        [ "$MUSTER_ROLE" != control ] || systemctl restart kubelet

    # Brings a running node to the version that preConfig has installed. The first control plane upgrades the cluster.
    configCommand: |
      . /etc/kubernetes/muster.sh
      share_address
      version=$(kubeadm version -o short)
      if ! grep -qsxF "$version" /etc/kubernetes/version; then
        echo changing >/etc/kubernetes/version # so that this runs again, whichever version comes next
        if [ "$MUSTER_ROLE" = control ] && [ "$(insist cluster_version)" != "$version" ]; then
          as_admin wait "node/$MUSTER_NODE" --for condition=Ready --timeout 5m
          kubeadm upgrade apply "$version" --yes --ignore-preflight-errors "$(unchecked)"
        else
          until [ "$(cluster_version)" = "$version" ]; do echo "waiting for a control plane to have $version" && sleep 5; done
          kubeadm upgrade node --ignore-preflight-errors "$(unchecked)"
        fi
        insist drain
        systemctl restart kubelet
        insist as_node uncordon "$MUSTER_NODE"
        echo "$version" >/etc/kubernetes/version
      fi
      umask 077
      [ "$MUSTER_ROLE" != control ] || awk '/client-.*-data:/ {print $2}' /etc/kubernetes/admin.conf | base64 --decode >/etc/kubernetes/admin.pem
    publish: {ca: /etc/kubernetes/pki/ca.crt, admin: /etc/kubernetes/admin.pem}

    hooks:
      drain: '[ ! -e /etc/kubernetes/version ] || { . /etc/kubernetes/muster.sh && insist drain; }' # on the node, if it has joined
      undrain: . /etc/kubernetes/muster.sh && insist as_node uncordon "$MUSTER_NODE" # after a reboot, or a change that is called off
      leave: . /etc/kubernetes/muster.sh && insist forget # on a control plane

    # It passes while the Node is Ready, and a control plane's own API or a worker's kube-proxy is too. curl costs far less than kubectl.
    health:
      command: |
        . /etc/kubernetes/muster.sh
        # A load balancer may send to a worker's node ports as soon as this passes. Delete the next line if you run no kube-proxy.
        service=http://127.0.0.1:10256/livez synced='"IPv4":{"lastUpdated":"2'
        [ "$MUSTER_ROLE" != control ] || API=$ADDRESS service=https://$ADDRESS:6443/readyz synced=
        answers=$(curl -fsS --cacert /etc/kubernetes/pki/ca.crt --cert /var/lib/kubelet/pki/kubelet-client-current.pem \
          "https://$API:6443/api/v1/nodes/$MUSTER_NODE?pretty=false" $service)
        [[ $answers =~ \"type\":\"Ready\",[^}]* ]] && echo "$BASH_REMATCH"
        [[ $BASH_REMATCH == *'"status":"True"'* ]]
        [[ $answers == *"$synced"* ]] || { echo "kube-proxy has not set its rules" && false; }
      timeout: 10s
      failures: 6
      startup: 5m

  # A copy of this role with another name is another pool of workers.
  - <<: *control
    name: worker
    count: 2
    quorum: false
    managedBy: control # which invites its nodes, takes them out, and gets a new version first
    packages: []
    files: [*shared, *pod-network]
    setup: {invite: *invite, others: *join}
    publish: {}

# A worker that stays dead for ten minutes is rebooted, and after ten more replaced. Its root disk is then lost.
repair: {enabled: true}

outputs:
  kubeconfig:
    template: |
      {{- $name := json .Cluster.Name }}{{ $admin := published "control" "admin" | base64 -}}
      apiVersion: v1
      kind: Config
      clusters: [{name: {{ $name }}, cluster: {certificate-authority-data: {{ published "control" "ca" | base64 }},
        server: "https://{{ or .Shared.api.FloatingIP .Shared.api.Address }}:6443"}}]
      users: [{name: {{ $name }}, user: {client-certificate-data: {{ $admin }}, client-key-data: {{ $admin }}}}]
      contexts: [{name: {{ $name }}, context: {cluster: {{ $name }}, user: {{ $name }}}}]
      current-context: {{ $name }}

# "muster inventory" has a group for each role.
inventory: {style: plain}
