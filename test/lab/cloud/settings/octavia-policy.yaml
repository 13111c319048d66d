# Octavia's default wants a role of its own. Here, being in the project is enough.
load-balancer:read: role:admin or project_id:%(project_id)s
load-balancer:write: role:admin or project_id:%(project_id)s
