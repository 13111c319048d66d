# nfpm's settings for both packages. build adds a package's own, and runs nfpm in the staged tree.
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: admin
maintainer: muster maintainers <maintainers@users.noreply.muster.example>
homepage: https://github.com/muster/muster
license: Apache-2.0
# gzip is what the oldest rpm and dpkg read.
rpm: {buildhost: localhost, compression: gzip}
deb: {compression: gzip}
