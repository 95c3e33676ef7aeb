// Works in C, and then in goroutines, whose stacks have no room for a signal's frame.
package main

/*
#include "common.h"

SPINNER(work_in_c)

static void run_c(void) { work_in_c(0.8); KEEP_FRAME(); }
*/
import "C"

import (
	"fmt"
	"time"
)

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 1
	}
	return descend(depth-1) + 1
}

func main() {
	C.run_c()
	sums := make(chan int)
	for start := time.Now(); time.Since(start) < time.Second; {
		for i := 0; i < 50; i++ {
			go func(depth int) {
				sum := 0
				for round := 0; round < 200; round++ {
					sum += descend(depth) - depth
				}
				sums <- sum
			}(i * 4)
		}
		for i := 0; i < 50; i++ {
			if <-sums != 200 {
				panic("a stack was overwritten")
			}
		}
	}
	fmt.Println("done")
}
