# An etcd cluster, from Debian's packages. With "muster serve" running, "muster apply -f FILE" builds it.
# "muster output endpoints" then says where it is. "muster scale", "replace" and "remove" change its members.
#
# NOT PROTECTED: there is no TLS and no authentication. Whatever reaches port 2379 or 2380 can read and change every key, and the
# members. That is each user of each node, and on Docker each user of this machine. Nothing makes backups: see "etcdctl snapshot".
apiVersion: muster/v1

# Nodes are named <name>-<role>-<index>.
name: demo

roles:
  - name: etcd
    count: 3 # three members survive the loss of one, and five of two
    quorum: true # they change one at a time, and never fall below a majority
    packages: [etcd-server, etcd-client]
    ports:
      - 2379 # for clients, open to the cluster alone
      - {port: 2380, from: [etcd]} # for the other members

    # The package would start an etcd of its own as it is installed. This holds it back until its settings are there.
    preNetwork: |
      mkdir -p /etc/systemd/system/etcd.service.d
      printf '[Unit]\nConditionPathExists=/etc/etcd/etcd.env\n' >/etc/systemd/system/etcd.service.d/wait.conf

    files:
      # It names no other member, so scaling restarts none. The scripts below read it too.
      - path: /etc/etcd/etcd.env
        template: |
          ETCD_NAME={{ .Node.Name }}
          ETCD_DATA_DIR=/var/lib/etcd/data
          ETCD_LISTEN_PEER_URLS=http://{{ hostPort .Node.Address 2380 }}
          ETCD_INITIAL_ADVERTISE_PEER_URLS=http://{{ hostPort .Node.Address 2380 }}
          ETCD_LISTEN_CLIENT_URLS=http://{{ hostPort .Node.Address 2379 }},http://127.0.0.1:2379
          ETCD_ADVERTISE_CLIENT_URLS=http://{{ hostPort .Node.Address 2379 }}
          # A member that has lost its data fails, and does not found a second cluster.
          ETCD_INITIAL_CLUSTER_STATE=existing
          # A member that was cut off does not unseat the leader when it is back.
          ETCD_PRE_VOTE=true
          # Old revisions would otherwise fill the database.
          ETCD_AUTO_COMPACTION_RETENTION=1h

    units:
      - name: etcd.service
        content: |
          [Unit]
          Description=etcd
          Wants=network-online.target
          After=network-online.target

          [Service]
          Type=notify
          User=etcd
          EnvironmentFile=/etc/etcd/etcd.env
          # Only setup writes this one, for the member's first start.
          EnvironmentFile=-/run/etcd-setup.env
          ExecStart=/usr/bin/etcd
          # It has started only once it is part of a majority.
          TimeoutStartSec=infinity
          Restart=on-failure
          RestartSec=2
          LimitNOFILE=65536

          [Install]
          WantedBy=multi-user.target

    # Each script and hook looks at what is there before it acts, so it can be killed anywhere and run again.
    setup:
      # Founds a cluster of one. An etcd that has data ignores these settings.
      first: |
        . /etc/etcd/etcd.env
        chown etcd:etcd /var/lib/etcd # it may be a new volume
        cat >/run/etcd-setup.env <<END
        ETCD_INITIAL_CLUSTER_STATE=new
        ETCD_INITIAL_CLUSTER=$ETCD_NAME=$ETCD_INITIAL_ADVERTISE_PEER_URLS
        ETCD_INITIAL_CLUSTER_TOKEN=$(cat /proc/sys/kernel/random/uuid)
        END
        systemctl start etcd
        rm /run/etcd-setup.env

      # Joins as a learner, which gets a vote only when it has caught up. So a server that fails here costs the cluster nothing.
      others: |
        . /etc/etcd/etcd.env
        chown etcd:etcd /var/lib/etcd
        self=$ETCD_INITIAL_ADVERTISE_PEER_URLS
        has_data() { [ -d "$ETCD_DATA_DIR/member/wal" ]; }
        ask() { etcdctl --endpoints "$peer" "$@"; }

        # Only a member that is part of a majority is sure to know who the members are.
        find_peer() {
          for address in $MUSTER_ADDRESSES_ETCD; do
            [[ $address != *:* ]] || address=[$address]
            peer=http://$address:2379
            [ "http://$address:2380" != "$self" ] && ask endpoint health && return
          done
          return 1
        }

        # Takes the next step, and succeeds once this member votes and answers.
        advance() {
          if ! find_peer; then
            # The majority may be waiting for this member.
            has_data && systemctl start --no-block etcd && etcdctl endpoint health
            return
          fi
          members=$(ask member list) || return
          IFS=', ' read -r id status _ < <(grep -F ", $self," <<<"$members")
          if [ -z "$id" ]; then
            # Any data is that of a member that has left. One copy is kept.
            systemctl stop etcd || return
            if has_data; then
              rm -rf "$ETCD_DATA_DIR.old" && mv "$ETCD_DATA_DIR" "$ETCD_DATA_DIR.old" || return
            fi
            ask member add "$ETCD_NAME" --learner --peer-urls "$self" && advance
          elif [ "$status" = started ] && ! has_data; then
            # A member that has forgotten its votes must not come back under the same id.
            ask member remove "$id" && advance
          else
            # The list has each member's id, status, name and peer URL. One that has not started has no name.
            awk -F', ' -v self="$self" -v name="$ETCD_NAME" '
              { list = list (NR > 1 ? "," : "") ($4 == self ? name : $3 ? $3 : $1) "=" $4 }
              END { print "ETCD_INITIAL_CLUSTER=" list }' <<<"$members" >/run/etcd-setup.env
            systemctl start etcd || return
            if grep -q "^$id,.* true$" <<<"$members"; then
              ask member promote "$id" || return
            fi
            etcdctl endpoint health
          fi
        }
        # etcd refuses a new member until all the others have been connected for five seconds. So if a second member is lost
        # for good, this waits until you take that one out with "etcdctl member remove".
        until advance; do sleep 1; done
        rm -f /run/etcd-setup.env

    # These run on another member, and their variables describe the node that changes.
    hooks:
      # A member that never started has no name, so it is known by its address.
      leave: |
        network=${MUSTER_NETWORKS%% *}
        address=$(printenv "MUSTER_${network^^}_IP" || true)
        [[ $address != *:* ]] || address=[$address]
        # If it leads, this member takes over first, so that clients wait for no election.
        etcdctl --endpoints "http://$address:2379" move-leader "$(etcdctl endpoint status | awk -F', ' '{print $2}')" 2>/dev/null || true
        remove() {
          members=$(etcdctl member list) || return
          id=$(grep -F -e ", $MUSTER_NODE," -e ", http://$address:2380," <<<"$members" | cut -d, -f1 | head -n 1)
          [ -z "$id" ] || { etcdctl member remove "$id" && remove; }
        }
        until remove; do sleep 1; done
      # The new server adds itself, so this only waits until the cluster can take it.
      join: until etcdctl endpoint health; do sleep 1; done

    # It passes while the member is part of a majority, and has no alarm.
    health:
      http: http://127.0.0.1:2379/health
      interval: 5s
      failures: 3
      startup: 2m
    rollout: {minReady: 5s}

outputs:
  # As "etcdctl --endpoints" takes them.
  endpoints:
    template: |
      {{ range $i, $node := .Roles.etcd }}{{ if $i }},{{ end }}http://{{ hostPort $node.Address 2379 }}{{ end }}

# "muster inventory" has a group for each role.
inventory: {style: plain}
