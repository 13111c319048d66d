masters:
  hosts:
    demo-master-0:
      ansible_host: "127.10.9.9"
      containerized: true
      etcd_ip: "127.10.2.3"
      hostname: demo-master-0
      new_node: true
      nothing: null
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
      ansible_host: "127.10.9.9"
      containerized: true
      etcd_ip: "127.10.2.3"
      hostname: demo-master-0
      new_node: true
      nothing: null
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
      ansible_host: "127.10.9.9"
      containerized: true
      etcd_ip: "127.10.2.3"
      hostname: demo-master-0
      new_node: true
      nothing: null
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
      ansible_host: "127.10.9.9"
      containerized: true
      etcd_ip: "127.10.2.3"
      hostname: demo-master-0
      new_node: true
      nothing: null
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
tag_role_master:
  hosts:
    demo-master-0: {}
  vars:
    ansible_become: true
    ansible_user: ops
    muster_open_ports: [{service: "muster gossip", port: "7846/tcp"}, {service: "muster gossip", port: "7846/udp"}, {service: "muster role master", port: "49500/tcp"}, {service: "muster role master", port: "6443/tcp"}, {service: "muster role master", port: "2379/tcp"}, {service: "muster role master", port: "2380/tcp"}, {service: "muster role master", port: "10250/tcp"}]
    openshift_master_api_port: "6443"
    openshift_master_console_port: "{{ openshift_master_api_port }}"
    openshift_node_open_ports: [{service: "muster gossip", port: "7846/tcp"}, {service: "muster gossip", port: "7846/udp"}, {service: "muster role master", port: "49500/tcp"}, {service: "muster role master", port: "6443/tcp"}, {service: "muster role master", port: "2379/tcp"}, {service: "muster role master", port: "2380/tcp"}, {service: "muster role master", port: "10250/tcp"}]
    r_openshift_node_os_firewall_allow: "{{ default_r_openshift_node_os_firewall_allow | default([]) | union(openshift_node_open_ports | default([])) | union(muster_open_ports | default([])) }}"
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
