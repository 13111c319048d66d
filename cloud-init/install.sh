#!/bin/sh
# Installs and starts the agent, however long the coordinator takes to answer. It runs at each boot until it has.
set -eu
export LC_ALL=C

dir=/var/lib/muster-install
agent=/usr/bin/muster-agent
draft=/usr/bin/.muster-agent.new
read -r sha256 url <"$dir/source"
coordinator=${url#https://}
coordinator=${coordinator%%/*}
said=
pause=500 # milliseconds

# say CAUSE DETAIL [EVIDENCE]: the console is a node's only voice until it enrols. Evidence alone is no news.
say() {
    [ "$1 $2" != "$said" ] || return 0
    said="$1 $2"
    line="muster-boot: $1: $2${3:+ ($3)}"
    printf '%s\n' "$line"
    printf '%s\n' "$line" >>/var/log/muster-install.log || true
    if [ -c /dev/console ]; then printf '\n%s\n' "$line" >/dev/console || true; fi
}

is_agent() {
    [ -f "$1" ] && [ "$(sha256sum <"$1")" = "$sha256  -" ]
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
    # Without an empty --capath, curl would trust the system's authorities as well.
    mkdir -p "$dir/empty"
    status=0
    message=$(curl -q --silent --show-error --fail --globoff --noproxy '*' --proto =https \
        --cacert "$dir/root.pem" --capath "$dir/empty" \
        --connect-timeout 10 --speed-limit 1024 --speed-time 30 --max-time 1800 --max-filesize 268435456 \
        --output "$draft" "$url" 2>&1) || status=$?
    if [ "$status" != 0 ]; then
        explain "$status" "$(printf '%s\n' "$message" | head -n 1 | tr -cd ' -~' | cut -c 1-200)"
        return 1
    fi
    is_agent "$draft" && return
    say download "the file from $coordinator fails its checksum" "its SHA-256 should be $sha256"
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

origin="came with the image"
if ! is_agent "$agent"; then
    origin="came from $coordinator"
    until download; do
        rm -f "$draft" || true
        back_off
    done
    attempt chmod 755 "$draft"
    attempt sync "$draft"
    attempt mv -f "$draft" "$agent"
fi
attempt chmod 755 "$agent"
if selinuxenabled 2>/dev/null; then attempt restorecon "$agent"; fi
attempt systemctl enable muster-agent.service
# Said first, because the last line counts and the agent may have its own to add.
say installed "the agent $origin"
# A restart, in case the image's own agent is running.
attempt systemctl --no-block restart muster-agent.service
systemctl --quiet disable muster-install.service
