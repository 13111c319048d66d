masters:
  hosts:
    demo-master-0:
      ansible_become: true
      ansible_host: "127.10.9.9"
      ansible_user: ops
      containerized: true
      etcd_ip: "127.10.2.3"
      hostname: demo-master-0
      new_node: true
      nothing: null
      openshift_hostname: "127.10.2.3"
      openshift_ip: "127.10.2.3"
      openshift_master_bind_addr: "127.10.2.3"
      openshift_node_group_name: node-config-master
      openshift_public_hostname: "127.10.2.3"
      openshift_public_ip: "127.10.2.3"
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
nodes:
  hosts:
    demo-master-0:
      ansible_become: true
      ansible_host: "127.10.9.9"
      ansible_user: ops
      containerized: true
      etcd_ip: "127.10.2.3"
      hostname: demo-master-0
      new_node: true
      nothing: null
      openshift_hostname: "127.10.2.3"
      openshift_ip: "127.10.2.3"
      openshift_master_bind_addr: "127.10.2.3"
      openshift_node_group_name: node-config-master
      openshift_public_hostname: "127.10.2.3"
      openshift_public_ip: "127.10.2.3"
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
new_masters:
  hosts:
    demo-master-0:
      ansible_become: true
      ansible_host: "127.10.9.9"
      ansible_user: ops
      containerized: true
      etcd_ip: "127.10.2.3"
      hostname: demo-master-0
      new_node: true
      nothing: null
      openshift_hostname: "127.10.2.3"
      openshift_ip: "127.10.2.3"
      openshift_master_bind_addr: "127.10.2.3"
      openshift_node_group_name: node-config-master
      openshift_public_hostname: "127.10.2.3"
      openshift_public_ip: "127.10.2.3"
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
new_nodes:
  hosts:
    demo-master-0:
      ansible_become: true
      ansible_host: "127.10.9.9"
      ansible_user: ops
      containerized: true
      etcd_ip: "127.10.2.3"
      hostname: demo-master-0
      new_node: true
      nothing: null
      openshift_hostname: "127.10.2.3"
      openshift_ip: "127.10.2.3"
      openshift_master_bind_addr: "127.10.2.3"
      openshift_node_group_name: node-config-master
      openshift_public_hostname: "127.10.2.3"
      openshift_public_ip: "127.10.2.3"
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
etcd:
  children:
    masters: {}
new_etcd:
  children:
    new_masters: {}
OSEv3:
  children:
    masters: {}
    nodes: {}
    etcd: {}
    new_masters: {}
    new_nodes: {}
    new_etcd: {}
  vars:
    awkward: "it's \"\u00e9\" # ; = \\n\n"
    looks_typed: ["True", "1", "[]", ""]
    providers: [{name: htpasswd, login: true, "on": {weights: [1, -2]}}]
    url: "https://{{ zone }}:{{ port }}"
