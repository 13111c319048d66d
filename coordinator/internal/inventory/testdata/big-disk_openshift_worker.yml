all:
  hosts: {}
