# Shared by the scripts beside it, for Debian and Ubuntu.

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

apt_install() {
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

make_venv() {
    [ -x "$1/bin/pip" ] && return
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    python3 -c 'import sys; sys.version_info >= (3, 11) or sys.exit("pemwatch needs Python 3.11 or newer")'
    python3 -m venv "$1"
}
