// Writes Go's profiles, as debug=1 text and as protobuf, from call paths that the tests know.
// It builds with gc and with gccgo.
package main

import (
	"os"
	"reflect"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

const blockSize = 4096

var kept = make([][]byte, 0, 1000)

// inner and middle are small enough to be inlined.
func inner() {
	kept = append(kept, make([]byte, blockSize))
}

func middle() {
	inner()
}

//go:noinline
func outer(blocks int) {
	for i := 0; i < blocks; i++ {
		middle()
	}
}

//go:noinline
func recurse(levels int) {
	if levels > 1 {
		recurse(levels - 1)
	} else {
		middle()
	}
	calls++
}

var calls int

//go:noinline
func reflected() {
	outer(5)
	calls++
}

type store struct{ blocks int }

//go:noinline
func (s store) fill() {
	outer(s.blocks)
	calls++
}

// A call of the promoted method through an interface passes a wrapper that nobody wrote.
type shop struct {
	name string
	store
}

var filler interface{ fill() } = &shop{"shop", store{7}}

//go:noinline
func allocate() {
	outer(10)
	recurse(3)
	recurse(200)
	reflect.ValueOf(reflected).Call(nil)
	filler.fill()
	calls++
}

func receive(c chan int) {
	<-c
}

//go:noinline
func parked(c chan int) {
	receive(c)
	calls++
}

//go:noinline
func hold(lock *sync.Mutex, held chan int) {
	lock.Lock()
	held <- 1
	// The lock's first word changes when a second goroutine asks for it.
	for atomic.LoadInt32((*int32)(unsafe.Pointer(lock))) == 1 {
		time.Sleep(time.Millisecond)
	}
	time.Sleep(200 * time.Millisecond)
	lock.Unlock()
	held <- 1
}

//go:noinline
func contend() {
	var lock sync.Mutex
	held := make(chan int, 2)
	go hold(&lock, held)
	<-held
	lock.Lock()
	<-held
}

func save(profile, name string, debug int) {
	file, err := os.Create(name)
	if err == nil {
		err = pprof.Lookup(profile).WriteTo(file, debug)
	}
	if err != nil || file.Close() != nil {
		panic(name)
	}
}

// Allocations reach the profile two collections later.
func publish() {
	for i := 0; i < 3; i++ {
		runtime.GC()
	}
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	never := make(chan int)
	for i := 0; i < 3; i++ {
		go parked(never)
	}
	contend()
	for _, name := range []string{"old.txt", "heap.txt"} {
		allocate()
		publish()
		save("heap", name, 1)
	}
	save("heap", "heap.pb.gz", 0)
	for _, profile := range []string{"block", "mutex", "goroutine", "threadcreate"} {
		save(profile, profile+".txt", 1)
		save(profile, profile+".pb.gz", 0)
	}
}
