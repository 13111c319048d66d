#!/bin/bash
# usage: bare.sh NODE...
# The floor: the recipe's kubeadm calls, each as early as it can be. The first node founds the cluster. It has no check, and cannot try again.
set -euo pipefail
first=$1

# on NODE: runs the script on standard input there, with the recipe's variables.
on() {
	local role=${1#*-}
	docker exec --interactive --env "MUSTER_ROLE=${role%-*}" "$1" bash -ec '. /etc/kubernetes/muster.sh; . /dev/stdin' >/dev/null
}

start() {
	on "$1" <<<'systemctl start containerd'
}

found() {
	on "$first" <<'END'
share_address
cat >/run/kubeadm.yaml <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
$(registration)
localAPIEndpoint: {advertiseAddress: $ADDRESS}
---
$(cluster_settings)
networking: {podSubnet: $PODS, serviceSubnet: $SERVICES}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: {maxPerCore: 0}
YAML
kubeadm init --config /run/kubeadm.yaml &
{ cluster_settings && echo 'encryptionAlgorithm: ECDSA-P256'; } >/run/invite.yaml
wait $!
END
}

invite() {
	local keys=()
	[[ $1 != *-control-* ]] || keys=(--directory /etc/kubernetes pki/{,front-proxy-,etcd/}ca.{crt,key} pki/sa.{key,pub})
	docker exec "$first" bash -ec "cd \$(mktemp --directory)
		kubeadm kubeconfig user --config /run/invite.yaml --client-name system:node:$1 --org system:nodes >join.conf
		tar --create join.conf ${keys[*]}" |
		docker exec --interactive "$1" tar --extract --directory /etc/kubernetes
}

join() {
	on "$1" <<'END'
cat >/run/kubeadm.yaml <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
$(registration)
discovery: {file: {kubeConfigPath: /etc/kubernetes/join.conf}}
$([ "$MUSTER_ROLE" != control ] || echo "controlPlane: {localAPIEndpoint: {advertiseAddress: $ADDRESS}}")
YAML
kubeadm join --config /run/kubeadm.yaml
[ "$MUSTER_ROLE" != control ] || systemctl restart kubelet
share_address
systemd-run --quiet --setenv HOME=/root bash -e /etc/kubernetes/pod-network.sh
END
}

# wait_for PID...: unlike wait itself, this fails if any of them has.
wait_for() {
	local job
	for job; do wait "$job"; done
}

declare -A started
for node; do
	start "$node" &
	started[$node]=$!
done
wait_for "${started[$first]}"
found
unset "started[$first]"
wait_for "${started[@]}"

on "$first" <<<'as_admin create clusterrole pod-network --verb list,watch --resource nodes
	as_admin create clusterrolebinding pod-network --clusterrole pod-network --group system:nodes
	systemd-run --quiet --setenv HOME=/root bash -e /etc/kubernetes/pod-network.sh' &
jobs=($!)
declare -A invited
for node in "${@:2}"; do
	if [[ $node == *-control-* ]]; then
		invite "$node" &
		invited[$node]=$!
	else
		(invite "$node" && join "$node") &
		jobs+=($!)
	fi
done
# etcd takes one learner at a time.
for node in "${!invited[@]}"; do
	wait_for "${invited[$node]}"
	join "$node"
done
wait_for "${jobs[@]}"
