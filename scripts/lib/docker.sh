# shellcheck shell=bash
# Helpers for the checks that run containers without a registry. Source common.sh first.

require_docker() {
	docker info >/dev/null 2>&1 || die "cannot reach Docker; install it, start it, and join the docker group"
}

# import_debian IMAGE SCRATCH_DIR makes an image of Debian 12 with ZooKeeper's jars,
# labelled firn-check=IMAGE. Its root file system takes minutes to make, so it
# is kept between runs.
import_debian() {
	local archive=${XDG_CACHE_HOME:-$HOME/.cache}/firn/bookworm-zookeeper.tar
	if [[ ! -f $archive ]]; then
		require_packages mmdebstrap debian-archive-keyring
		say "making $archive"
		as_root nice mmdebstrap --quiet --variant=apt \
			--include=ca-certificates,default-jre-headless,libzookeeper-java bookworm - >"$2/debian.tar"
		mkdir -p "${archive%/*}"
		mv "$2/debian.tar" "$archive"
	fi
	docker import --change "LABEL firn-check=$1" "$archive" "$1" >/dev/null
}
