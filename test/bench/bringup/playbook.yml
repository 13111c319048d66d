# What the bootkube playbook does from its wait for the endpoint onwards, in one play for all nodes and with no facts gathered.
# Swap, forwarding and SELinux belong to the host's kernel, so they are left out here as muster leaves them out on a container.
- hosts: workers
  gather_facts: false
  vars:
    config: "{{ endpoint.json }}"
  tasks:
    - name: Wait for the config
      ansible.builtin.uri:
        url: "{{ config_url }}"
        ca_path: "{{ ca_path }}"
      register: endpoint
      until: endpoint.status == 200
      retries: 600
      delay: 1

    - name: Make the directories
      ansible.builtin.file:
        path: "{{ item }}"
        state: directory
        mode: "0755"
      loop: "{{ config.storage.files | map(attribute='path') | map('dirname') | unique }}"

    - name: Write the files
      ansible.builtin.copy:
        dest: "{{ item.path }}"
        content: "{{ item.contents.source.split(',', 1)[1] | b64decode }}"
        mode: "{{ '%04o' | format(item.mode) }}"
      loop: "{{ config.storage.files }}"
      loop_control:
        label: "{{ item.path }}"

    - name: Write the units
      ansible.builtin.copy:
        dest: /etc/systemd/system/{{ item.name }}
        content: "{{ item.contents }}"
        mode: "0644"
      loop: "{{ config.systemd.units }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Reload systemd
      ansible.builtin.systemd:
        daemon_reload: true

    - name: Enable and restart the units
      ansible.builtin.systemd:
        name: "{{ item }}"
        enabled: true
        state: restarted
      loop: "{{ config.systemd.units | map(attribute='name') }}"
