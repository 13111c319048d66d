#!/bin/sh
# Restarts nothing: one of the agent's own steps may be what upgrades its package, and a restart would kill that step.
[ ! -d /run/systemd/system ] || systemctl daemon-reload || true
