clouds:
  lab:
    region_name: RegionOne
    auth:
      auth_url: http://$address:5000/v3
      username: lab
      password: lab
      user_domain_name: Default
      project_name: lab
      project_domain_name: Default
  admin:
    region_name: RegionOne
    auth:
      auth_url: http://$address:5000/v3
      username: admin
      password: lab
      user_domain_name: Default
      project_name: admin
      project_domain_name: Default
