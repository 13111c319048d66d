nodes:
  hosts:
    demo-infra-0:
      ansible_become: true
      ansible_host: "127.10.1.7"
      ansible_user: root
      containerized: true
      etcd_ip: "127.10.1.7"
      hostname: demo-infra-0
      new_node: true
      openshift_hostname: "127.10.1.7"
      openshift_ip: "127.10.1.7"
      openshift_node_group_name: node-config-infra
      openshift_public_hostname: "127.10.1.7"
      openshift_public_ip: "127.10.1.7"
      openshift_schedulable: false
new_nodes:
  hosts:
    demo-infra-0:
      ansible_become: true
      ansible_host: "127.10.1.7"
      ansible_user: root
      containerized: true
      etcd_ip: "127.10.1.7"
      hostname: demo-infra-0
      new_node: true
      openshift_hostname: "127.10.1.7"
      openshift_ip: "127.10.1.7"
      openshift_node_group_name: node-config-infra
      openshift_public_hostname: "127.10.1.7"
      openshift_public_ip: "127.10.1.7"
      openshift_schedulable: false
