name: muster-agent
description: |-
  muster's agent, which runs on every node
  It enrols with a coordinator, gossips the node's facts and brings the node up.
scripts: {postinstall: packaging/reload.sh, preremove: packaging/preremove.sh, postremove: packaging/reload.sh}
contents:
  - {src: usr/bin/muster-agent, dst: /usr/bin/muster-agent}
  - {src: usr/lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: usr/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: usr/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: usr/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: usr/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: usr/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {dst: /usr/share/licenses/muster-agent, type: dir, packager: rpm}
  - {src: usr/share/doc/muster-agent/LICENSE, dst: /usr/share/licenses/muster-agent/LICENSE, type: license, packager: rpm}
  - {src: usr/share/doc/muster-agent/LICENSE, dst: /usr/share/doc/muster-agent/copyright, packager: deb}
  - {dst: /etc/muster, type: dir}
  - {src: packaging/agent.env, dst: /etc/muster/agent.env, type: config|noreplace, file_info: {mode: 0600}}
