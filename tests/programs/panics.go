// Dereferences nil in a function with no frame, and again while that panic runs a deferred call.
package main

type cell struct{ value int }

var nothing *cell

//go:noinline
func leaf(c *cell) int { return c.value }

//go:noinline
func framed() int {
	one := leaf(&cell{1})
	return one +
		nothing.value
}

//go:noinline
func worker() int {
	defer framed()
	return leaf(nothing) + 1
}

func main() { println(worker()) }
