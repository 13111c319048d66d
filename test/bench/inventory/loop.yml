# Upstream's way: a loop on the undercloud that asks one node after the other for its node container.
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Look for the node container
      ansible.builtin.shell: "{{ inspect }}"
      become: true
      delegate_to: "{{ item }}"
      loop: "{{ groups.workers }}"
      register: asked

    - name: Name the new nodes
      ansible.builtin.debug:
        msg: "new={{ asked.results | selectattr('stdout') | map(attribute='item') | sort | join(',') }};"
