// guest MODE [COUNT]: work whose profile is known. Tests find lines by the comments on them.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"unsafe"
)

var sink uint32
var kept []byte

func churn(count uint32) {
	x := sink
	for i := uint32(0); i < count; i++ {
		x = (x^x>>7)*2654435761 + i
	}
	sink = x
}

// Both callers share this copy of the loop, since two copies can differ in speed by a tenth.
//
//go:noinline
func work(count uint32) {
	churn(count)
}

//go:noinline
func heavy() {
	work(4500000) // line: heavy
}

//go:noinline
func light() {
	work(1500000) // line: light
}

//go:noinline
func split(rounds int, done chan bool) {
	for i := 0; i < rounds; i++ {
		heavy() // line: calls heavy
		runtime.Gosched()
		light() // line: calls light
	}
	done <- true
}

//go:noinline
func small() {
	kept = make([]byte, 100)
}

//go:noinline
func large() {
	kept = make([]byte, 3000)
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		small()
		return 0
	}
	return descend(depth-1) + 1
}

// Each new goroutine's stack is copied as it grows, on the system stack.
//
//go:noinline
func grow(depth int, done chan bool) {
	done <- descend(depth) > 0
}

func check(address uintptr) {
	sink = *(*uint32)(unsafe.Pointer(address)) // line: trap
}

//go:noinline
func crash(address uintptr) {
	check(address) // line: calls check
}

func main() {
	count, _ := strconv.Atoi(os.Args[2])
	done := make(chan bool)
	switch os.Args[1] {
	case "split":
		go split(count, done)
		<-done
	case "allocate":
		for i := 0; i < count; i++ {
			small()
			large()
		}
	case "grow":
		for i := 0; i < count; i++ {
			go grow(2000, done)
			<-done
			runtime.GC()
		}
	case "climb": // at some depths, it is the allocator that finds the stack full
		for i := 0; i < count; i++ {
			go grow(i, done)
			<-done
		}
	case "crash":
		crash(0xfffffff0) // line: calls crash
	}
	fmt.Println(os.Args[1], "gave", sink)
	os.Exit(7)
}
