# A Slurm cluster, from Debian's packages. With "muster serve" running, "muster apply -f FILE" builds it.
# Then, on any node, "srun --nodes 2 hostname" runs a job. "muster scale compute N" adds or removes compute nodes.
#
# NOT PROTECTED: munge proves who sends a message, but traffic is not encrypted, and root on one node can run jobs as anyone on all.
# Jobs are not held to the cores and memory that they ask for. There is no accounting and no shared file system, and a user needs the
# same uid on every node. The queue is on the controller's root disk, so replacing the controller loses it.
apiVersion: muster/v1

# Nodes are named <name>-<role>-<index>.
name: demo

secrets:
  munge: {generate: 64} # made once; "muster rotate --secret munge" makes another

roles:
  - name: controller
    count: 1
    packages: [munge, slurmctld, slurm-client]
    ports: [6817, 60001-60200] # slurmctld and srun, open to the cluster alone
    files:
      # It takes the place of the key that the package makes.
      - &key
        path: /etc/munge/munge.key
        template: '{{ secret "munge" }}'
        owner: munge
        group: munge
        mode: "0400"
        restart: [munge.service]
      # Scaling changes it, and Slurm learns of other nodes only at a restart. Running jobs carry on through that.
      - &config
        path: /etc/slurm/slurm.conf
        restart: [slurmctld.service]
        template: |
          ClusterName={{ .Cluster.Name }}
          {{- with index .Roles.controller 0 }}
          SlurmctldHost={{ .Name }}({{ .Address }})
          {{- end }}
          SlurmUser=slurm
          AuthType=auth/munge
          StateSaveLocation=/var/lib/slurm/slurmctld
          SlurmdSpoolDir=/var/lib/slurm/slurmd
          SrunPortRange=60001-60200
          MailProg=/bin/true
          MpiDefault=none
          SelectType=select/cons_tres
          SelectTypeParameters=CR_CPU
          # These work in a container too. On servers, proctrack/cgroup and task/cgroup confine jobs.
          ProctrackType=proctrack/linuxproc
          TaskPlugin=task/none
          # A node that was down or rebooted takes jobs again as soon as it is back.
          ReturnToService=2

          # Raise these to what "slurmd -C" prints on a compute node. With CPUs=1, each runs one task at a time.
          NodeName=DEFAULT CPUs=1 RealMemory=512
          {{- range .Roles.compute }}
          NodeName={{ .Name }} NodeAddr={{ .Address }}
          {{- end }}
          PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
    units: [{name: munge.service}, {name: slurmctld.service}]
    health:
      command: scontrol ping | grep 'is UP'
      interval: 5s
      failures: 3
      startup: 1m
    rollout: {minReady: 5s}

  - name: compute
    count: 2
    after: [controller] # so the controller knows of a node before that node calls
    packages: [munge, slurmd, slurm-client]
    ports: [6818, 60001-60200] # slurmd and srun; add those that your jobs use between nodes
    # Debian 13's package starts slurmd as it is installed, and waits 90 s for it. This holds it back until its settings are there.
    preNetwork: |
      mkdir -p /etc/systemd/system/slurmd.service.d
      printf '[Unit]\nConditionPathExists=/etc/slurm/slurm.conf\n' >/etc/systemd/system/slurmd.service.d/wait.conf
    files:
      - *key
      - {<<: *config, restart: [slurmd.service]}
    units: [{name: munge.service}, {name: slurmd.service}]
    # It passes while the controller hears this node. One that you have drained is still healthy.
    health:
      command: |
        state=$(sinfo --noheader --nodes "$MUSTER_NODE" --format %T)
        echo "Slurm has this node as: $state"
        [[ $state =~ ^(idle|mixed|allocated|completing|planned|reserved|maint|draining|drained)[-+$@]?$ ]]
      interval: 5s
      failures: 3
      startup: 1m
    rollout: {maxUnavailable: 25%, minReady: 5s}
    hooks:
      # Before a node is removed, replaced or rebooted, its jobs get this long to finish. Then the rollout stops, and kills none.
      drain:
        timeout: 1h
        command: |
          known=$(sinfo --noheader --nodes "$MUSTER_NODE" --format %N)
          [ -n "$known" ] || exit 0
          scontrol update NodeName="$MUSTER_NODE" State=DRAIN Reason=muster
          until jobs=$(squeue --noheader --nodelist "$MUSTER_NODE") && [ -z "$jobs" ]; do sleep 2; done
      # The new server takes jobs again, as does the old one after a reboot, or if the change is called off.
      ready: &resume |
        reason=$(sinfo --noheader --nodes "$MUSTER_NODE" --format %E)
        [ "$reason" != muster ] || scontrol update NodeName="$MUSTER_NODE" State=RESUME
        while sinfo --noheader --nodes "$MUSTER_NODE" --format %T | grep -F '*'; do sleep 1; done # a star means not heard yet
      undrain: *resume

outputs:
  # Where to log in and submit jobs.
  controller:
    template: |
      {{ (index .Roles.controller 0).Address }}

# "muster inventory" has a group for each role.
inventory: {style: plain}
