# Each node has four tasks. One call of systemd does the work of a handler and of the task that keeps a unit started, which saves a module's
# run. A poll has no delay, since a module's run is a pause in itself.
- hosts: etcd
  gather_facts: false
  become: true
  vars:
    token: "{{ lookup('ansible.builtin.password', 'token', chars=['0123456789abcdef'], length=32) }}"
  tasks:
    - name: Write etcd's settings
      ansible.builtin.template: {src: etcd.env.j2, dest: /etc/etcd.env, mode: "0600"}
      register: settings

    - name: Write etcd's unit
      ansible.builtin.copy: {src: bench-etcd.service, dest: /etc/systemd/system/bench-etcd.service, mode: "0644"}
      register: unit

    - name: Run etcd
      ansible.builtin.systemd:
        name: bench-etcd.service
        enabled: true
        daemon_reload: "{{ unit is changed }}"
        state: "{{ 'restarted' if settings is changed or unit is changed else 'started' }}"

    - name: Wait for etcd
      ansible.builtin.uri: {url: "http://127.0.0.1:2379/health"}
      become: false
      register: health
      until: health.status == 200
      retries: 20
      delay: 0

- hosts: web
  gather_facts: false
  become: true
  tasks:
    - name: Write the web server's settings
      ansible.builtin.template: {src: web.env.j2, dest: /etc/web.env, mode: "0644"}
      register: settings

    - name: Write the web server's unit
      ansible.builtin.copy: {src: bench-web.service, dest: /etc/systemd/system/bench-web.service, mode: "0644"}
      register: unit

    - name: Run the web server
      ansible.builtin.systemd:
        name: bench-web.service
        enabled: true
        daemon_reload: "{{ unit is changed }}"
        state: "{{ 'restarted' if settings is changed or unit is changed else 'started' }}"

    - name: Wait for the web server
      ansible.builtin.uri: {url: "http://127.0.0.1:8080/"}
      become: false
      register: health
      until: health.status == 200
      retries: 20
      delay: 0
