"""Stand-ins for the hardware and agents below Cinder, Neutron, Nova and Octavia."""
