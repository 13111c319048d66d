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

# Enabling also reloads systemd.
systemctl --quiet enable muster-install.service
systemctl --no-block start muster-install.service
