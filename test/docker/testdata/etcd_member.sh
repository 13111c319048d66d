#!/bin/sh
# Every master gets the same config, so each finds out which etcd name is its own, as OpenShift's do.
set -eu

zone=ocp.example.test
peers=
for member in etcd-0 etcd-1 etcd-2; do
	peers=${peers:+$peers,}$member=http://$member.$zone:2380
	address=$(getent hosts "$member.$zone" | cut -d ' ' -f 1)
	if ip -brief address | grep -qF " $address/"; then
		self=$member
	fi
done

exec etcd --name "$self" --data-dir /var/lib/etcd/data --initial-cluster "$peers" \
	--listen-peer-urls http://0.0.0.0:2380 --initial-advertise-peer-urls "http://$self.$zone:2380" \
	--listen-client-urls http://0.0.0.0:2379 --advertise-client-urls "http://$self.$zone:2379"
