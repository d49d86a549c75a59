// Keeps one thread in the vDSO and one in work that the runtime does on the thread's own stack,
// until its input ends.
package main

import (
	"os"
	"runtime"
	"time"
)

//go:noinline
func readClock() {
	for {
		time.Now()
	}
}

//go:noinline
func tick() {
	readClock()
}

//go:noinline
func traceSelf() {
	text := make([]byte, 4096)
	for {
		runtime.Stack(text, false)
	}
}

//go:noinline
func trace() {
	traceSelf()
}

func main() {
	runtime.GOMAXPROCS(3)
	go tick()
	go trace()
	os.Stdout.WriteString("ready\n")
	os.Stdin.Read(make([]byte, 1))
}
