#!/bin/sh
# On removal, as against an upgrade, rpm passes 0 and dpkg passes remove. The user stays, because it owns the state.
case $1 in 0 | remove)
	rm -f /etc/systemd/system/multi-user.target.wants/muster@*.service
	[ ! -d /run/systemd/system ] || systemctl stop 'muster@*.service' || true
	;;
esac
