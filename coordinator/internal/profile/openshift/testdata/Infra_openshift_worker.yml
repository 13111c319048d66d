nodes:
  hosts:
    demo-infra-0:
      ansible_become: false
      ansible_host: "127.10.1.7"
      containerized: true
      etcd_ip: "127.10.1.7"
      hostname: demo-infra-0
      new_node: true
      nothing: null
      openshift_ip: "127.10.1.7"
      openshift_node_group_name: node-config-infra
      openshift_public_hostname: "127.10.1.7"
      openshift_public_ip: "127.10.1.7"
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: edge
new_nodes:
  hosts:
    demo-infra-0:
      ansible_become: false
      ansible_host: "127.10.1.7"
      containerized: true
      etcd_ip: "127.10.1.7"
      hostname: demo-infra-0
      new_node: true
      nothing: null
      openshift_ip: "127.10.1.7"
      openshift_node_group_name: node-config-infra
      openshift_public_hostname: "127.10.1.7"
      openshift_public_ip: "127.10.1.7"
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: edge
tag_role_Infra:
  hosts:
    demo-infra-0: {}
  vars:
    ansible_become: false
    muster_open_ports: [{service: "muster gossip", port: "7846/tcp"}, {service: "muster gossip", port: "7846/udp"}, {service: "muster role Infra", port: "10250/tcp"}, {service: "muster role Infra", port: "10255/tcp"}, {service: "muster role Infra", port: "30000-32767/tcp"}]
    openshift_master_api_port: "6443"
    openshift_master_console_port: "{{ openshift_master_api_port }}"
    openshift_node_open_ports: [{service: "muster gossip", port: "7846/tcp"}, {service: "muster gossip", port: "7846/udp"}, {service: "muster role Infra", port: "10250/tcp"}, {service: "muster role Infra", port: "10255/tcp"}, {service: "muster role Infra", port: "30000-32767/tcp"}]
    r_openshift_node_os_firewall_allow: "{{ default_r_openshift_node_os_firewall_allow | default([]) | union(openshift_node_open_ports | default([])) | union(muster_open_ports | default([])) }}"
