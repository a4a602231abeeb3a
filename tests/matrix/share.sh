#!/bin/sh
# Serves this machine's files to a virtual machine, read-only but for the folders named.
# Run it as root, in a mount namespace of its own. It ends when the virtual machine does.
#
# Usage: share.sh SOCKET GROUP EMPTY_FOLDER [WRITABLE_FOLDER...]
set -eu
socket=$1 group=$2 view=$3
shift 3

disks=$(findmnt --real --list --noheadings --output TARGET | grep -v '^/\(proc\|sys\|dev\|run\)\b' |
    sed '1i /\n/tmp' | LC_ALL=C sort -u)
mount -t tmpfs none "$view"
mkdir "$view/root"
echo "$disks" | while IFS= read -r disk; do
    # One that root cannot reach, such as another user's FUSE mount, is left out.
    [ ! -e "$disk" ] || mount --bind -o ro "$disk" "$view/root$disk"
done
for folder; do
    mount --bind "$folder" "$view/root$folder"
done

server=/usr/libexec/virtiofsd
[ -x $server ] || server=/usr/lib/qemu/virtiofsd
exec $server --socket-path="$socket" --socket-group="$group" \
    -o source="$view",cache=always,sandbox=chroot,announce_submounts
