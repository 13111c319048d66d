# shellcheck shell=bash
# What every part of the lab script uses.

readonly LAB_DIR=${MUSTER_LAB_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/muster-lab}
# shellcheck disable=SC2034 # The other parts use it.
readonly LABEL=muster.test

say() {
	echo "lab: $*" >&2
}

die() {
	say "$@"
	exit 1
}

# need COMMAND PACKAGE
need() {
	command -v "$1" >/dev/null || die "$1 is not installed (Debian's package: $2)"
}

need_docker() {
	need docker docker.io
	timeout 30 docker version >/dev/null || die "the Docker daemon does not answer"
}

# lock NAME: holds the lock until the script ends, so that a second run waits and then finds the work done.
lock() {
	local fd
	mkdir -p "$LAB_DIR"
	exec {fd}>"$LAB_DIR/$1.lock"
	flock --nonblock "$fd" && return
	say "waiting for another run that works on the $1"
	flock --timeout 2400 "$fd" || die "gave up waiting for $LAB_DIR/$1.lock"
}

# logged LOG SECONDS COMMAND...: runs the command under a deadline, and shows its log only if it fails.
logged() {
	local log=$1 seconds=$2 status=0
	shift 2
	timeout --foreground "$seconds" "$@" </dev/null &>>"$log" || status=$?
	((status)) || return 0
	tail -n 30 "$log" >&2
	((status != 124)) || die "$1 did not finish in $seconds s; see $log"
	die "$1 failed with status $status; see $log"
}
