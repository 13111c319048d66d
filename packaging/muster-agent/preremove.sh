#!/bin/sh
# On removal, as against an upgrade, rpm passes 0 and dpkg passes remove.
case $1 in 0 | remove)
	systemctl --no-reload disable muster-agent.service || true
	[ ! -d /run/systemd/system ] || systemctl stop muster-agent.service || true
	;;
esac
