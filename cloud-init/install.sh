#!/bin/sh
# Installs and starts the agent, however long the coordinator takes to answer. It runs at each boot until it has.
set -eu
# needrestart would restart services after apt, cloud-init and this unit among them.
export LC_ALL=C DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1

dir=/var/lib/muster-install
agent=/usr/bin/muster-agent
log=/var/log/muster-install.log
# Where the agent comes from, its version and each coordinator's URL. Each later line is "ARCH FORMAT SHA256".
read -r from version urls <"$dir/source"
coordinator="the coordinator"
said=
pause=500 # milliseconds

# relabel PATH...: gives files the SELinux labels that the policy has for their paths.
relabel() {
    if selinuxenabled 2>/dev/null; then restorecon -R -i "$@"; fi
}

# say CAUSE DETAIL [EVIDENCE]: the console is a node's only voice until it enrols. Evidence alone is no news.
say() {
    [ "$1 $2" != "$said" ] || return 0
    said="$1 $2"
    line="muster-boot: $1: $2${3:+ ($3)}"
    printf '%s\n' "$line"
    printf '%s\n' "$line" >>"$log" || true
    relabel "$log" || true
    if [ -c /dev/console ]; then printf '\n%s\n' "$line" >/dev/console || true; fi
}

# digest FORMAT: prints the SHA-256 of that file for this machine, if the coordinator has one.
digest() {
    sed -n "s/^$arch $1 //p" "$dir/source"
}

# matches FILE FORMAT
matches() {
    [ -f "$1" ] && [ "$(sha256sum <"$1")" = "$(digest "$2")  -" ]
}

# explain STATUS MESSAGE: says why curl failed.
explain() {
    case "$1 $2" in
    "6 "* | "7 "* | "28 "*[Cc]onnect* | "28 "*Resolv*)
        say no-route "cannot reach the coordinator at $coordinator" "$2" ;;
    "60 "*"not yet valid"* | "60 "*"not activated"* | "60 "*expired*)
        say clock "the coordinator's certificate is not valid by this node's clock" "which reads $(date -u +%Y-%m-%dT%H:%M:%SZ); $2" ;;
    "51 "* | "60 "*)
        say certificate "what answers at $coordinator lacks this cluster's certificate for that address" "$2" ;;
    "23 "*)
        say install "cannot write $draft" "$2" ;;
    "127 "*)
        say install "the image has neither curl nor this agent; use one that has either" ;;
    *)
        say download "cannot download the agent from $coordinator: curl's error $1" "$2" ;;
    esac
}

download() {
    url=${urls%% *}
    coordinator=${url#https://}
    coordinator=${coordinator%%/*}
    # The next attempt goes to the next coordinator, if there are standbys.
    [ "$url" = "$urls" ] || urls="${urls#* } $url"
    # Without an empty --capath, curl would trust the system's authorities as well.
    mkdir -p "$dir/empty"
    status=0
    message=$(curl -q --silent --show-error --fail --globoff --noproxy '*' --proto =https \
        --cacert "$dir/root.pem" --capath "$dir/empty" \
        --connect-timeout 10 --speed-limit 1024 --speed-time 30 --max-time 1800 --max-filesize 268435456 \
        --output "$draft" "$url$(digest "$format")" 2>&1) || status=$?
    if [ "$status" != 0 ]; then
        explain "$status" "$(printf '%s\n' "$message" | head -n 1 | tr -cd ' -~' | cut -c 1-200)"
        return 1
    fi
    matches "$draft" "$format" && return
    say download "the file from $coordinator fails its checksum" "its SHA-256 should be $(digest "$format")"
    return 1
}

# Each pause doubles, up to 15 s, less up to half of it so that a fleet does not retry in step.
back_off() {
    random=$(od -An -N2 -tu2 /dev/urandom)
    ms=$((pause - random % (pause / 2)))
    sleep "$((ms / 1000)).$((ms % 1000 / 100))"
    pause=$((pause < 7500 ? pause * 2 : 15000))
}

# attempt COMMAND...: after a failure, systemd runs the script again.
attempt() {
    output=$("$@" 2>&1) && return
    say install "cannot run $*" "$(printf '%s\n' "$output" | tail -n 1)"
    exit 1
}

give_up() {
    say install "$1"
    exit 1
}

# The operator's scripts run meanwhile, and one that found the package manager locked would fail the node.
# The wait is short, so that a script that hangs leaves the node with an agent to say so.
await_scripts() {
    for _ in $(seq 120); do
        [ "$(systemctl is-active cloud-final.service)" = activating ] || return 0
        sleep 1
    done
}

from_coordinator() {
    until matches "$draft" "$format" || download; do
        rm -f "$draft" || true
        back_off
    done
    # Whichever version the image has gives way. The SHA-256 stands in for a signature.
    case $format in
    rpm) attempt rpm --upgrade --oldpackage --replacepkgs --nosignature "$draft" ;;
    deb) attempt dpkg --force-confold --install "$draft" ;;
    binary)
        attempt chmod 755 "$draft"
        attempt sync "$draft"
        attempt mv -f "$draft" "$agent"
        ;;
    esac
}

# The repository's own signatures vouch for the package, which its keeper may have signed again.
from_repository() {
    case $format in
    rpm) attempt "$(command -v dnf || echo yum)" -y install "muster-agent-$version" ;;
    deb)
        apt-get -q update >/dev/null 2>&1 || true # another of its sources may be out of reach
        attempt apt-get -qy --allow-downgrades -o Dpkg::Options::=--force-confold install "muster-agent=$version-1"
        ;;
    binary) give_up "neither rpm nor dpkg manages this image, so agentFrom cannot be repository" ;;
    esac
}

arch=$(uname -m)
case $arch in
x86_64) arch=amd64 ;;
aarch64) arch=arm64 ;;
esac

# An image can have both tools. The one that counts is the one that installed the system.
if [ -n "$(digest deb)" ] && dpkg-query --search /usr/bin/env >/dev/null 2>&1; then
    format=deb draft=$dir/muster-agent.deb
elif [ -n "$(digest rpm)" ] && rpm --query --file /usr/bin/env >/dev/null 2>&1; then
    format=rpm draft=$dir/muster-agent.rpm
else
    format=binary draft=/usr/bin/.muster-agent.new
fi

origin="came with the image"
if [ "$from" = image ]; then
    [ -f "$agent" ] || give_up "agentFrom is image, and the image has no $agent"
elif [ -z "$(digest binary)" ]; then
    give_up "the coordinator has no agent for $arch; install muster from a package, which has amd64 and arm64"
elif [ -e "$dir/unfinished" ] || ! matches "$agent" binary; then
    # A package that was cut short can have left the right binary, and no unit.
    attempt touch "$dir/unfinished"
    [ "$format" = binary ] || await_scripts
    if [ "$from" = repository ]; then
        from_repository
        origin="came from a repository ($format)"
    else
        from_coordinator
        origin="came from $coordinator ($format)"
    fi
    matches "$agent" binary || give_up "$agent is not the agent $version: its SHA-256 should be $(digest binary)"
    attempt sync "$agent"
    rm -f "$draft" "$dir/unfinished"
fi
attempt chmod 755 "$agent"
# A unit in /etc would hide the package's.
[ -f /usr/lib/systemd/system/muster-agent.service ] || attempt install -m 644 "$dir/muster-agent.service" /etc/systemd/system/
attempt relabel "$agent" /etc/systemd/system/muster-agent.service "$dir"
attempt systemctl enable muster-agent.service
# Said first, because the last line counts and the agent may have its own to add.
say installed "the agent $origin"
# A restart, in case the image's own agent is running.
attempt systemctl --no-block restart muster-agent.service
systemctl --quiet disable muster-install.service
