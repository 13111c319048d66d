# The same question as in loop.yml, put to all nodes at once.
- hosts: workers
  gather_facts: false
  tasks:
    - name: Look for the node container
      ansible.builtin.shell: "{{ inspect }}"
      register: asked

    - name: Name the new nodes
      ansible.builtin.debug:
        msg: "new={{ groups.workers | map('extract', hostvars) | selectattr('asked.stdout') | map(attribute='inventory_hostname') | sort | join(',') }};"
      run_once: true
