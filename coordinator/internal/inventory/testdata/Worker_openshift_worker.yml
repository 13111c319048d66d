nodes:
  hosts:
    demo-worker-0:
      ansible_become: true
      ansible_host: "127.10.1.4"
      ansible_user: root
      containerized: true
      etcd_ip: "127.10.2.4"
      hostname: demo-worker-0
      new_node: true
      nothing: null
      openshift_hostname: "127.10.2.4"
      openshift_ip: "127.10.2.4"
      openshift_node_group_name: node-config-compute
      openshift_public_hostname: "127.10.2.4"
      openshift_public_ip: "127.10.2.4"
      openshift_schedulable: true
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
    demo-worker-1:
      ansible_become: true
      ansible_host: "127.10.1.5"
      ansible_user: root
      containerized: true
      etcd_ip: "127.10.2.5"
      hostname: demo-worker-1
      new_node: false
      nothing: null
      openshift_hostname: "127.10.2.5"
      openshift_ip: "127.10.2.5"
      openshift_node_group_name: node-config-compute
      openshift_public_hostname: "127.10.2.5"
      openshift_public_ip: "127.10.2.5"
      openshift_schedulable: true
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
    demo-worker-2:
      ansible_become: true
      ansible_host: "127.10.1.6"
      ansible_user: root
      containerized: true
      etcd_ip: "127.10.2.6"
      hostname: demo-worker-2
      muster_unreachable: true
      new_node: false
      nothing: null
      openshift_hostname: "127.10.2.6"
      openshift_ip: "127.10.2.6"
      openshift_node_group_name: node-config-compute
      openshift_public_hostname: "127.10.2.6"
      openshift_public_ip: "127.10.2.6"
      openshift_schedulable: true
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
new_nodes:
  hosts:
    demo-worker-0:
      ansible_become: true
      ansible_host: "127.10.1.4"
      ansible_user: root
      containerized: true
      etcd_ip: "127.10.2.4"
      hostname: demo-worker-0
      new_node: true
      nothing: null
      openshift_hostname: "127.10.2.4"
      openshift_ip: "127.10.2.4"
      openshift_node_group_name: node-config-compute
      openshift_public_hostname: "127.10.2.4"
      openshift_public_ip: "127.10.2.4"
      openshift_schedulable: true
      port: 8443
      quiet: true
      ratio: 0.5
      release: "3.10"
      zone: core
