# Debian roots from this machine's own mirror, by default of the release that it runs.
# shellcheck shell=bash

# shellcheck source=/dev/null
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" | sed -n 1p)
repository=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")

# make_fresh_root RELEASE [PACKAGE]...: sets $root to a minimal one, in which nobody may use sudo.
# It is removed when the script ends.
make_fresh_root() {
	root=$(mktemp -d)
	trap 'rm -rf --one-file-system "$root"' EXIT
	chmod 755 "$root"
	debootstrap --variant=minbase --include="sudo ${*:2}" "$1" "$root" "$mirror" >/dev/null
	printf 'Defaults !fqdn\nnobody ALL=(root) NOPASSWD: ALL\n' >"$root/etc/sudoers.d/nobody"
	cp -r /etc/apt/apt.conf.d/. "$root/etc/apt/apt.conf.d" # any proxy
}

# Puts a clone of the last commit at /rdmapkt there.
clone_into_root() {
	git -c safe.directory='*' clone --quiet "file://$repository" "$root/rdmapkt"
}

inside() {
	"$repository/tests/release/enter" "$root" "$@"
}

# expect PATTERN COMMAND...: it succeeds there as nobody, without a network, and prints that.
expect() {
	local pattern=$1 output

	shift
	if ! output=$(inside unshare --net setpriv --reuid=nobody --regid=nogroup --clear-groups \
		"$@" 2>&1) || ! grep -q -- "$pattern" <<<"$output"; then
		printf 'FAILED: %s\n%s\n' "$*" "$output" >&2
		exit 1
	fi
	echo "ok: $*"
}

# run_cases FILE [PYTEST ARGS]: one of the Python files here, in a network with no way out.
run_cases() {
	unshare --net env --chdir="$repository" PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m pytest \
		-c tests/pytest.ini -o pythonpath='. lab' -q "tests/release/$1" "${@:2}"
}

# expect_installed PREFIX
expect_installed() {
	RDMAPKT_ROOT=$root RDMAPKT_PREFIX=$1 run_cases installed.py
}
