// "serve PORT" is an HTTP server with a frameless leaf, deep recursion and garbage to collect.
// "load PORT" keeps one busy. "work" does the server's work for a while, and exits with status 7.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

//go:noinline
func leaf(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum = sum*31 + i
	}
	return sum
}

//go:noinline
func callerOfLeaf() int { return leaf(60000) + 1 }

// The stack grows, and far beyond what the kernel copies.
//
//go:noinline
func descend(depth int) int {
	var frame [64]int
	frame[depth%64] = depth
	if depth == 0 {
		return callerOfLeaf()
	}
	return descend(depth-1) + frame[7]
}

func answer() []byte {
	items := map[string][]int{"sums": {callerOfLeaf(), descend(60)}}
	for i := 0; i < 50; i++ {
		items[time.Now().String()] = make([]int, i)
	}
	text, _ := json.Marshal(items)
	return text
}

func main() {
	switch os.Args[1] {
	case "serve":
		handler := func(w http.ResponseWriter, _ *http.Request) { w.Write(answer()) }
		panic(http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(handler)))
	case "load":
		for {
			response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%s/", os.Args[2]))
			if err != nil {
				return
			}
			io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	default:
		for i := 0; i < 3000; i++ {
			done := make(chan []byte)
			go func() { done <- answer() }()
			<-done
		}
		os.Exit(7)
	}
}
