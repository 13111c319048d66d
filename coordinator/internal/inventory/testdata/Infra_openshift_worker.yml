nodes:
  hosts:
    demo-infra-0:
      ansible_become: false
      ansible_host: "127.10.1.7"
      ansible_user: root
      containerized: true
      etcd_ip: "127.10.1.7"
      hostname: demo-infra-0
      new_node: true
      nothing: null
      openshift_hostname: "127.10.1.7"
      openshift_ip: "127.10.1.7"
      openshift_node_group_name: node-config-infra
      openshift_public_hostname: "127.10.1.7"
      openshift_public_ip: "127.10.1.7"
      openshift_schedulable: false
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
      ansible_user: root
      containerized: true
      etcd_ip: "127.10.1.7"
      hostname: demo-infra-0
      new_node: true
      nothing: null
      openshift_hostname: "127.10.1.7"
      openshift_ip: "127.10.1.7"
      openshift_node_group_name: node-config-infra
      openshift_public_hostname: "127.10.1.7"
      openshift_public_ip: "127.10.1.7"
      openshift_schedulable: false
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: edge
