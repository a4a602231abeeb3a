// Is in the kernel below more of a stack than the kernel copies, so that the call chain is needed.
package main

import (
	"runtime"
	"syscall"
	"time"
)

var buffer = make([]byte, 1<<20)

//go:noinline
func descend(file, depth int) byte {
	var room [1024]byte
	room[depth] = byte(file)
	if depth == 0 && file < 0 {
		return 0
	}
	if depth > 0 {
		return descend(file, depth-1) + room[file&1023]
	}
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
		syscall.Read(file, buffer)
	}
	return room[file]
}

func main() {
	file, _ := syscall.Open("/dev/zero", syscall.O_RDONLY, 0)
	// Grows the stack first, since older Go for AArch64 does not move frame pointers along.
	if runtime.GOARCH == "arm64" {
		descend(-1, 59)
	}
	descend(file, 59)
}
