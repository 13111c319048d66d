#!/bin/sh
set -e

getent group muster >/dev/null || groupadd --system muster
getent passwd muster >/dev/null ||
	useradd --system --gid muster --home-dir /var/lib/muster --no-create-home --shell /usr/sbin/nologin --comment 'muster coordinator' muster

# The service can write nowhere else but in its state directory.
[ -e /var/backups/muster ] || install -d -o muster -g muster -m 700 /var/backups/muster

# A restart changes no node, and keeps the daemons as new as the commands.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	systemctl try-restart 'muster@*.service' || true
fi
