// Calls the C API through each kind of function that gccgo makes up.
package main

//extern stackreel_kind
func stackreelKind(name, unit *byte) int32

//extern stackreel_event
func stackreelEvent(kind int32, value int64, skip uint32)

var kind int32
var done = make(chan bool)

//go:noinline
func note(value int64, skip uint32) {
	stackreelEvent(kind, value, skip)
}

type till struct{ rung int64 }

//go:noinline
func (t *till) Ring(value int64, skip uint32) {
	note(value, skip)
	t.rung++
}

// Ring is promoted, so shop gets a stub for it.
type shop struct {
	name string
	till
}

type ringer interface{ Ring(int64, uint32) }

var anyRinger ringer = &shop{}
var methodValue = (&till{}).Ring

//go:noinline
func through_stub() {
	anyRinger.Ring(1, 0)
	anyRinger.Ring(2, 2)
}

//go:noinline
func throughMethodValue() {
	methodValue(3, 0)
	methodValue(4, 2)
}

//go:noinline
func recovering(value int64, skip uint32) {
	recover()
	note(value, skip)
}

//go:noinline
func throughDefer() {
	defer recovering(5, 0)
	defer recovering(6, 2)
}

//go:noinline
func inGoroutine(value int64) {
	note(value, 1)
	done <- true
}

// Its frames are so large that the stack must be extended on the way down.
//
//go:noinline
func grow(depth int) byte {
	var block [40000]byte
	for i := range block {
		block[i] = byte(i + depth)
	}
	if depth == 0 {
		note(8, 1)
		note(9, 151)
		return 0
	}
	return grow(depth-1) + block[depth]
}

func main() {
	kind = stackreelKind(&[]byte("step\x00")[0], &[]byte("count\x00")[0])
	through_stub()
	throughMethodValue()
	throughDefer()
	go inGoroutine(7)
	<-done
	grow(150)
}
