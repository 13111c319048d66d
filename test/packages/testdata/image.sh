#!/bin/sh
# image.sh rpm|deb|binary: makes the lab's node into an image that is managed by rpm, by dpkg or by neither.
# The packages in /older become a repository, which nothing names yet.
set -eu

# Unlike a real server, the lab's node drops man pages.
grep -l path-exclude /etc/dpkg/dpkg.cfg.d/* | xargs rm
[ "$1" = deb ] || sed -i '\,^/usr/bin/env$,d' /var/lib/dpkg/info/coreutils.list

mkdir /srv/repository
cd /srv/repository
case $1 in
deb)
	cp /older/muster-agent_*.deb .
	apt-ftparchive packages . >Packages
	;;
rpm)
	mkdir -p /etc/rpm /etc/dnf/vars /etc/yum.repos.d
	echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros
	echo 9 >/etc/dnf/vars/releasever
	printf '%s\n' 'Name: coreutils' 'Version: 1' 'Release: 1' 'Summary: stand-in' 'License: none' 'BuildArch: noarch' \
		%description %files '%ghost /usr/bin/env' >/tmp/coreutils.spec
	rpmbuild --quiet -bb --define '_topdir /tmp/build' /tmp/coreutils.spec
	rpm --install --justdb /tmp/build/RPMS/noarch/*.rpm
	cp /older/muster-agent-*.rpm .
	createrepo_c --quiet .
	;;
esac
