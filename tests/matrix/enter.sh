#!/bin/sh
# Runs a command with a folder as its root. The mounts, and all that it starts, end with it.
#
# Usage, as root: tests/matrix/enter.sh ROOT COMMAND [ARGUMENT...]
set -eu
[ $$ = 1 ] || exec unshare --mount --pid --kill-child "$0" "$@"
root=$1
shift

mount --bind "$root" "$root"
cd "$root"
mount -t proc none proc
mount --rbind /sys sys
mount --rbind /dev dev
mount -t tmpfs none dev/shm
cp /etc/hosts /etc/resolv.conf etc/

# The kernel denies user namespaces in a chroot, unless that is the top of the mounts.
mount --move . /
# This shell stays, to reap orphans.
chroot . env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin \
    ${http_proxy:+"http_proxy=$http_proxy"} "$@" || exit
