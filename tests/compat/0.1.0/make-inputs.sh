#!/bin/sh
# How this folder's programs, logs and databases were made. Never run it again: they stand for files
# that users have.
#
# Usage, as root: make-inputs.sh BUILD     the build of release 0.1.0
set -eu
here=$(cd "$(dirname "$0")" && pwd)
build=$(cd "$1" && pwd)
if [ -e "$here/one.reel" ]; then
    echo "$0: the inputs exist, and must not be remade" >&2
    exit 1
fi
# A private /srv and host name keep this machine's names out of the files.
[ $# -eq 2 ] || exec unshare --mount --uts "$0" "$build" unshared
mount -t tmpfs none /srv
mkdir -p /srv/example/bin /srv/example/lib
cd /srv/example
cp "$build/bin/stackreel" bin
cp -P "$build"/lib/libstackreel.* lib
cp "$here/app.c" "$here/stackreel.h" .

# Programs that are run again, with later libraries.
compile() { gcc -O2 -g -I. -Llib app.c -pthread "$@"; }
compile -o app-shared -lstackreel
strip --strip-debug lib/libstackreel.a
compile -o app-static lib/libstackreel.a -llz4 -lz -lm

# The logs' C library has a build id of its own, so that no machine has symbols for it.
for name in ld-linux-x86-64.so.2 libc.so.6 libm.so.6; do
    cp -L "$(gcc -print-file-name=$name)" lib
    id=$(readelf -n lib/$name | sed -n 's/.*Build ID: //p')
    python3 - lib/$name "$id" <<'END'
import pathlib, sys
path, build_id = pathlib.Path(sys.argv[1]), bytes.fromhex(sys.argv[2])
path.write_bytes(path.read_bytes().replace(build_id, build_id[::-1]))
END
done
compile -o app -lstackreel \
    "-Wl,--dynamic-linker=$PWD/lib/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,$PWD/lib"

hostname web1
bin/stackreel record -o one.reel --heap-interval 1 --wait-threshold 0 --lossless -- ./app work 6
hostname web2
bin/stackreel record -o two.reel --heap-interval 16K --hz 250 --lossless -- ./app work 24
rm -r lib
bin/stackreel analyze one.reel -o one.db
bin/stackreel analyze one.reel two.reel -o fleet.db
bin/stackreel bundle one.reel -o bundle
tar --owner=0 --group=0 -cf bundle.tar bundle

# A sample in the vDSO would have a name only under this kernel.
if bin/stackreel query fleet.db 'select module from modules' | grep vdso; then exit 1; fi
cp one.reel two.reel "$here"
for file in app app-shared app-static one.db fleet.db bundle.tar; do
    gzip -9n <$file >"$here/$file.gz"
done
