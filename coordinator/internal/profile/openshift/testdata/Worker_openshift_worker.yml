nodes:
  hosts:
    demo-worker-0:
      ansible_host: "127.10.1.4"
      containerized: true
      etcd_ip: "127.10.2.4"
      hostname: demo-worker-0
      new_node: true
      nothing: null
      openshift_ip: "127.10.2.4"
      openshift_node_group_name: node-config-compute
      openshift_public_hostname: "127.10.2.4"
      openshift_public_ip: "127.10.2.4"
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
    demo-worker-1:
      ansible_host: "127.10.1.5"
      containerized: true
      etcd_ip: "127.10.2.5"
      hostname: demo-worker-1
      new_node: false
      nothing: null
      openshift_ip: "127.10.2.5"
      openshift_node_group_name: node-config-compute
      openshift_public_hostname: "127.10.2.5"
      openshift_public_ip: "127.10.2.5"
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
    demo-worker-2:
      ansible_host: "127.10.1.6"
      containerized: true
      etcd_ip: "127.10.2.6"
      hostname: demo-worker-2
      muster_unreachable: true
      new_node: false
      nothing: null
      openshift_ip: "127.10.2.6"
      openshift_node_group_name: node-config-compute
      openshift_public_hostname: "127.10.2.6"
      openshift_public_ip: "127.10.2.6"
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
new_nodes:
  hosts:
    demo-worker-0:
      ansible_host: "127.10.1.4"
      containerized: true
      etcd_ip: "127.10.2.4"
      hostname: demo-worker-0
      new_node: true
      nothing: null
      openshift_ip: "127.10.2.4"
      openshift_node_group_name: node-config-compute
      openshift_public_hostname: "127.10.2.4"
      openshift_public_ip: "127.10.2.4"
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
tag_role_Worker:
  hosts:
    demo-worker-0: {}
    demo-worker-1: {}
    demo-worker-2: {}
  vars:
    ansible_become: true
    muster_open_ports: [{service: "muster gossip", port: "7846/tcp"}, {service: "muster gossip", port: "7846/udp"}, {service: "muster role Worker", port: "10250/tcp"}, {service: "muster role Worker", port: "10255/tcp"}, {service: "muster role Worker", port: "30000-32767/tcp"}]
    openshift_master_api_port: "6443"
    openshift_master_console_port: "{{ openshift_master_api_port }}"
    openshift_node_open_ports: [{service: "muster gossip", port: "7846/tcp"}, {service: "muster gossip", port: "7846/udp"}, {service: "muster role Worker", port: "10250/tcp"}, {service: "muster role Worker", port: "10255/tcp"}, {service: "muster role Worker", port: "30000-32767/tcp"}]
    r_openshift_node_os_firewall_allow: "{{ default_r_openshift_node_os_firewall_allow | default([]) | union(openshift_node_open_ports | default([])) | union(muster_open_ports | default([])) }}"
