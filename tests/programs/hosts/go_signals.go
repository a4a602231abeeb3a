// Go's runtime sets its handlers and masks by raw system calls, and dies of a signal that it does
// not expect.
package main

import (
	"os"
	"os/signal"
	"strconv"
	"syscall"
)

// Builds with go_calls_c.go replace this.
var workInC = func() {}

func cpuTime() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func work(sums chan<- int) {
	sum := 0
	for end := cpuTime() + 100e6; cpuTime() < end; {
		for i := 0; i < 1000000; i++ {
			sum += i
		}
		workInC()
	}
	sums <- sum
}

func workInThreads() {
	sums := make(chan int)
	for i := 0; i < 3; i++ {
		go work(sums)
	}
	for i := 0; i < 3; i++ {
		<-sums
	}
}

func main() {
	workInThreads()

	// The runtime preempts with SIGURG, so that is the one signal not to ask for.
	caught := make(chan os.Signal, 100)
	for number := 1; number <= 64; number++ {
		if syscall.Signal(number) != syscall.SIGURG {
			signal.Notify(caught, syscall.Signal(number))
		}
	}
	workInThreads()
	for _, number := range []syscall.Signal{syscall.SIGTRAP, syscall.SIGUSR1, 64} {
		syscall.Kill(os.Getpid(), number)
		os.Stdout.WriteString("caught " + (<-caught).String() + "\n")
	}
	os.Stdout.WriteString("others " + strconv.Itoa(len(caught)) + "\n")
	os.Stdout.WriteString("fact cpu " + strconv.FormatInt(cpuTime(), 10) + "\n")
}
