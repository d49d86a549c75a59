// Go calls C, which calls Go, which outgrows its stack and then waits in C.
package main

// void through_c(void);
// void wait_in_c(void);
import "C"

//go:noinline
func grow(depth int) int {
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + 1
}

//export back
func back() {
	grow(10000)
	C.wait_in_c()
}

func main() { C.through_c() }
