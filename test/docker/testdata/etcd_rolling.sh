#!/bin/sh
# Starts this master's etcd: as one of a new cluster, or joining the one that its peers have.
set -eu

peers=
state=new
for member in etcd-0 etcd-1 etcd-2; do
	name=$member.roll.example.test
	peers=${peers:+$peers,}$member=http://$name:2380
	if ip -brief address | grep -qF " $(getent hosts "$name" | cut -d ' ' -f 1)/"; then
		self=$member
	elif curl --fail --silent --max-time 3 "http://$name:2379/v2/keys/formed" >/dev/null; then
		state=existing
	fi
done

exec etcd --name "$self" --data-dir /var/lib/etcd/data --initial-cluster "$peers" --initial-cluster-state "$state" --enable-v2 \
	--listen-peer-urls http://0.0.0.0:2380 --initial-advertise-peer-urls "http://$self.roll.example.test:2380" \
	--listen-client-urls http://0.0.0.0:2379 --advertise-client-urls "http://$self.roll.example.test:2379"
