// Spins below each kind of wrapper that the gc compiler makes, and prints the stack that the
// runtime itself reports there.
package main

import (
	"fmt"
	"runtime"
	"strings"
	"time"
)

var sink int

//go:noinline
func spin() {
	for start := time.Now(); time.Since(start) < 100*time.Millisecond; {
		for i := 0; i < 100000; i++ {
			sink += i
		}
	}
}

//go:noinline
func work() {
	spin()
	pcs := make([]uintptr, 64)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)])
	var names []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		names = append([]string{frame.Function}, names...)
	}
	fmt.Println(strings.Join(names, ";"))
}

func inlinedOnce() {
	work()
}

type till struct{ a, b int }

func (till) Ring() {
	inlinedOnce()
}

type shop struct {
	name string
	till
}

var anyRinger interface{ Ring() } = &shop{}
var methodValue = till{}.Ring

//go:noinline
func withArgument(done chan bool) {
	work()
	done <- true
}

//go:noinline
func deferring(done chan bool) {
	for i := 0; i < 1; i++ {
		defer withArgument(done)
	}
}

func main() {
	done := make(chan bool, 1)
	anyRinger.Ring()
	methodValue()
	go withArgument(done)
	<-done
	deferring(done)
}
