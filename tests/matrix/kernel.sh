# shellcheck shell=sh
# Debian's kernels, each with an initramfs that can mount this machine's files.

# shellcheck source=tests/matrix/debian.sh
. "$MATRIX/debian.sh"

suite_of_kernel() {
    case $1 in
    linux6.1) echo bookworm ;;
    linux6.12) echo trixie ;;
    *) fail "no kernel is called '$1'; there are linux6.1 and linux6.12" ;;
    esac
}

# copy_modules UNPACKED_PACKAGE FOLDER: numbered in the order of loading.
copy_modules() (
    release=$(basename "$1"/lib/modules/*)
    depmod --basedir "$1" "$release"
    needed=$(modprobe --dirname "$1" --set-version "$release" --config /dev/null --show-depends \
        --all virtio_pci virtiofs)
    number=10
    for module in $(echo "$needed" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'); do
        case $module in
        *.xz) xz -dc "$module" ;;
        *) cat "$module" ;;
        esac >"$2/$number.ko"
        number=$((number + 1))
    done
)

# fetch_kernel NAME: leaves vmlinuz and modules/ in $CACHE/NAME.
fetch_kernel() (
    [ ! -d "$CACHE/$1" ] || return 0
    suite=$(suite_of_kernel "$1")
    debian_update "$suite"
    package=$(debian_apt "$suite" apt-cache depends linux-image-cloud-amd64 |
        sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
    case $package in
    "linux-image-${1#linux}."*) ;;
    *) fail "$suite's kernel is '$package', not $1" ;;
    esac

    work=$(mktemp -d "$CACHE/$1.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cd "$work" || exit
    debian_apt "$suite" apt-get download "$package"
    dpkg-deb --extract ./*.deb package
    [ -e package/lib ] || ln -s usr/lib package/lib
    mkdir -p kernel/modules
    cp package/boot/vmlinuz-* kernel/vmlinuz
    copy_modules "$work/package" kernel/modules
    mv -T kernel "$CACHE/$1" || [ -d "$CACHE/$1" ]
)

# prepare_kernel NAME: gets it, and all that is needed to boot it.
prepare_kernel() {
    install_missing busybox-static cpio debian-archive-keyring kmod mount qemu-system-x86 sudo \
        xz-utils
    # Debian 12's qemu brings its own.
    [ -x /usr/lib/qemu/virtiofsd ] || install_missing virtiofsd
    fetch_kernel "$1"
}

# make_initramfs NAME FOLDER: prints an archive of what is in the folder, and what boots that kernel.
make_initramfs() (
    cp -r "$CACHE/$1/modules" /bin/busybox "$2"
    cp "$MATRIX/init.sh" "$2/init"
    cd "$2" || exit
    find . | cpio --quiet --create --format=newc --owner=0:0
)
