#!/bin/sh
# Writes the agent's config, and leaves all waiting to muster-install.service.
# This is a script because a later part's write_files or runcmd would replace those of a cloud-config.
set -eu

# put MODE PATH: the content comes on stdin, which keeps it out of any process's arguments.
put() {
    mkdir -p "${2%/*}"
    (umask 077 && cat >"$2.new")
    chmod "$1" "$2.new"
    sync "$2.new"
    mv -f "$2.new" "$2"
    if selinuxenabled 2>/dev/null; then restorecon "${2%/*}" "$2"; fi
}

umask 022
put 600 '{{.ConfigPath}}' <<'MUSTER_END'
{{.ConfigJSON}}
MUSTER_END

put 644 /var/lib/muster-install/root.pem <<'MUSTER_END'
{{.RootCA}}
MUSTER_END

put 644 /var/lib/muster-install/source <<'MUSTER_END'
{{.AgentSource}}
MUSTER_END

put 644 /var/lib/muster-install/install.sh <<'MUSTER_END'
{{template "install.sh"}}
MUSTER_END

put 644 /etc/systemd/system/muster-install.service <<'MUSTER_END'
{{template "muster-install.service"}}
MUSTER_END

put 644 /var/lib/muster-install/muster-agent.service <<'MUSTER_END'
{{.AgentUnit}}
MUSTER_END

# {{if .HasParts}}
# cloud-init forgets its errors when it next starts, which can be before the agent has read them.
put 644 /etc/systemd/system/cloud-init-local.service.d/muster.conf <<'MUSTER_END'
[Service]
ExecStartPre=-/bin/cp --no-clobber /var/lib/cloud/data/status.json /var/lib/cloud/instance/muster-first-boot.json
MUSTER_END

if [ ! -e /var/lib/cloud/instance/muster-joined ]; then
    echo "muster's part handler could not join the cloud-configs; see /var/log/cloud-init.log" \
        >>/var/lib/cloud/instance/muster-failures
fi
# {{end}}

# Enabling also reloads systemd.
systemctl --quiet enable muster-install.service
systemctl --no-block start muster-install.service

# {{if and .HasParts (or .SSHUser .SSHKeys)}}
# cloud-init makes the default user last, and stops at the first user that it cannot make.
if grep -q "'users[-_]groups'" /var/lib/cloud/data/status.json; then
    put 644 /var/lib/muster-install/admin-alone.yaml <<'MUSTER_END'
{users: [default], groups: [], ssh_deletekeys: false}
MUSTER_END
    for module in users_groups ssh; do
        CLOUD_CFG=/var/lib/muster-install/admin-alone.yaml cloud-init single --name "$module" --frequency always
    done
fi
# {{end}}
